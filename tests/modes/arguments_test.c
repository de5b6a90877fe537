// A launch touches the memory that holds its arguments. The cases are in programs/arguments.c.
#include "tests/support/trial.h"

static void expect_launch_reported(const struct trial *trial)
{
    EACH_SETUP(setup, trial) {
        struct run run = expect_cured_on(trial, setup);
        EXPECT(run, errors_in(run) == 1 && contains(run.err, "SUMMARY: umguard: illegal-read"));
        expect_output(trial, setup, "share", "counter 2\n");
    }
}

#define TOUCHES(name)                                     \
    Test(arguments, name)                                 \
    {                                                     \
        expect_launch_reported(CASE_IN(arguments, name)); \
    }

TOUCHES(first_value)
TOUCHES(last_value)
TOUCHES(array)
TOUCHES(buffer)
TEST_CORRECT(arguments, in_memory_for_the_host)
