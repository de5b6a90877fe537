// System calls that are made again after EFAULT. The cases are in programs/retries.c.
#include "tests/support/trial.h"

TEST_CORRECT(retries, address_probe_while_active)

// A call is made again after a wait, and a message says so if that is what helped.
static void expect_repeated(const char *name, const char *variant, bool helps)
{
    const struct trial trial = {.argv = PROGRAM("retries", name, variant)};
    EACH_SETUP(setup, &trial) {
        struct run run = run_buggy(&trial, setup, "sync");
        expect_like(run, run_reference(&trial, setup), false);
        EXPECT(run, contains(run.err, "failed with EFAULT") == helps);
    }
}

Test(retries, ioctl_with_inner_pointer)
{
    expect_repeated("ioctl_with_inner_pointer", "good", true);
    expect_repeated("ioctl_with_inner_pointer", "bad", false);
}

Test(retries, unlisted_system_call)
{
    expect_repeated("unlisted_system_call", "", true);
}
