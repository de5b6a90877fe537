// CUDA calls on stacks of the program's own making. The cases are in programs/coroutines.c.
#include "tests/support/trial.h"

TEST_CURED(coroutines, stack_ends_in_a_wild_address)
TEST_CURED(coroutines, stack_ends_in_a_function)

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
