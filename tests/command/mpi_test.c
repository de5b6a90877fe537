#include "tests/command/command.h"

enum { RANKS = 4 };

Test(mpi, four_ranks_give_four_logs_and_one_merged_report)
{
    if (!strstr(RUN("sh", "-c", "mpirun --version").out, "Open MPI"))
        cr_skip_test("Open MPI's mpirun is not installed");
    // mpirun kills the other ranks when one fails, which could cost them their counts: hence exitcode 0.
    struct outcome outcome = RUN_ON(full_device(), "mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "plm",
                                    "isolated", "-n", "4", UMGUARD, "run", "--require-cuda", "--exitcode=0",
                                    "--log-path", scratch_path("rank%q{OMPI_COMM_WORLD_RANK}.log"), "--json-path",
                                    scratch_path("%h.%p.json"), TOUCHER, "start", "read", "read");
    EXPECT_STATUS(outcome, 0);
    for (int rank = 0; rank < RANKS; rank++)
        cr_assert_eq(count_of(read_file(scratch_path(format("rank%d.log", rank))), "SUMMARY: umguard: "), 1);

    char *merged = SHELL("\"$1\" report \"$2\"/*.json", UMGUARD, scratch_path(""));
    cr_assert_eq(count_of(merged, "SUMMARY: umguard: "), 1);
    EXPECT_IN(merged, "umguard: 8 errors at 1 site\n");
    EXPECT_IN(merged, format("       8          4  illegal-read %s in read_early\n",
                             marked_place("toucher.c", "the bad read")));
}
