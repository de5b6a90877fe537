// The bugs of programs/pageable.c.
#include "race_trials.h"

#define DEAD "a graph's copy reads a local variable of a function that has returned"

TEST_REPORTED(pageable, added_frame, "dead-frame", DEAD)
TEST_REPORTED(pageable, ended_thread, "dead-frame", DEAD)
TEST_SILENT(pageable, live_frame)
TEST_SILENT(pageable, live_thread)
TEST_SILENT(pageable, called_again)
TEST_SILENT(pageable, heap)

Test(pageable, captured_frame)
{
    const struct trial *trial = LAZY_CASE(pageable, captured_frame);
    expect_reported(trial, "dead-frame", DEAD);
    expect_fields(first_record(trial), ARGS("location.function", "replay", "launch.stack.1.function", "capture_local",
                                            "fix_steps.0.action", "keep-source"));
}

TEST_REPORTED(pageable, changed_source, "changed-source", "the source of a batch copy was changed",
              .options = "watch=all")
TEST_SILENT(pageable, source_read_in_call, .options = "watch=all")

static void expect_finished_in_call(const struct trial *trial, const struct setup *setup, const char *uncured)
{
    struct trial watched = *trial;
    watched.options = "watch=all";
    expect_output(trial, setup, NULL, uncured);
    expect_silent(expect_output(trial, setup, "sync", uncured));
    expect_silent(expect_output(&watched, setup, "sync", SEVENS));
    expect_silent(expect_output(&watched, setup, "share", SEVENS));
}

Test(pageable, the_curing_modes_finish_a_batch_with_watch_all)
{
    expect_finished_in_call(LAZY_CASE(pageable, changed_source), &(struct setup){"jetson", "auto", true},
                            "value 9090909\ndone\n");
}

Test(pageable, the_curing_modes_finish_a_download_with_watch_all)
{
    expect_finished_in_call(LAZY_CASE(pageable, download), &(struct setup){"ats", "auto", false}, ZEROS);
}
