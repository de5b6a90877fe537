// Which files on descriptor 2 get reports. The cases are in programs/daemon.c.
#include "tests/support/trial.h"

static struct run run_case(const char *name)
{
    return run_buggy(&(struct trial){.argv = PROGRAM("daemon", name, scratch_path("file"))}, test_setups(), "report");
}

#define DATA(name)                                            \
    Test(daemon, name)                                        \
    {                                                         \
        struct run run = run_case(#name);                     \
        EXPECT(run, run.status == ERROR_STATUS);              \
        cr_expect_str_empty(read_file(scratch_path("file"))); \
    }

DATA(opened)
DATA(opened_after_a_redirection)
DATA(opened_after_a_deleted_log)
DATA(reopened_as_a_stream_of_its_own)

Test(daemon, a_log_path_of_dev_stderr_is_no_way_round)
{
    struct trial trial = {.argv = PROGRAM("daemon", "opened", scratch_path("file")), .options = "log_path=/dev/stderr"};
    struct run run = run_buggy(&trial, test_setups(), "report");
    EXPECT(run, run.status == ERROR_STATUS && !*read_file(scratch_path("file")));
}

#define LOG(name)                                                                                 \
    Test(daemon, name)                                                                            \
    {                                                                                             \
        struct run run = run_case(#name);                                                         \
        EXPECT(run, contains(read_file(scratch_path("file")), "SUMMARY: umguard: illegal-read")); \
    }

LOG(by_dup2)
LOG(by_dup3)
LOG(by_freopen)
LOG(in_a_forked_child)
LOG(before_a_vfork_child_redirects)

Test(daemon, put_back_by_dup)
{
    struct run run = run_case("put_back_by_dup");
    EXPECT(run, errors_in(run) == 1);
}
