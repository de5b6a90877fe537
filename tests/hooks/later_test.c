// The entry points that came after CUDA 13.0. The cases are in programs/later.c.
#include "tests/support/trial.h"

#define TRIAL(name, form) \
    (&(struct trial){PROGRAM("later", name, form), ARGS("UMGUARD_SIM_VERSION=13050"), .where = ON_SIMULATOR})

// `work` is what the report must name.
static void expect_guarded(const char *name, const char *work)
{
    for (const char *const *form = ARGS("legacy", "per-thread"); *form; form++) {
        const struct trial *trial = TRIAL(name, *form);
        EACH_SETUP(setup, trial) {
            struct run run = expect_cured_on(trial, setup);
            EXPECT(run, errors_in(run) == 1 && contains(run.err, work));
        }
    }
}

Test(later, copy)
{
    expect_guarded("copy", "cuMemcpyWithAttributesAsync");
}

Test(later, copy_3d)
{
    expect_guarded("copy_3d", "cuMemcpy3DWithAttributesAsync");
}

Test(later, fabric_copy)
{
    expect_guarded("fabric_copy", "cuFabricCpyBatchAsync");
}

Test(later, host_function)
{
    expect_guarded("host_function", "add_one");
}

Test(later, recapture)
{
    expect_guarded("recapture", "cuGraphLaunch");
}

Test(later, work_for_a_graphics_api_is_said_to_be_unchecked)
{
    const struct trial *trial = TRIAL("graphics_capture", "legacy");
    EACH_SETUP(setup, trial) {
        struct run reference = run_reference(trial, setup), correct = run_correct(trial, setup, "report");
        expect_like(correct, reference, false);
        EXPECT(correct,
               count_of(correct.err, "a graphics API will run") == 1 && contains(correct.err, "lost coverage"));
        expect_like(run_buggy(trial, setup, "report"), reference, true);
    }
}
