// A handle that is given out again inherits nothing. The cases are in programs/handles.c.
#include "tests/support/trial.h"

#define LAZILY .env = ARGS("UMGUARD_SIM_SEED=lazy"), .where = ON_SIMULATOR

// Share mode needs the new kernel's parameters, and a report its name.
Test(handles, kernel_during_unload)
{
    const struct trial *trial = CASE_IN(handles, kernel_during_unload, LAZILY);
    EACH_SETUP(setup, trial) {
        struct run run = expect_cured_on(trial, setup);
        EXPECT(run, contains(run.err, "new_kernel") && !contains(run.err, "old_kernel"));
        expect_silent(expect_output(trial, setup, "share", "counter 1\n"));
    }
}

TEST_CORRECT(handles, graph_after_reset, LAZILY)
