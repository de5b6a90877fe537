// The main job, on each example in kernels/: it crashes on a limited device, is reported, and is cured.
#include "tests/examples/expect.h"

#include <criterion/criterion.h>
#include <criterion/parameterized.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

struct bug {
    const char *source;
    const char *touch_source; // if the touch is in another file
    const char *function;     // that touches
    const char *kind;
    const char *kernel; // NULL for a library's
    const char *out;
};

static const struct bug missing_sync = {
    "kernels/missing_sync.cu", NULL, "main", "illegal-read", "add(int*, int)", "read 41, wrote 42\n",
};
static const struct bug c_module = {
    "kernels/c_module.cu", "kernels/recorder.c", "recorder_store",
    "illegal-read",        "squares(int*)",      "the first 256 squares add up to 5625216\n",
};
static const struct bug texture = {
    "kernels/texture.cu",
    NULL,
    "print_row(float const*)",
    "illegal-read",
    "mirror(unsigned long long, float*)",
    "  3  2  1  0\n  7  6  5  4\n 11 10  9  8\n",
};
static const struct bug bystander = {
    "kernels/bystander.cu", NULL, "main", "illegal-write", "paint(int*, int)", "frame 1 has shade 7\n",
};
static const struct bug late_allocation = {
    "kernels/late_allocation.cu", NULL, "main", "illegal-write", "twice(int*)", "the batches start with 20 and 1000\n",
};
static const struct bug driver_api = {
    "kernels/driver_api.c", NULL, "main", "illegal-read", "increment", "the counter is 42\n",
};
static const struct bug cublas = {
    "kernels/cublas.cu", NULL, "main", "illegal-read", NULL, "the last element is 768\n",
};

static const struct example {
    const char *program;
    const struct bug *bug;
    bool per_thread;
    const char *route;
} examples[] = {
    {"missing_sync", &missing_sync, false, NULL},
    {"missing_sync-per-thread", &missing_sync, true, NULL},
    {"c_module", &c_module, false, NULL},
    {"texture", &texture, false, NULL},
    {"texture-per-thread", &texture, true, NULL},
    {"bystander", &bystander, false, NULL},
    {"late_allocation", &late_allocation, false, NULL},
    {"driver_api", &driver_api, false, "direct"},
    {"driver_api", &driver_api, true, "direct"},
    {"driver_api", &driver_api, false, "dlsym"},
    {"driver_api", &driver_api, true, "dlsym"},
    {"driver_api", &driver_api, false, "proc-v1"},
    {"driver_api", &driver_api, true, "proc-v1"},
    {"driver_api", &driver_api, false, "proc-v2"},
    {"driver_api", &driver_api, true, "proc-v2"},
};
static const struct example gpu_examples[] = {
    {"missing_sync-static", &missing_sync, false, NULL},
    {"missing_sync-per-thread-static", &missing_sync, true, NULL},
    {"c_module-static", &c_module, false, NULL},
    {"texture-static", &texture, false, NULL},
    {"texture-per-thread-static", &texture, true, NULL},
    {"bystander-static", &bystander, false, NULL},
    {"late_allocation-static", &late_allocation, false, NULL},
    {"cublas-static", &cublas, false, NULL},
};

static struct outcome example_run(const struct example *example, const char *version, const struct setup *setup,
                                  const char *options)
{
    const char *program = format("kernels/%s-%s", example->program, version);
    if (example->bug == &cublas && access(build_path(program), X_OK) != 0)
        cr_skip_test("the toolkit has no cuBLAS");
    const char *stream = example->route && example->per_thread ? "per-thread" : NULL;
    return run_under(setup, options, ARGS(program, example->route, stream));
}

static void expect_crash_only_if_limited(const struct example *example, const struct setup *setup)
{
    struct outcome run = example_run(example, "bug", setup, NULL);
    if (!setup->limited)
        expect_status(&run, 0);
    else
        expect_signal(&run, strcmp(setup->device, "kepler") == 0 ? SIGBUS : SIGSEGV);
}

static void expect_report(const struct example *example, const struct setup *setup)
{
    const struct bug *bug = example->bug;
    struct outcome run = example_run(example, "bug", setup, "");
    expect_status(&run, 66);
    cr_assert_str_eq(run.out, bug->out);
    cr_assert(count_of(run.err, "SUMMARY: umguard:") == 1, "wanted one report:\n%s", run.err);

    const char *touch = marked_line(bug->touch_source ? bug->touch_source : bug->source, "the touch");
    expect_text(line_with(run.err, "SUMMARY: umguard:"), bug->kind);
    expect_text(line_with(run.err, "SUMMARY: umguard:"), format("%s in %s", touch, bug->function));
    expect_text(line_with(report_stack(run.err, STACK_TOUCH), touch), format("#0 %s ", bug->function));

    // Frames of the runtime and of nvcc's stubs are left out, so the program's own line comes first.
    const char *allocation = marked_line(bug->source, "the allocation");
    expect_text(line_with(report_stack(run.err, STACK_ALLOCATION), allocation), "#0 main ");
    const char *launch = line_with(report_stack(run.err, STACK_LAUNCH), marked_line(bug->source, "the launch"));
    expect_text(launch, bug->kernel ? "#0 main " : " main ");

    if (bug->kernel)
        expect_text(run.err, format(" %s was launched", bug->kernel));
    expect_text(run.err, example->per_thread ? "per-thread" : "default stream");
    cr_assert(example->per_thread || !strstr(run.err, "per-thread"), "the stream is the legacy one:\n%s", run.err);
    expect_text(run.err, "by this thread");
}

static void expect_cure(const struct example *example, const struct setup *setup)
{
    struct outcome run = example_run(example, "bug", setup, "mode=sync");
    expect_silent_success(&run, example->bug->out);
}

static void expect_fixed_is_silent(const struct example *example, const struct setup *setup)
{
    const char *const modes[] = {NULL, "mode=report", "mode=sync", "mode=abort"};
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        struct outcome run = example_run(example, "fixed", setup, modes[i]);
        expect_silent_success(&run, example->bug->out);
    }
}

#define ROWS(table) (sizeof(table) / sizeof *(table))

// Defines a test that calls `check` with each example and setup.
#define FOR_EACH_EXAMPLE(name, check)                                                      \
    ParameterizedTestParameters(examples, name)                                            \
    {                                                                                      \
        return pairings(ROWS(examples) + (testing_on_gpu() ? ROWS(gpu_examples) : 0));     \
    }                                                                                      \
    ParameterizedTest(struct pairing *pairing, examples, name)                             \
    {                                                                                      \
        size_t row = pairing->row;                                                         \
        check(row < ROWS(examples) ? &examples[row] : &gpu_examples[row - ROWS(examples)], \
              test_setup(pairing->setup));                                                 \
    }

FOR_EACH_EXAMPLE(bug_crashes_only_a_limited_device, expect_crash_only_if_limited)
FOR_EACH_EXAMPLE(bug_is_reported, expect_report)
FOR_EACH_EXAMPLE(bug_is_cured, expect_cure)
FOR_EACH_EXAMPLE(fixed_is_silent_in_every_mode, expect_fixed_is_silent)

Test(examples, auto_finds_a_gate_on_every_device)
{
    for (const struct setup *setup = test_setups(); setup->device; setup++)
        expect_report(&examples[0], &(struct setup){setup->device, "auto", setup->limited});
}

// Without this, a cure that did not wait could pass.
Test(examples, bug_reads_a_stale_value_without_umguard)
{
    const struct setup setup = {testing_on_gpu() ? "gpu" : "full", "auto", false};
    struct outcome run = example_run(&examples[0], "bug", &setup, NULL);
    expect_status(&run, 0);
    expect_text(run.out, "read 0,");
}

Test(examples, staging_races_on_every_device)
{
    const char *source = "kernels/staging.cu", *right = "the batches hold 1 and 2\n";
    const char *linkage = testing_on_gpu() ? "-static" : "";
    const char *const *bug = ARGS(format("kernels/staging%s-bug", linkage));
    for (const struct setup *setup = test_setups(); setup->device; setup++) {
        struct outcome run = run_under(setup, "watch=managed", bug);
        expect_silent_success(&run, "the batches hold 2 and 2\n");
        run = run_under(setup, "watch=pinned,mode=sync", bug);
        expect_silent_success(&run, right);
        run = run_under(setup, "", ARGS(format("kernels/staging%s-fixed", linkage)));
        expect_silent_success(&run, right);

        run = run_under(setup, "", bug);
        expect_status(&run, 66);
        cr_assert_str_eq(run.out, right);
        cr_assert(count_of(run.err, "SUMMARY: umguard:") == 1, "wanted one report:\n%s", run.err);
        expect_text(line_with(run.err, "SUMMARY: umguard: pinned-write"), marked_line(source, "the touch"));
        expect_text(line_with(run.err, marked_line(source, "the allocation")), "#0 main ");
        expect_text(line_with(run.err, marked_line(source, "the launch")), "#0 main ");
    }
}

Test(examples, two_streams_race_in_their_kernels)
{
    const char *source = "kernels/two_streams.cu", *linkage = testing_on_gpu() ? "-static" : "";
    const char *const *bug = ARGS(format("kernels/two_streams%s-bug", linkage));
    for (const struct setup *setup = test_setups(); setup->device; setup++) {
        struct outcome run = run_under(setup, "kernels=1", ARGS(format("kernels/two_streams%s-fixed", linkage)));
        expect_silent_success(&run, "the first entry is 14\n");

        run = run_under(setup, "kernels=1", bug);
        expect_status(&run, 66);
        cr_assert(count_of(run.err, "SUMMARY: umguard:") == 1, "wanted one report:\n%s", run.err);
        expect_text(line_with(run.err, "SUMMARY: umguard: stream-race"), marked_line(source, "the touch"));
        expect_text(line_with(run.err, marked_line(source, "the allocation")), "#0 main ");
        expect_text(line_with(run.err, marked_line(source, "the launch")), "#0 main ");
    }
}
