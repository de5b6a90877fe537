// What the report of a race says, in each format, and what hides it.
#include <stdlib.h>

#include "race_trials.h"

#define RACE(...) LAZY_CASE(copies, read_after_write, __VA_ARGS__)

// The number of the line in programs/ that has this comment.
static size_t line_of(const char *file, const char *comment)
{
    char *source = read_file(source_path(format("tests/streams/programs/%s", file)));
    char *place = strstr(source, comment);
    cr_assert(place, "%s has no '%s'", file, comment);
    *place = '\0';
    return count_of(source, "\n") + 1;
}

static void expect_in_turn(const char *text, const char *const *parts)
{
    for (const char *rest = text; *parts; rest += strlen(*parts++)) {
        rest = strstr(rest, *parts);
        cr_assert(rest, "'%s' is not in its place in:\n%s", *parts, text);
    }
}

Test(reports, name_both_operations_their_streams_and_the_bytes)
{
    json_t *record = first_record(RACE());
    unsigned long base = strtoul(json_at(record, "allocation.base"), NULL, 16);
    expect_in_turn(json_at(record, "text"),
                   ARGS("race between two streams: a copy reads bytes that a fill writes\n",
                        format("consume copies.c:%zu\n", line_of("copies.c", "// the copy")), "read_after_write",
                        "That is a copy (cuMemcpyDtoDAsync",
                        format("on non-blocking stream %s", json_at(record, "touch.stream.handle")),
                        "The earlier operation is a fill (cuMemsetD8Async",
                        format("on non-blocking stream %s", json_at(record, "launch.stream.handle")),
                        format("produce copies.c:%zu\n", line_of("copies.c", "// the fill")), "read_after_write",
                        format("Both use bytes in [%#lx, %#lx), starting 96 bytes into a 256-byte device allocation",
                               base + 96, base + 128),
                        format("scene.c:%zu\n", line_of("scene.c", "// the allocation")),
                        "may read the bytes before they are written", "\nFix: ", "\nSUMMARY: umguard: stream-race "));
}

Test(reports, draw_the_streams_side_by_side)
{
    json_t *record = first_record(RACE());
    const char *left = format("non-blocking stream %s", json_at(record, "launch.stream.handle"));
    int width = (int)strlen(left);
    const char *drawing = format("    %s | non-blocking stream %s\n", left, json_at(record, "touch.stream.handle"));
    drawing = format("%s    %-*s |\n", drawing, width, format("writes: %s", json_at(record, "launch.name")));
    drawing = format("%s    %-*s |\n", drawing, width, format("  at copies.c:%zu", line_of("copies.c", "// the fill")));
    drawing = format("%s    %.*s>| reads: %s\n", drawing, width, "  `-- no wait ------------------------------",
                     json_at(record, "touch.call"));
    drawing = format("%s    %*s |   at copies.c:%zu\n", drawing, width, "", line_of("copies.c", "// the copy"));
    EXPECT_IN(json_at(record, "text"), drawing);
}

Test(reports, put_the_wait_between_the_two_calls)
{
    json_t *record = first_record(RACE());
    const char *waiter = json_at(record, "touch.stream.handle"), *leader = json_at(record, "launch.stream.handle");
    cr_assert_str_neq(waiter, leader);
    expect_in_turn(json_at(record, "fix"),
                   ARGS(waiter, leader,
                        format("between copies.c:%s and copies.c:%s", json_at(record, "launch.stack.1.line"),
                               json_at(record, "touch.stack.1.line"))));
    EXPECT_IN(json_at(record, "fix"), "cudaStreamWaitEvent");
    expect_fields(record,
                  ARGS("fix_steps.0.action", "wait", "fix_steps.0.when", "before-touch", "fix_steps.0.stream.handle",
                       waiter, "fix_steps.0.for.handle", leader, "fix_steps.0.work.function", "produce"));
}

Test(reports, have_both_operations_in_json)
{
    expect_fields(first_record(RACE()),
                  ARGS("kind", "stream-race", "reason", "streams", "severity", "error", "location.function", "consume",
                       "touch.kind", "copy", "touch.access", "read", "touch.size", "32", "launch.kind", "fill",
                       "launch.access", "write", "launch.stack.0.function", "produce", "allocation.memory", "device",
                       "allocation.size", "256"));
}

Test(reports, name_both_kernels)
{
    expect_fields(first_record(LAZY_CASE(kernels, before_sync, .options = "kernels=1")),
                  ARGS("touch.kind", "kernel", "touch.call", "read_bytes_kernel", "touch.access", "read", "touch.size",
                       "32", "launch.name", "write_bytes_kernel", "launch.access", "write", "fix_steps.0.action",
                       "wait"));
}

static struct run run_suppressed(const struct trial *trial, const char *rules)
{
    struct trial suppressed = *trial;
    suppressed.options =
        format("%s suppressions=%s", trial->options ? trial->options : "", scratch_file("suppressions", rules));
    return run_buggy(&suppressed, setup_first(trial), "report");
}

static void expect_each_format(const struct trial *trial, const char *kind)
{
    json_t *record = first_record(trial);
    const char *path = scratch_path("records");
    EXPECT_IN(succeed(ARGS(UMGUARD, "report", path)), json_at(record, "text"));

    json_t *log = parse_json(succeed(ARGS(UMGUARD, "report", "--format=sarif", path)));
    expect_fields(log, ARGS("runs.0.results.0.ruleId", kind, "runs.0.results.0.level", "error",
                            "runs.0.results.0.locations.0.physicalLocation.region.startLine",
                            json_at(record, "location.line")));
    EXPECT_IN(json_at(log, "runs.0.results.0.message.text"), json_at(record, "fix"));
    EXPECT_IN(json_at(log, "runs.0.tool.driver.rules"), format("{\"id\":\"%s\"", kind));
    if (json_object_get(record, "launch"))
        EXPECT_IN(json_at(log, "runs.0.results.0"), json_at(record, "launch.stack.0.function"));

    struct run run = run_suppressed(trial, succeed(ARGS(UMGUARD, "report", "--format=suppressions", path)));
    EXPECT(run, run.status == 0 && !contains(run.err, "SUMMARY"));
}

Test(reports, of_each_kind_go_through_the_command)
{
    expect_each_format(RACE(), "stream-race");
    expect_each_format(LAZY_CASE(kernels, before_sync, .options = "kernels=1"), "stream-race");
    expect_each_format(LAZY_CASE(copies, free_during_kernel), "early-free");
    expect_each_format(LAZY_CASE(pageable, captured_frame), "dead-frame");
    expect_each_format(LAZY_CASE(pageable, changed_source, .options = "watch=all"), "changed-source");
}

Test(reports, are_suppressed_by_either_operation_or_the_allocation_and_still_cured)
{
    for (const char *const *rule = ARGS("touch:consume", "launch:produce", "launch:consume", "allocation:scene_run");
         *rule; rule++) {
        struct run run = run_suppressed(RACE(), *rule);
        expect_like(run, (struct run){.out = SEVENS}, false);
        EXPECT(run, contains(run.err, "1 finding suppressed") && !contains(run.err, "SUMMARY"));
    }
    struct run run = run_suppressed(RACE(), "touch:produce\nlaunch:fetch\nallocation:gpu_device\n");
    EXPECT(run, run.status == ERROR_STATUS);
}

Test(reports, end_the_program_in_abort_mode)
{
    const struct trial *trials[] = {RACE(), LAZY_CASE(kernels, before_sync, .options = "kernels=1")};
    for (int i = 0; i < 2; i++) {
        struct run run = run_buggy(trials[i], setup_first(trials[i]), "abort");
        EXPECT(run, run.signal == SIGABRT && !*run.out && contains(run.err, "SUMMARY: umguard: stream-race "));
        run = run_correct(trials[i], setup_first(trials[i]), "abort");
        EXPECT(run, run.status == 0 && !*run.err);
    }
}
