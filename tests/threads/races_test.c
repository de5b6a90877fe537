// Touches that race with another thread's fault, or with a callback. The cases are in programs/races.c.
#include "tests/support/trial.h"

TEST_CORRECT(races, one_instruction_touches_two_allocations, .where = ON_FULL_DEVICES)
TEST_CORRECT(races, legacy_launch_during_callback)
TEST_CURED(races, vprintf_waits_for_callback)

Test(races, page_opens_during_fatal_report)
{
    const struct trial *trial = CASE_IN(races, page_opens_during_fatal_report, .where = ON_LIMITED_DEVICES);
    EACH_SETUP(setup, trial) {
        // On a busy machine the touch may come after the sync, and is then legal: no report, so status 0.
        struct run run = run_buggy(trial, setup, "report");
        bool died = (run.signal == SIGSEGV || run.signal == SIGBUS) && !contains(run.out, "survived");
        EXPECT(run, died || (run.status == 0 && contains(run.out, "survived")));
    }
}
