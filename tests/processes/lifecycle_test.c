// Forks, execs, exits and resets.
#include <stdlib.h>

#include "tests/support/trial.h"

TEST_CURED(lifecycle, fork_and_exit)
TEST_CURED(lifecycle, fork_among_threads, .where = ON_FULL_DEVICES)
TEST_CURED(lifecycle, children_call_hooks_at_once, .where = ON_SIMULATED_FULL_DEVICE)
TEST_CORRECT(lifecycle, children_load_libraries, .where = ON_SIMULATED_FULL_DEVICE)
TEST_CURED(lifecycle, child_reaped_by_number)
TEST_CURED(lifecycle, vfork_resets_signals)
TEST_CURED(lifecycle, run_commands)
TEST_CURED(lifecycle, exec_while_active)
TEST_CURED(lifecycle, exec_keeps_the_mask)
TEST_CURED(lifecycle, exit_among_threads)
TEST_CURED(lifecycle, exit_during_long_wait)
TEST_CURED(lifecycle, touch_in_exit_handler)
TEST_CURED(lifecycle, own_exit_status, .status = 3)
TEST_CURED(lifecycle, gpu_error_during_wait, .where = ON_SIMULATOR, .unspecified = true)
TEST_CURED(lifecycle, reset_and_reuse)
TEST_CURED(lifecycle, reset_after_gpu_error, .where = ON_SIMULATOR, .unspecified = true)
TEST_CURED(cxx, local_static_destructor)
// A real driver has shut down by then.
TEST_CURED(cxx, global_destructor, .where = ON_SIMULATOR)

Test(lifecycle, nothing_is_added_without_cuda)
{
    struct trial trial = {.argv = PROGRAM("lifecycle", "never_calls_cuda"),
                          .options = format("log_path=%s", scratch_path("log"))};
    EACH_SETUP(setup, &trial)
        expect_like(run_correct(&trial, setup, "report"), run_reference(&trial, setup), false);
}

// The row of a site reads: count, time, "ms", kind, place, "in", function. Its kernels took `least_ms` together.
static void expect_row(struct run run, const char *function, unsigned long count, double least_ms)
{
    const char *row = strstr(run.err, format(" in %s\n", function));
    cr_assert(row, "no row for %s\n%s", function, run.story);
    while (row > run.err && row[-1] != '\n')
        row--;
    char *time = NULL;
    EXPECT(run, strtoul(row, &time, 10) == count);
    // On a busy machine, a kernel may be well on its way before the wait begins.
    EXPECT(run, strtod(time, NULL) > least_ms / 10 && strtod(time, NULL) < 60000);
}

Test(verbosity, lists_the_cures_at_exit)
{
    struct trial trial = {.argv = PROGRAM("../threads/soak", "repeated_cures"), .options = "verbosity=1"};
    EACH_SETUP(setup, &trial) {
        struct run run = run_buggy(&trial, setup, "sync");
        EXPECT(run, run.status == 0 && errors_in(run) == 0);
        expect_row(run, "write_seldom", 3, 300);
        expect_row(run, "read_often", 7, 140);
    }
}
