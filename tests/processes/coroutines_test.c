// CUDA calls on stacks of the program's own making. The cases are in programs/coroutines.c.
#include "tests/support/trial.h"

TEST_CURED(coroutines, stack_ends_in_a_wild_address)
TEST_CURED(coroutines, stack_ends_in_a_function)

// Wherever that happens, in the walk of the stack too, the program ends and does not hang.
Test(coroutines, stack_overflows_in_a_launch)
{
    for (int left = 4096; left <= 16384; left += 512) {
        const struct trial trial = {.argv = PROGRAM("coroutines", "stack_overflows_in_a_launch", format("%d", left)),
                                    .where = ON_SIMULATOR};
        struct run run = run_buggy(&trial, setup_first(&trial), "report");
        EXPECT(run, run.status == 0 || run.signal == SIGSEGV);
    }
}

Test(coroutines, stack_in_pinned_memory)
{
    const struct trial trial = {.argv = PROGRAM("coroutines", "stack_in_pinned_memory"), .options = "watch=all"};
    expect_harmless(&trial, "report");
    expect_harmless(&trial, "sync");
}

Test(coroutines, stack_in_host_attached_memory)
{
    expect_harmless(&(struct trial){.argv = PROGRAM("coroutines", "stack_in_host_attached_memory")}, "share");
}
