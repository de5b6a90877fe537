// Calls that a handler interrupts, and that may never return. The cases are in programs/jumps.c.
#include "tests/support/trial.h"

#define CASE_OF(name, point, ...) \
    (&(struct trial){             \
        .argv = PROGRAM("jumps", #name, #point), .env = ARGS("UMGUARD_SIM_SEED=lazy"), .timeout = 30, __VA_ARGS__})

static void expect_still_guarded(const struct trial *trial)
{
    EACH_SETUP(setup, trial) {
        expect_cured_on(trial, setup);
        expect_silent(expect_output(trial, setup, "share", run_reference(trial, setup).out));
    }
}

#define JUMP_AS_IT(name, point)                                            \
    Test(jumps, name##_as_it_##point)                                      \
    {                                                                      \
        expect_still_guarded(CASE_OF(name, point, .where = ON_SIMULATOR)); \
    }
#define JUMP(name)           \
    JUMP_AS_IT(name, begins) \
    JUMP_AS_IT(name, ends)

JUMP(out_of_a_stream_sync)
JUMP(out_of_a_context_sync)
JUMP(out_of_a_launch)
JUMP(out_of_a_later_launch)
JUMP(out_of_a_copy)
JUMP(out_of_a_small_free)
JUMP(out_of_a_large_free)

Test(jumps, out_of_memcpy_to_managed_memory)
{
    expect_still_guarded(CASE_OF(out_of_memcpy_to_managed_memory, , .where = ON_SIMULATOR));
}

Test(jumps, out_of_memcpy_beside_a_download)
{
    expect_cured(CASE_OF(out_of_memcpy_beside_a_download, , .options = "watch=pinned", .where = ON_SIMULATOR));
}

Test(jumps, out_of_many_reads)
{
    expect_still_guarded(CASE_OF(out_of_many_reads, , .where = ON_SIMULATOR));
}

Test(jumps, exit_during_a_sync)
{
    const struct trial *trial = CASE_OF(exit_during_a_sync, begins, .where = ON_SIMULATOR);
    EACH_SETUP(setup, trial) {
        expect_silent(expect_output(trial, setup, "sync", "both threads ended\n"));
        expect_silent(expect_output(trial, setup, "share", "both threads ended\n"));
    }
}

// The touch is legal on a full device, and nothing could make it so on a limited one.
Test(jumps, touch_inside_malloc)
{
    const struct trial *trial = CASE_OF(touch_inside_malloc, , .where = ON_SIMULATED_FULL_DEVICE);
    const struct run due = {.out = "the handler read 7\nreleased 1\ncounter 8\n"};
    EACH_SETUP(setup, trial) {
        expect_like(run_reference(trial, setup), due, false);
        expect_like(run_buggy(trial, setup, "sync"), due, false);
        expect_like(run_buggy(trial, setup, "report"), due, true);
    }
}
