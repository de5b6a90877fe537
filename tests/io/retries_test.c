// System calls that fail with EFAULT. The cases are in programs/retries.c.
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

// umguard copies a transfer's bytes itself only on a limited device.
static void expect_bad_address(const char *name, const char *variant, const char *out)
{
    const struct trial trial = {.argv = PROGRAM("retries", name, variant), .where = ON_LIMITED_DEVICES};
    EACH_SETUP(setup, &trial) {
        expect_output(&trial, setup, NULL, out);
        expect_silent(expect_output(&trial, setup, "sync", out));
        expect_silent(expect_output(&trial, setup, "report", out));
    }
}

Test(retries, context_ends_during_a_read)
{
    expect_bad_address("context_ends_during_a_read", "plain", "got -1, bad address 1\n");
    expect_bad_address("context_ends_during_a_read", "vector", "got -1, bad address 1\n");
    expect_bad_address("context_ends_during_a_read", "message", "got -1, bad address 1\n");
}

Test(retries, write_from_a_bad_piece)
{
    expect_bad_address("write_from_a_bad_piece", "", "sent -1, bad address 1\narrived -1\nsaved 65536\n");
}
