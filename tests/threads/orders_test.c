// Threads that meet in an order which the simulated driver's pause points force. The cases are in programs/orders.c.
#include "tests/support/trial.h"

#define TEST_ORDER(name, variant, where_, judge)                          \
    Test(orders, name##_##variant)                                        \
    {                                                                     \
        judge(&(struct trial){.argv = PROGRAM("orders", #name, #variant), \
                              .env = ARGS("UMGUARD_SIM_SEED=lazy"),       \
                              .where = where_,                            \
                              .timeout = 30});                            \
    }

// Whether the handler's own touch, which cannot be cured, gets a message is not the question.
static void expect_no_stale_value(const struct trial *trial)
{
    EACH_SETUP(setup, trial) {
        struct run reference = run_reference(trial, setup);
        expect_like(run_buggy(trial, setup, "sync"), reference, false);
        expect_like(run_buggy(trial, setup, "report"), reference, true);
    }
}

TEST_ORDER(launch_during_sync, context, ON_SIMULATOR, expect_cured)
TEST_ORDER(launch_during_sync, stream, ON_SIMULATOR, expect_cured)
TEST_ORDER(launch_during_sync, event, ON_SIMULATOR, expect_cured)
TEST_ORDER(launch_during_sync, query, ON_SIMULATOR, expect_cured)

// A limited device closes its pages by itself, and only once it has the work.
TEST_ORDER(touch_during_launch, begins, ON_SIMULATED_FULL_DEVICE, expect_cured)
TEST_ORDER(touch_during_launch, ends, ON_SIMULATOR, expect_cured)
TEST_ORDER(touch_during_launch_after_rounds, begins, ON_SIMULATED_FULL_DEVICE, expect_cured)
TEST_ORDER(touch_during_launch_after_rounds, ends, ON_SIMULATOR, expect_cured)
TEST_ORDER(touch_during_first_launch, begins, ON_SIMULATED_FULL_DEVICE, expect_cured)

TEST_ORDER(legacy_launch_during_launch, blocking, ON_SIMULATOR, expect_cured)
TEST_ORDER(legacy_launches_between_streams, blocking, ON_SIMULATOR, expect_correct)

// There the handler's touch is fatal.
TEST_ORDER(handler_touches_during_launch, idle, ON_SIMULATED_FULL_DEVICE, expect_no_stale_value)
TEST_ORDER(handler_touches_during_launch, active, ON_SIMULATED_FULL_DEVICE, expect_no_stale_value)

TEST_ORDER(destroy_during_poll, invalid, ON_SIMULATOR, expect_cured)
TEST_ORDER(destroy_during_poll, reused, ON_SIMULATOR, expect_cured)
TEST_ORDER(capture_during_poll, same, ON_SIMULATOR, expect_cured)
TEST_ORDER(capture_during_poll, legacy, ON_SIMULATOR, expect_cured)
TEST_ORDER(capture_during_last_launch, per_thread, ON_SIMULATOR, expect_cured)
