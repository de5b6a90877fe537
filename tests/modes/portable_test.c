// What a program is told about its device, and what follows from that. The cases are in programs/portable.c.
#include "tests/support/trial.h"

#define CASE_OF(name, ...) (&(struct trial){.argv = PROGRAM("portable", name), __VA_ARGS__})

#define LIMITED "concurrent 0\npageable 0\npage tables 0\ndirect 0\n"

Test(portable, the_modes_that_only_cure_tell_the_truth)
{
    expect_harmless(CASE_OF("asks"), "sync");
    expect_harmless(CASE_OF("asks"), "share");
}

Test(portable, the_modes_that_report_call_the_device_limited)
{
    const struct trial *trial = CASE_OF("asks", .where = ON_FULL_DEVICES);
    EACH_SETUP(setup, trial) {
        cr_assert(contains(run_reference(trial, setup).out, "concurrent 1"));
        expect_output(trial, setup, "report", LIMITED);
        expect_output(trial, setup, "abort", LIMITED);
        expect_output(CASE_OF("asks", .options = "present=limited"), setup, "sync", LIMITED);
    }
}

Test(portable, a_program_that_counts_on_a_full_device_does_not_hang)
{
    const struct trial *trial = CASE_OF("flag_in_managed_memory_where_allowed", .options = "wait_limit=0.2");
    EACH_SETUP(setup, trial) {
        struct run run = expect_output(trial, setup, "sync", "seen 1\n");
        EXPECT(run, contains(run.err, "going on without the sync") == !setup->limited);
    }
}

Test(portable, the_runtimes_own_questions_end_no_wait)
{
    const struct trial *trial = CASE_OF("never_asks_and_lacks_a_sync", .options = "wait_limit=0.1");
    EACH_SETUP(setup, trial)
        expect_output(trial, setup, "sync", "counter 1\n");
}

Test(portable, a_queue_that_keeps_moving_is_waited_for)
{
    const struct trial *trial = CASE_OF("asks_and_lacks_a_sync_after_many_kernels", .options = "wait_limit=1");
    EACH_SETUP(setup, trial)
        expect_output(trial, setup, "sync", "counter 80\n");
}
