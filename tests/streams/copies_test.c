// The races of programs/copies.c, and which settings cure them.
#include "race_trials.h"

TEST_REPORTED(copies, read_after_write, "stream-race",
              "race between two streams: a copy reads bytes that a fill writes")
TEST_REPORTED(copies, free_during_copy, "early-free", "memory is freed in one stream while a copy in another")
TEST_REPORTED(copies, free_during_kernel, "early-free", "memory is freed in one stream while a kernel in another")
TEST_SILENT(copies, shared_structure)
TEST_SILENT(copies, batch_downloads_over_source)

TEST_REPORTED(copies, before_a_handshake, "stream-race", "race between two streams", .options = "wait_limit=0.5")

TEST_REPORTED(copies, captured_batch, "stream-race", "race within a batch")

Test(copies, pointer_in_a_structure_is_left_to_kernels)
{
    EXPECT_IN(json_at(first_record(LAZY_CASE(copies, shared_structure, .options = "kernels=1")), "kind"), "early-free");
}

Test(copies, huge_graph_is_a_gap)
{
    EXPECT_IN(gaps_of(CASE_IN(copies, huge_graph)), "\"graph-copies\"");
}

Test(copies, columns_in_one_stream_are_all_kept)
{
    EXPECT_NOT_IN(gaps_of(CASE_IN(copies, columns)), "too-many");
}

Test(copies, chain_in_batch)
{
    const struct trial *trial = LAZY_CASE(copies, chain_in_batch);
    struct run run = expect_reported(trial, "stream-race", "race within a batch: a copy reads bytes that another copy");
    EXPECT(run, contains(run.err, "Fix: move copy 2 to a later batch than copy 0.") && strcmp(run.out, SEVENS) == 0);
    expect_fields(first_record(trial), ARGS("reason", "batch", "fix_steps.0.action", "split-batch"));
}

Test(cures, report_mode_adds_the_wait)
{
    const struct trial *trial = LAZY_CASE(copies, read_after_write);
    EACH_SETUP(setup, trial) {
        expect_output(trial, setup, NULL, ZEROS);
        expect_like(run_buggy(trial, setup, "report"), (struct run){.out = SEVENS}, true);
    }
}

Test(cures, a_repeated_race_is_cured_and_counted_each_time)
{
    const struct trial *trial = LAZY_CASE(copies, repeated);
    struct run run = expect_reported(trial, "stream-race", "race between two streams");
    EXPECT(run, strcmp(run.out, SEVENS) == 0 && contains(run.err, "3 errors at 1 site"));
    expect_output(trial, setup_first(trial), NULL, "value 6060606\ndone\n");
}

Test(cures, each_kernel_ahead_adds_to_the_patience)
{
    const struct trial *trial = LAZY_CASE(copies, behind_a_queue, .options = "wait_limit=0.6");
    expect_like(run_buggy(trial, setup_first(trial), "report"), (struct run){.out = SEVENS}, true);
}

Test(cures, the_curing_modes_add_it_with_watch_all)
{
    const struct trial *trial = LAZY_CASE(copies, read_after_write, .options = "watch=all");
    EACH_SETUP(setup, trial) {
        expect_silent(expect_output(trial, setup, "sync", SEVENS));
        if (setup->limited)
            expect_silent(expect_output(trial, setup, "share", SEVENS));
    }
}

// The old value shows that nothing has waited for the first stream, on the host or on the device.
Test(cures, other_settings_add_no_wait)
{
    const struct trial *managed = LAZY_CASE(copies, read_after_write, .options = "watch=managed");
    EACH_SETUP(setup, managed) {
        expect_silent(expect_output(managed, setup, "report", ZEROS));
        expect_silent(expect_output(managed, setup, "sync", ZEROS));
        expect_silent(expect_output(LAZY_CASE(copies, read_after_write), setup, "sync", ZEROS));
    }
}
