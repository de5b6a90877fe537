// What the report of a race in programs/races.c says, in each format.
#include <stdio.h>

#include "copy_trials.h"

static struct run run_with(const char *name, const char *options)
{
    struct trial trial = {.argv = PROGRAM("races", name), .options = format("watch=pinned %s", options)};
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
