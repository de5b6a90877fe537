// Threads that meet inside the hooks. The cases are in programs/races.c.
#include "tests/support/trial.h"

TEST_CORRECT(races, fork_handler_waits_for_launcher, .where = ON_SIMULATOR)
TEST_CORRECT(races, fork_during_sigaction)
TEST_CORRECT(races, fork_during_async_io)
TEST_CORRECT(races, grandchild_keeps_its_parents_rights, .where = ON_FULL_DEVICES)
TEST_CORRECT(races, one_instruction_touches_two_allocations, .where = ON_FULL_DEVICES)
TEST_CORRECT(races, primary_context_comes_and_goes, .where = ON_SIMULATOR)
TEST_CORRECT(races, callback_calls_cuda_during_reset, .where = ON_SIMULATOR)
TEST_CORRECT(races, second_device_starts_during_reset, .where = ON_SIMULATOR)
TEST_CORRECT(races, free_during_capture, .where = ON_SIMULATOR)
TEST_CORRECT(races, legacy_launch_during_callback)
TEST_CORRECT(races, copies_in_many_destroyed_streams, .where = ON_SIMULATED_FULL_DEVICE,
             .env = ARGS("UMGUARD_SIM_SEED=1"))
TEST_CORRECT(races, address_probe_while_active)
TEST_CURED(races, vprintf_waits_for_callback)

Test(races, child_announces_itself)
{
    expect_correct(&(struct trial){.argv = PROGRAM("races", "child_announces_itself", "umguard_describe")});
}

// A call is made again after a wait, and a message says so if that is what helped.
static void expect_repeated(const char *name, const char *variant, bool helps)
{
    const struct trial trial = {.argv = PROGRAM("races", name, variant)};
    EACH_SETUP(setup, &trial) {
        struct run run = run_buggy(&trial, setup, "sync");
        expect_like(run, run_reference(&trial, setup), false);
        EXPECT(run, contains(run.err, "failed with EFAULT") == helps);
    }
}

Test(races, ioctl_with_inner_pointer)
{
    expect_repeated("ioctl_with_inner_pointer", "good", true);
    expect_repeated("ioctl_with_inner_pointer", "bad", false);
}

Test(races, unlisted_system_call)
{
    expect_repeated("unlisted_system_call", "", true);
}

Test(races, page_opens_during_fatal_report)
{
    const struct trial *trial = CASE_IN(races, page_opens_during_fatal_report, .where = ON_LIMITED_DEVICES);
    EACH_SETUP(setup, trial) {
        // On a busy machine the touch may come after the sync, and is then legal: no report, so status 0.
        struct run run = run_buggy(trial, setup, "report");
        bool died = (run.signal == SIGSEGV || run.signal == SIGBUS) && !contains(run.out, "survived");
        EXPECT(run, died || (run.status == 0 && contains(run.out, "survived")));
    }
}
