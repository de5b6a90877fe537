// What is free can be used, a cure is never stale, and odd calls leave the records true. See programs/harmless.c.
#include "tests/support/trial.h"

#define HARMLESS(name, ...)                                                     \
    Test(harmless, name)                                                        \
    {                                                                           \
        struct trial trial = {.argv = PROGRAM("harmless", #name), __VA_ARGS__}; \
        expect_harmless(&trial, "report");                                      \
        expect_harmless(&trial, "sync");                                        \
        expect_harmless(&trial, "share");                                       \
    }

HARMLESS(system_calls_after_the_sync)
HARMLESS(async_copies_do_not_block)
HARMLESS(large_async_copies_in_many_streams)
HARMLESS(print_to_a_broken_pipe)
HARMLESS(own_fault_while_a_thread_is_stopped)
HARMLESS(exit_from_a_handler_during_a_sync, .where = ON_SIMULATED_FULL_DEVICE)

TEST_CURED(harmless, touch_beside_a_blocked_read)
TEST_CURED(harmless, slow_callbacks_between_kernels)
TEST_CURED(harmless, slow_callbacks_before_an_attach)
TEST_CURED(harmless, signals_during_slow_callbacks)
TEST_CURED(harmless, signals_during_slow_callbacks_with_a_small_alternate_stack)
TEST_CURED(harmless, callback_waits_for_a_handler)
TEST_CURED(harmless, graph_node_disabled_twice)
TEST_CURED(harmless, refused_frees)
TEST_CURED(harmless, callback_behind_a_failed_kernel, .where = ON_SIMULATOR)
