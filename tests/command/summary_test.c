// The summary that ends `umguard run`, and --require-cuda. The cases are in programs/gaps.c.
#include <unistd.h>

#include "tests/command/command.h"

#define GAPS build_path("tests/command/gaps")
#define SUMMARISED(...) RUN_ON(full_device(), UMGUARD, "run", __VA_ARGS__)
#define CLEAN "umguard: no errors\nChecked 50 launches, 1 copy and 2 allocations in 1 process.\n"

Test(summary, of_a_clean_run_is_two_lines)
{
    struct outcome run = SUMMARISED(GAPS, "none");
    EXPECT_STATUS(run, 0);
    cr_assert_str_eq(run.err, CLEAN);
}

Test(summary, is_only_for_umguard_run_in_report_mode)
{
    cr_assert_str_empty(SUMMARISED("--quiet", GAPS, "edge").err);
    cr_assert_str_empty(SUMMARISED("--mode=sync", GAPS, "edge").err);
    const char *json = scratch_path("bare.json");
    struct outcome bare = process_run(&(struct process){
        .argv = ARGS(GAPS, "edge"), .device = full_device(), .options = format("json_path=%s", json)});
    cr_assert_str_empty(bare.err);
    cr_assert_neq(access(json, F_OK), 0);
}

static void expect_gap(const char *flag, const char *name, const char *kind, const char *mark, const char *option)
{
    const char *path = scratch_path(format("%s.json", kind));
    struct outcome run = SUMMARISED(flag, format("--json-path=%s", path), GAPS, name);
    EXPECT_STATUS(run, 0);
    cr_assert(strncmp(run.err, "umguard: no errors\n", strlen("umguard: no errors\n")) == 0, "%s", run.err);
    json_t *record = parse_json(read_file(path));
    const char *place = marked_place("gaps.c", mark);
    cr_assert_eq(json_array_size(json_object_get(record, "unchecked")), 1, "%s", run.err);
    cr_assert_str_eq(json_at(record, "unchecked.0.kind"), kind);
    const char *line = format(" %s  %s; first at %s in ", json_at(record, "unchecked.0.count"),
                              json_at(record, "unchecked.0.what"), place);
    EXPECT_IN(run.err, line);
    EXPECT_IN(json_at(record, "unchecked.0.first"), place);
    EXPECT_IN(read_file(source_path("docs/reports.md")), format("`%s`", kind));
    // Reading a file twice changes nothing.
    EXPECT_IN(RUN(UMGUARD, "report", path, path).out, line);
    if (!option) {
        EXPECT_NOT_IN(run.err, "To check more");
        return;
    }
    EXPECT_IN(run.err, format("\nTo check more: umguard run --json-path=%s %s -- %s %s\n", path, option, GAPS, name));
    EXPECT_NOT_IN(SUMMARISED(flag, option, GAPS, name).err, "Not checked");
}

#define GAP(kind, flag, name, json_kind, mark, option)   \
    Test(gaps, kind)                                     \
    {                                                    \
        expect_gap(flag, name, json_kind, mark, option); \
    }

GAP(open_edge, "--watch=auto", "edge", "open-edge", "the download", "--watch=all")
GAP(edge_that_opens_later, "--watch=auto", "edge_opens_later", "open-edge", "the first piece", "--watch=all")
GAP(small_registered, "--watch=all", "small_registered", "small-registered", "the download", NULL)
GAP(unguarded_host, "--watch=all", "read_only", "unguarded-host", "the upload", NULL)
GAP(pageable, "--watch=auto", "pageable", "pageable", "the download", NULL)
GAP(kernel_given_pinned, "--watch=auto", "kernel_given", "kernel-given-pinned", "the launch", "--watch=all")
GAP(stored_pointer, "--watch=all", "stored_pointer", "stored-pointer", "the pinned allocation", NULL)
GAP(streams, "--kernels=0", "streams", "streams", "the launch", "--kernels=1")
GAP(rationed_copy, "--budget=0", "many_downloads", "rationed-copy", "the download", "--budget=off")
GAP(unwatched_pinned, "--watch=managed", "none", "unwatched-pinned", "the pinned allocation", "--watch=all")
GAP(unwatched_managed, "--watch=pinned", "none", "unwatched-managed", "the managed allocation", "--watch=all")

Test(summary, counts_a_process_that_only_cures)
{
    EXPECT_IN(SUMMARISED("env", "UMGUARD_OPTIONS=mode=sync", GAPS, "none").err, "1  processes in sync or share mode");
}

Test(summary, gives_a_command_that_a_shell_reads_back)
{
    const char *odd = "it's $HOME \x1b[31m \\ \xff";
    struct outcome run = SUMMARISED("--", "sh", "-c", "printf '<%s>' \"$@\"; exec \"$0\" edge", GAPS, odd, "", "a 'b'");
    EXPECT_NOT_IN(run.err, "\x1b");
    EXPECT_IN(run.err, "To check more: umguard ");
    const char *rest = strstr(run.err, "To check more: umguard ") + strlen("To check more: umguard ");
    struct outcome again = RUN_ON(full_device(), "bash", "-c", format("\"$0\" %s", rest), UMGUARD);
    cr_assert_str_eq(again.out, run.out);
    EXPECT_NOT_IN(again.err, "Not checked");
}

Test(summary, adds_up_every_process_even_one_that_aborts)
{
    struct outcome run =
        SUMMARISED("--log-path=/dev/null", "sh", "-c",
                   "\"$0\" none; \"$1\" many_streams; UMGUARD_OPTIONS=mode=abort \"$1\" many_streams; true", GAPS,
                   build_path("tests/command/edits"));
    EXPECT_STATUS(run, 66);
    EXPECT_IN(run.err, "umguard: in all, 4 errors at 1 site\n       4  illegal-read edits.c:");
    EXPECT_IN(run.err, "\nChecked 54 launches, 1 copy and 4 allocations in 3 processes");
}

// No file can be made or grow.
Test(summary, needs_no_room_in_tmpdir)
{
    struct outcome run =
        RUN_ON(full_device(), "sh", "-c", "TMPDIR=/proc exec \"$@\"", "sh", UMGUARD, "run", "--require-cuda", "sh",
               "-c", "\"$0\" one_launcher; true", build_path("tests/command/edits"));
    EXPECT_STATUS(run, 66);
    EXPECT_IN(run.err, "in all, 3 errors");
}

Test(require_cuda, fails_if_cuda_never_started)
{
    struct outcome required = SUMMARISED("--require-cuda", GAPS, "no_context");
    EXPECT_STATUS(required, 125);
    EXPECT_IN(required.err, "error: CUDA never started");
    struct outcome warned = SUMMARISED(GAPS, "no_context");
    EXPECT_STATUS(warned, 0);
    EXPECT_IN(warned.err, "warning: CUDA never started");
    EXPECT_NOT_IN(warned.err, "no errors");
}

Test(require_cuda, fails_with_the_static_runtime_on_the_simulated_driver)
{
    need_simulator();
    const char *program = build_path("kernels/missing_sync-static-bug");
    if (access(program, X_OK) != 0)
        cr_skip_test("needs nvcc");
    struct outcome run = RUN_ON("jetson", UMGUARD, "run", "--require-cuda", "sh", "-c", "\"$0\"; true", program);
    EXPECT_STATUS(run, 125);
}

Test(require_cuda, fails_where_no_gate_can_trap_a_load)
{
    need_simulator();
    for (const char *const *name = ARGS("none", "edge", "streams"); *name; name++) {
        struct outcome run = RUN_ON("ats", UMGUARD, "run", "--gate=pinned", "--require-cuda", GAPS, *name);
        EXPECT_STATUS(run, 125);
        EXPECT_IN(run.err, "error: no gate can trap loads and stores");
    }
    // Keys, if there are any, close only managed memory.
    struct outcome pinned = RUN_ON("ats", UMGUARD, "run", "--require-cuda", GAPS, "edge");
    EXPECT_STATUS(pinned, 125);
    EXPECT_IN(pinned.err, "1  allocations whose loads and stores no gate can trap here; first at gaps.c:");
    EXPECT_STATUS(RUN_ON("hmm", UMGUARD, "run", "--require-cuda", GAPS, "none"), 0);
}
