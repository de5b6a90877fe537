// Signals and jumps that arrive inside a hook or a cure. The cases are in programs/interruptions.c.
#include "tests/support/trial.h"

TEST_CORRECT(interruptions, thread_inherits_all_but_faults_blocked, .status = SIGSEGV)
TEST_CORRECT(interruptions, timer_thread_touches)
TEST_CORRECT(interruptions, jump_out_of_memset)
TEST_CORRECT(interruptions, thread_ends_after_jump_out_of_read)
TEST_CORRECT(interruptions, late_handler_guards_reused_addresses, .where = ON_SIMULATED_FULL_DEVICE)
TEST_CURED(interruptions, touch_after_jump_out_of_read)
TEST_CURED(interruptions, setgid_during_cure, .where = ON_SIMULATOR)

Test(interruptions, periodic_signal_during_cure)
{
    const struct trial *trial = CASE_IN(interruptions, periodic_signal_during_cure);
    EACH_SETUP(setup, trial) {
        struct run run = run_buggy(trial, setup, "sync");
        EXPECT(run, run.status == 0 && contains(run.out, "the launches went on: 1"));
    }
}
