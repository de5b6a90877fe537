// Threads that touch and threads that launch both advance, however long the run and however large.
#include <stdlib.h>

#include "tests/support/trial.h"

// The long forms are the same tests with these variables set.
static const char *setting(const char *variable, const char *usual)
{
    const char *value = getenv(variable);
    return value ? value : usual;
}

Test(progress, contend)
{
    const char *seconds = setting("UMGUARD_TEST_SECONDS", "2");
    struct trial trial = {.argv = PROGRAM("progress", "contend", seconds),
                          .timeout = 60 + (unsigned)strtoul(seconds, NULL, 10)};
    EACH_SETUP(setup, &trial) {
        struct run run = run_buggy(&trial, setup, "sync");
        EXPECT(run, run.status == 0 && contains(run.out, "exact"));
        expect_silent(run);
        cr_log_info("%s", run.story);
    }
}

Test(progress, contend_with_reports)
{
    struct trial trial = {.argv = PROGRAM("progress", "contend", "0")};
    EACH_SETUP(setup, &trial) {
        struct run run = run_buggy(&trial, setup, "report");
        EXPECT(run, run.status == ERROR_STATUS && contains(run.out, "exact"));
    }
}

TEST_CURED(progress, awaited_kernel_needs_held_launch)
TEST_CURED(progress, waits_do_not_queue)
TEST_CURED(progress, awaited_callback_touches)

// One byte leaked for each launch shows in the long form; in the short one, a record for each launch, event or thread.
Test(soak, memory_stays_flat)
{
    const char *launches = setting("UMGUARD_TEST_LAUNCHES", "60000");
    struct trial trial = {.argv = PROGRAM("soak", "churn", launches),
                          .timeout = 120 + (unsigned)strtoul(launches, NULL, 10) / 2000};
    EACH_SETUP(setup, &trial) {
        struct run run = run_buggy(&trial, setup, "sync");
        cr_assert(run.status == 0, "%s", run.story);
        expect_silent(run);
        EXPECT(run, number_after(run.out, "KiB gained:") < (testing_on_gpu() ? 4096 : 256));
        EXPECT(run, number_after(run.out, "mappings gained:") < 32);
        cr_log_info("%s", run.story);
    }
}

Test(soak, many_allocations_stay_under_the_mapping_limit)
{
    enum { DEFAULT_MAX_MAP_COUNT = 65530 };
    struct trial trial = {
        .argv = PROGRAM("soak", "many_allocations", "200000"), .where = ON_SIMULATED_FULL_DEVICE, .timeout = 240};
    EACH_SETUP(setup, &trial) {
        struct run run = run_buggy(&trial, setup, "sync");
        cr_assert(run.status == 0, "%s", run.story);
        expect_silent(run);
        // The program needs some too.
        EXPECT(run, number_after(run.out, "most mappings:") < DEFAULT_MAX_MAP_COUNT * 0.75);
        cr_log_info("%s", run.story);
    }
}
