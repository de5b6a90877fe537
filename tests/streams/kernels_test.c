// When kernels=1 looks, and when it judges: the cases of programs/kernels.c.
#include "race_trials.h"

#define TWO_KERNELS "race between two streams: a kernel reads bytes that another kernel writes"

TEST_REPORTED(kernels, before_sync, "stream-race", TWO_KERNELS, .options = "kernels=1")
TEST_REPORTED(kernels, beside_freed_counter, "stream-race", TWO_KERNELS, .options = "kernels=1")
TEST_REPORTED(kernels, before_exit, "stream-race", TWO_KERNELS, .options = "kernels=1")
TEST_REPORTED(kernels, before_bare_exit, "stream-race", TWO_KERNELS, .options = "kernels=1")
TEST_REPORTED(kernels, before_reset, "stream-race", TWO_KERNELS, .options = "kernels=1")
TEST_REPORTED(kernels, kernel_and_copy, "stream-race",
              "race between two streams: a copy reads bytes that a kernel writes", .options = "kernels=1")

Test(kernels, before_end_of_test)
{
    const struct trial *trial = LAZY_CASE(kernels, before_end_of_test, .options = "kernels=1");
    EXPECT_IN(run_buggy(trial, setup_first(trial), "report").out, "failed\n");
    EXPECT_IN(run_correct(trial, setup_first(trial), "report").out, "passed\n");
}

Test(kernels, are_a_gap_by_default)
{
    const struct trial *trial = LAZY_CASE(kernels, before_sync);
    expect_silent(expect_output(trial, setup_first(trial), "report", "done\n"));
    EXPECT_IN(gaps_of(CASE_IN(kernels, held_while_burst_ends)), "\"option\":\"kernels=1\"");
}

Test(kernels, what_cannot_be_judged_is_a_gap)
{
    const char *options = "kernels=1 budget=off";
    EXPECT_IN(gaps_of(CASE_IN(kernels, before_exit_in_handler, .options = options)), "\"unseen-kernel\"");
    EXPECT_IN(gaps_of(CASE_IN(kernels, far_apart, .options = options)), "\"unseen-kernel\"");
    EXPECT_IN(gaps_of(CASE_IN(kernels, fill_and_atomic, .options = options)), "\"hidden-order\"");
}

TEST_CORRECT(kernels, load_while_stream_waits, .options = "kernels=1", .where = ON_SIMULATED_FULL_DEVICE)

static void expect_found(const struct trial *trial)
{
    EXPECT_IN(json_at(first_record(trial), "text"), TWO_KERNELS);
}

// The gap shows that the first burst had ended.
Test(kernels, at_late_site)
{
    const struct trial *trial = LAZY_CASE(kernels, at_late_site, .options = "kernels=1 budget=0");
    expect_found(trial);
    EXPECT_IN(gaps_of(trial), "\"rationed-kernel\"");
}

Test(kernels, at_old_site)
{
    const struct trial *trial = LAZY_CASE(kernels, at_old_site, .options = "kernels=1");
    expect_found(trial);
    expect_silent(run_correct(trial, setup_first(trial), "report"));
}

#define IMPATIENT .options = "kernels=1 budget=0 wait_limit=0.2", .where = ON_SIMULATED_FULL_DEVICE

// A kernel that was kept waiting until it gave up would make the program say "released 0".
TEST_CORRECT(kernels, held_while_burst_ends, IMPATIENT)

// With a pause in vain at every launch, this would run into the test's time limit.
TEST_CORRECT(kernels, behind_a_gate, IMPATIENT)

Test(kernels, held_while_burst_begins)
{
    const struct trial *trial = CASE_IN(kernels, held_while_burst_begins, IMPATIENT);
    expect_correct(trial);
    EXPECT_IN(gaps_of(trial), "\"unseen-kernel\"");
}

Test(kernels, full_table)
{
    const struct trial *trial = CASE_IN(kernels, full_table, .options = "kernels=1", .where = ON_SIMULATED_FULL_DEVICE);
    expect_correct(trial);
    EXPECT_IN(gaps_of(trial), "\"unseen-kernel\"");
}
