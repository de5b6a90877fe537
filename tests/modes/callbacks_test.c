// A touch waits through a callback only for work that may use its memory. The cases are in programs/callbacks.c.
#include <unistd.h>

#include "tests/support/trial.h"

#define CASE_OF(name, ...) CASE_IN(callbacks, name, .where = ON_SIMULATOR, .timeout = 30, __VA_ARGS__)

static void expect_cured_in_every_mode(const struct trial *trial)
{
    EACH_SETUP(setup, trial) {
        expect_cured_on(trial, setup);
        expect_silent(expect_output(trial, setup, "share", run_reference(trial, setup).out));
    }
}

#define CURED(name)                                \
    Test(callbacks, name)                          \
    {                                              \
        expect_cured_in_every_mode(CASE_OF(name)); \
    }

CURED(wants_the_touchers_mutex)
CURED(wants_the_mutex_with_no_work_behind)
CURED(wants_the_mutex_after_work_on_the_memory)
CURED(wants_the_mutex_while_another_stream_works)
CURED(wants_the_mutex_while_global_memory_is_locked)
CURED(wants_the_mutex_under_a_fast_timer)
CURED(wants_the_mutex_after_a_table_is_uploaded)
CURED(wants_the_mutex_during_a_blocking_upload)
CURED(wants_the_mutex_while_pinned_memory_points_to_it)
CURED(wants_the_mutex_after_it_was_copied)
CURED(wants_stderr)
CURED(memory_is_guarded_afterwards)
CURED(work_behind_is_given_the_memory)
CURED(work_behind_has_a_managed_pointer)
CURED(work_behind_has_an_uploaded_pointer)
CURED(work_behind_has_a_pointer_from_managed_memory)
CURED(work_behind_has_a_pointer_that_a_graph_uploaded)
CURED(read_falls_inside_the_callback)
CURED(read_falls_just_after_the_callback)

Test(callbacks, work_behind_has_a_pinned_pointer)
{
    expect_cured_in_every_mode(CASE_OF(work_behind_has_a_pinned_pointer, .options = "watch=all"));
}

Test(callbacks, site_is_remembered)
{
    const struct trial *trial = CASE_OF(site_is_remembered);
    EACH_SETUP(setup, trial)
        expect_silent(expect_output(trial, setup, "sync", "quick 1\n"));
}

// That is how umguard tells a blocked callback from a slow one. qemu-user gives the numbers of another architecture.
static void need_system_calls_in_proc(void)
{
    if (test_emulator() || access("/proc/self/syscall", R_OK) != 0)
        cr_skip_test("needs /proc to name the system call that a thread is in");
}

Test(callbacks, is_only_slow)
{
    need_system_calls_in_proc();
    const struct trial *trial = CASE_OF(is_only_slow);
    EACH_SETUP(setup, trial)
        expect_silent(expect_output(trial, setup, "sync", "waited 1\n"));
}

Test(callbacks, awaits_the_input_of_many_launches)
{
    const struct trial *trial = CASE_OF(awaits_the_input_of_many_launches, .options = "wait_limit=1");
    EACH_SETUP(setup, trial) {
        struct run run = expect_output(trial, setup, "share", "counter 1100\n");
        EXPECT(run, !contains(run.err, "still waiting"));
    }
}

Test(callbacks, awaits_its_input_in_every_round)
{
    need_system_calls_in_proc();
    const struct trial *trial = CASE_OF(awaits_its_input_in_every_round, .options = "wait_limit=1");
    EACH_SETUP(setup, trial)
        expect_output(trial, setup, "share", "quick 1\ncounter 1001\n");
}

Test(callbacks, slow_kernel_comes_before_the_callback)
{
    const struct trial *trial = CASE_OF(slow_kernel_comes_before_the_callback);
    EACH_SETUP(setup, trial)
        expect_silent(expect_output(trial, setup, "sync", "counter 1\ncounter 2\n"));
}

Test(callbacks, launch_is_made_under_the_callbacks_mutex)
{
    const struct trial *trial = CASE_OF(launch_is_made_under_the_callbacks_mutex, .options = "wait_limit=1");
    EACH_SETUP(setup, trial)
        expect_output(trial, setup, "sync", "counter 1\ncounter 2\n");
}

Test(callbacks, launch_is_made_under_another_callbacks_mutex)
{
    const struct trial *trial = CASE_OF(launch_is_made_under_another_callbacks_mutex, .options = "wait_limit=1000");
    EACH_SETUP(setup, trial)
        expect_silent(expect_output(trial, setup, "sync", "counter 1\ncounter 2\n"));
}
