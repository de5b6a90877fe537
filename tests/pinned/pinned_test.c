// watch=pinned, on the cases of programs/pinned.c.
#include <stdio.h>

#include "copy_trials.h"

#define CASE_OF(name, ...) (&(struct trial){.argv = PROGRAM("pinned", name), .options = "watch=pinned", __VA_ARGS__})

#define RACE(name, kind)                         \
    Test(races, name)                            \
    {                                            \
        expect_one_report(CASE_OF(#name), kind); \
    }
#define RACE_BESIDE(name, kind)                  \
    Test(races, name)                            \
    {                                            \
        need_steps();                            \
        expect_one_report(CASE_OF(#name), kind); \
    }

RACE(download_is_read, "pinned-read")
RACE(upload_is_overwritten, "pinned-write")
RACE(download_is_overwritten, "pinned-write")
RACE(copy_has_long_ended, "pinned-read")
RACE(event_is_recorded_too_soon, "pinned-read")
RACE(stream_is_destroyed, "pinned-read")
RACE(another_thread_copies_in_its_own_stream, "pinned-read")
RACE(large_registered_block, "pinned-read")
RACE(registered_stack, "pinned-read")
RACE(edge_page_is_copied_from, "pinned-read")
RACE(captured_upload, "pinned-write")
RACE(freed_early, "pinned-free")
RACE(unregistered_early, "pinned-free")
RACE(received_into_an_upload, "pinned-write")
RACE(download_is_saved, "pinned-read")
RACE(download_is_compared, "pinned-read")
RACE(download_is_printed, "pinned-read")
RACE(callback_between_two_downloads, "pinned-read")
RACE(flag_in_another_stream_is_not_awaited, "pinned-read")
RACE(flag_is_stored_too_late, "pinned-read")
RACE(download_behind_a_host_node, "pinned-read")
RACE(store_across_two_pages, "pinned-write")
RACE_BESIDE(fill_is_read, "pinned-read")
RACE_BESIDE(array_in_two_dimensions, "pinned-read")
RACE_BESIDE(last_of_a_batch, "pinned-read")
RACE_BESIDE(updated_graph, "pinned-read")

Test(races, stored_flag_is_not_awaited)
{
    expect_one_report(
        CASE_OF("stored_flag_is_not_awaited", .env = ARGS("UMGUARD_SIM_SEED=lazy"), .where = ON_SIMULATOR),
        "pinned-read");
}

Test(races, callback_in_another_stream)
{
    expect_only_a_report(CASE_OF("callback_in_another_stream"), " in peek\n");
}

Test(races, edge_page_is_overwritten)
{
    expect_only_a_report(CASE_OF("edge_page_is_overwritten"), "The store was in the page of");
}

#define CORRECT(name)                                  \
    Test(correct, name)                                \
    {                                                  \
        expect_harmless_in_both_modes(CASE_OF(#name)); \
    }

CORRECT(callbacks_feed_uploads)
CORRECT(callback_tells_the_host)
CORRECT(host_node_between_copies)
CORRECT(kernel_tells_the_host)
CORRECT(kernel_in_another_stream_tells_the_host)
CORRECT(kernel_is_given_it)
CORRECT(blocking_copy_is_the_sync)
CORRECT(source_is_read_during_the_call)
CORRECT(copy_is_refused)
CORRECT(reset_with_a_copy_in_flight)
CORRECT(pool_recycles_by_event)

Test(correct, kernel_with_a_stored_flag_tells_the_host)
{
    expect_harmless_in_both_modes(CASE_OF("kernel_with_a_stored_flag_tells_the_host", .where = ON_SIMULATOR));
}

Test(watch, a_kernel_counts_with_strict)
{
    struct trial trial = {.argv = PROGRAM("pinned", "kernel_is_given_it"), .options = "watch=pinned strict=1"};
    EACH_SETUP(setup, &trial) {
        struct run run = run_buggy(&trial, setup, "report");
        EXPECT(run, run.status == ERROR_STATUS && errors_in(run) == 1 && contains(run.err, "add_one"));
    }
}

Test(watch, pinned_memory_is_not_watched_by_default)
{
    struct trial trial = {.argv = PROGRAM("pinned", "download_is_read")};
    EACH_SETUP(setup, &trial)
        expect_silent(expect_output(&trial, setup, "report", "read 0\n"));
}

Test(watch, pinned_alone_leaves_managed_memory_and_the_device_as_they_are)
{
    const struct trial *trial = CASE_OF("managed_race", .where = ON_SIMULATOR);
    EACH_SETUP(setup, trial) {
        struct run run = run_buggy(trial, setup, "report");
        expect_like(run, run_buggy(trial, setup, NULL), false);
        expect_silent(run);
    }
}

Test(watch, all_has_both_rules)
{
    struct trial managed = {.argv = PROGRAM("pinned", "managed_race"), .options = "watch=all"};
    EACH_SETUP(setup, &managed) {
        struct run run = run_buggy(&managed, setup, "report");
        EXPECT(run, contains(run.out, "concurrent 0") && contains(run.err, "SUMMARY: umguard: illegal-write"));
    }
    expect_one_report(&(struct trial){.argv = PROGRAM("pinned", "download_is_read"), .options = "watch=all"},
                      "pinned-read");
}

// The driver cannot say whether a part of a graph is complete, so report mode counts the reads as unspecified.
Test(correct, graph_tells_the_host)
{
    const struct trial *trial = CASE_OF("graph_tells_the_host");
    expect_harmless(trial, "sync");
    EACH_SETUP(setup, trial)
        expect_output(trial, setup, "report", "read 7\nread 7\n");
}

Test(correct, graph_waits_for_the_host)
{
    struct trial trial = {.argv = PROGRAM("pinned", "graph_waits_for_the_host"),
                          .options = "watch=pinned wait_limit=0.5"};
    EACH_SETUP(setup, &trial) {
        struct run run = expect_output(&trial, setup, "sync", "read 7\nreleased 1\n");
        EXPECT(run, contains(run.err, "going on without the sync"));
    }
}

Test(races, download_behind_a_wait_for_the_host)
{
    struct trial trial = {.argv = PROGRAM("pinned", "download_behind_a_wait_for_the_host"),
                          .options = "watch=pinned wait_limit=0.5"};
    EACH_SETUP(setup, &trial)
        expect_output(&trial, setup, "sync", "read 7\nread 7\n");
}

static struct run run_with(const char *name, const char *options)
{
    struct trial trial = {.argv = PROGRAM("pinned", name), .options = format("watch=pinned %s", options)};
    return run_buggy(&trial, test_setups(), "report");
}

static const char *report_as(const char *form, const char *records)
{
    return process_run(&(struct process){.argv = ARGS(build_path("umguard"), "report", "--format", form, records)}).out;
}

Test(reports, name_the_touch_the_copy_its_direction_the_allocation_and_the_stream)
{
    struct run run = run_with("download_is_read", "");
    const char *const parts[] = {"read_early", "cuMemcpyDtoHAsync", "the target of a download", "gpu_pinned",
                                 "cudaStreamSynchronize"};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        cr_expect(contains(run.err, parts[i]), "no \"%s\" in %s", parts[i], run.story);
    run = run_with("upload_is_overwritten", "");
    EXPECT(run, contains(run.err, "the source of an upload"));
}

Test(reports, go_through_json_sarif_and_suppressions)
{
    static const struct {
        const char *name, *kind;
    } races[] = {
        {"download_is_read", "pinned-read"}, {"upload_is_overwritten", "pinned-write"}, {"freed_early", "pinned-free"}};
    for (size_t i = 0; i < sizeof races / sizeof *races; i++) {
        const char *records = scratch_path(races[i].name), *rules = scratch_path("suppressions");
        struct run run = run_with(races[i].name, format("json_path=%s", records));
        EXPECT(run, contains(read_file(records), format("\"kind\":\"%s\"", races[i].kind)));
        EXPECT(run, contains(report_as("text", records), format("SUMMARY: umguard: %s ", races[i].kind)));
        const char *sarif = report_as("sarif", records);
        cr_expect(contains(sarif, format("\"ruleId\":\"%s\"", races[i].kind)) &&
                      contains(sarif, format("\"id\":\"%s\"", races[i].kind)),
                  "%s", sarif);

        FILE *file = fopen(rules, "w");
        cr_assert(file && fputs(report_as("suppressions", records), file) >= 0 && fclose(file) == 0);
        run = run_with(races[i].name, format("suppressions=%s", rules));
        EXPECT(run, run.status == 0 && errors_in(run) == 0);
    }
}
