// A touch waits through a callback only for work that may use its memory. The cases are in programs/callbacks.c.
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
CURED(wants_stderr)
CURED(memory_is_guarded_afterwards)
CURED(work_behind_is_given_the_memory)
CURED(work_behind_has_a_managed_pointer)
CURED(work_behind_has_an_uploaded_pointer)
CURED(read_falls_inside_the_callback)

Test(callbacks, site_is_remembered)
{
    const struct trial *trial = CASE_OF(site_is_remembered);
    EACH_SETUP(setup, trial)
        expect_silent(expect_output(trial, setup, "sync", "quick 1\n"));
}

Test(callbacks, launch_is_made_under_the_callbacks_mutex)
{
    const struct trial *trial = CASE_OF(launch_is_made_under_the_callbacks_mutex, .options = "wait_limit=1");
    EACH_SETUP(setup, trial)
        expect_output(trial, setup, "sync", "counter 1\ncounter 2\n");
}
