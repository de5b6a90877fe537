// The advice that spans sites and threads. The cases are in programs/edits.c and programs/parallel.c.
#include <unistd.h>

#include "tests/command/command.h"

#define EDITS build_path("tests/command/edits")
#define GUARDED(...) RUN_ON(full_device(), UMGUARD, "run", "--quiet", __VA_ARGS__)

// The edits, once made, must leave no error. Returns the first run's text.
static const char *expect_edits(const char *name, size_t edits)
{
    const char *path = scratch_path("report.json"), *syncs = "SYNCS= ";
    struct outcome run = GUARDED(format("--json-path=%s", path), EDITS, name);
    EXPECT_IN(run.err, format("umguard: %zu edit%s every site:\n", edits, edits == 1 ? " cures" : "s cure"));
    const char *records = read_file(path);
    json_t *list =
        json_object_get(parse_json(strrchr(format("%.*s", (int)strlen(records) - 1, records), '\n')), "edits");
    cr_assert_eq(json_array_size(list), edits);
    size_t index;
    json_t *edit;
    json_array_foreach(list, index, edit) {
        EXPECT_IN(run.err, format("  - %s (", json_at(edit, "text")));
        EXPECT_IN(RUN(UMGUARD, "report", path).out, json_at(edit, "text"));
        syncs = format("%s%s:%s ", syncs, json_at(edit, "when"), json_at(edit, "location.line"));
    }
    struct outcome edited = GUARDED("env", syncs, EDITS, name);
    EXPECT_STATUS(edited, 0);
    cr_assert_str_empty(edited.err);
    return run.err;
}

Test(edits, one_after_a_shared_launch)
{
    const char *text = expect_edits("one_launcher", 1);
    EXPECT_IN(text, format("  - call cudaDeviceSynchronize() just after %s in smooth (3 sites)\n",
                           marked_place("edits.c", "the shared launch")));
}

Test(edits, one_before_a_shared_touch)
{
    const char *text = expect_edits("one_toucher", 1);
    EXPECT_IN(text, format("just before %s in norm (3 sites)\n", marked_place("edits.c", "the shared touch")));
}

Test(edits, two_for_a_recursion)
{
    expect_edits("two_helpers", 2);
}

Test(edits, uncover_no_error_that_a_cure_has_hidden)
{
    expect_edits("later_copy", 2);
}

Test(edits, one_for_two_streams)
{
    expect_edits("two_streams", 1);
}

Test(edits, never_go_before_the_line_that_queues_the_work)
{
    EXPECT_IN(GUARDED(EDITS, "one_line").err, "  - follow the report of");
}

Test(edits, name_no_single_stream_for_many)
{
    const char *text = expect_edits("many_streams", 1);
    EXPECT_IN(text, "  - call cudaDeviceSynchronize() just before");
}

Test(edits, leave_a_callback_to_its_own_report)
{
    struct outcome run = GUARDED(EDITS, "in_a_callback");
    EXPECT_IN(run.err, "2 edits cure every site:\n  - follow the report of illegal-read edits.c:");
}

Test(advice, names_a_stream_by_where_it_was_made_and_never_attaches_to_a_busy_one)
{
    struct outcome busy = GUARDED(EDITS, "its_stream_is_busy");
    EXPECT_IN(busy.err, "was not given this allocation");
    EXPECT_IN(strstr(busy.err, "\nFix: "), format(" (made at %s) ", marked_place("edits.c", "the stream")));
    EXPECT_NOT_IN(busy.err, "cudaStreamAttachMemAsync");
    EXPECT_IN(GUARDED(EDITS, "another_stream_is_busy").err, "cudaStreamAttachMemAsync");
}

static const char *parallel(void)
{
    const char *program = build_path("tests/command/parallel");
    if (access(program, X_OK) != 0)
        cr_skip_test("needs a compiler with OpenMP");
    return program;
}

static const char *expect_one_site(const char *name, const char *out)
{
    struct outcome run = GUARDED(parallel(), name);
    EXPECT_STATUS(run, 66);
    cr_assert_str_eq(run.out, out);
    cr_assert_eq(count_of(run.err, "SUMMARY"), 1, "%s", run.err);
    EXPECT_IN(run.err, "10 errors at 1 site");
    EXPECT_IN(run.err, "1 edit cures");
    EXPECT_NOT_IN(run.err, "keep other threads");
    return run.err;
}

Test(openmp, one_missing_sync_is_one_site)
{
    const char *text = expect_one_site("every_thread_reads", "sum 11110\n");
    EXPECT_IN(text, format(" and %s, before the parallel region.", marked_place("parallel.c", "the region")));
    EXPECT_IN(text, format("just before %s ", marked_place("parallel.c", "the region")));
}

Test(openmp, a_worker_that_touches_alone_gives_a_fix_for_the_launching_thread)
{
    const char *text = expect_one_site("only_workers_read", "sum 110\n");
    EXPECT_IN(text, "cudaDeviceSynchronize() in the thread that queued the work, after gpu.c:");
}

Test(openmp, a_worker_with_another_missing_sync_has_its_own_site)
{
    for (const char *const *name = ARGS("threads_read_two_streams", "two_callers_lack_a_sync"); *name; name++) {
        struct outcome run = GUARDED(parallel(), *name);
        EXPECT_IN(run.err, "2 errors at 2 sites");
    }
}
