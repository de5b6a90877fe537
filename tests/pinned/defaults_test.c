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

static void expect_found(const char *name, const char *variant)
{
    const struct trial trial = {.argv = PROGRAM("defaults", name, variant)};
    EACH_SETUP(setup, &trial) {
        struct run run = run_buggy(&trial, setup, "report");
        EXPECT(run, errors_in(run) == 1 && strcmp(run.out, "read 7\n") == 0);
    }
}

Test(defaults, a_copy_that_was_released_is_still_checked)
{
    EACH_HOLD(hold)
    expect_found("reads_early_after_a_release", *hold);
}

Test(defaults, a_timer_hides_no_race)
{
    expect_found("reads_early_under_a_timer", "");
}

Test(defaults, later_work_holds_nothing_back)
{
    expect_found("reads_early_before_a_possible_hold", "");
}

#define HARMLESS(name)                                                                  \
    Test(defaults, name)                                                                \
    {                                                                                   \
        expect_harmless(&(struct trial){.argv = PROGRAM("defaults", #name)}, "report"); \
    }

HARMLESS(shares_a_semaphore_beside_a_download)
HARMLESS(write_protects_registered_memory)
