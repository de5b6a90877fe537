// The default checks of pinned memory change no correct program. The cases are in programs/defaults.c.
#include "copy_trials.h"

// The simulated driver cannot wait for a value.
#define EACH_HOLD(hold) \
    for (const char *const *hold = ARGS("callback", "kernel", testing_on_gpu() ? "value" : NULL); *(hold); (hold)++)

Test(defaults, a_copy_that_the_host_holds_back_is_no_error)
{
    EACH_HOLD(hold)
    {
        struct trial trial = {.argv = PROGRAM("defaults", "fills_an_upload_that_it_holds_back", *hold)};
        EACH_SETUP(setup, &trial) {
            trial.options = NULL;
            expect_silent(expect_output(&trial, setup, "report", "uploaded 5\nuploaded 6\n"));
            trial.options = "strict=1";
            struct run run = run_buggy(&trial, setup, "report");
            EXPECT(run, contains(run.err, "may be waiting for the host") && contains(run.out, "uploaded 6"));
        }
    }
}

Test(defaults, a_copy_that_was_released_is_still_checked)
{
    EACH_HOLD(hold)
    {
        const struct trial trial = {.argv = PROGRAM("defaults", "reads_early_after_a_release", *hold)};
        EACH_SETUP(setup, &trial) {
            struct run run = run_buggy(&trial, setup, "report");
            expect_like(run, run_reference(&trial, setup), true);
            EXPECT(run, errors_in(run) == 1);
        }
    }
}

#define HARMLESS(name)                                                                  \
    Test(defaults, name)                                                                \
    {                                                                                   \
        expect_harmless(&(struct trial){.argv = PROGRAM("defaults", #name)}, "report"); \
    }

HARMLESS(shares_a_semaphore_beside_a_download)
HARMLESS(write_protects_registered_memory)
