// The libraries that a program may be linked to, and what it is told when one of them cannot be simulated.
#include <criterion/criterion.h>
#include <string.h>

#include "tests/support/process.h"

TestSuite(linking, .init = need_simulator);

static struct outcome run(const char *program, const char *argument, const char *device, const char *options)
{
    return process_run(&(struct process){ARGS(build_path(program), argument), device, .options = options});
}

static void expect_silence(struct outcome outcome)
{
    cr_assert(outcome.status == 0 && !*outcome.err, "status %d, signal %d\n%s", outcome.status, outcome.signal,
              outcome.err);
}

static void need_nvidias_runtime(void)
{
    if (test_emulator())
        cr_skip_test("NVIDIA's runtime is not built for the emulated CPU");
}

Test(linking, each_library_has_the_abi_of_its_release)
{
    for (const char *const *soname =
             ARGS("libcudart.so.10.2", "libcudart.so.11.0", "libcudart.so.12", "libcudart.so.13", "libnvToolsExt.so.1");
         *soname; soname++) {
        struct outcome outcome = run("tests/sim/by_soname", *soname, "full", NULL);
        expect_silence(outcome);
        cr_assert(strstr(outcome.out, *soname), "%s was not used", *soname);
    }
}

Test(linking, each_old_runtime_works_with_the_driver_of_its_jetpack)
{
    static const char *const pairs[][2] = {{"10.2", "10020"}, {"11.0", "11040"}, {"12", "12020"}};
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        expect_silence(process_run(
            &(struct process){ARGS(build_path("tests/sim/by_soname"), format("libcudart.so.%s", pairs[i][0])), "full",
                              .env = ARGS(format("UMGUARD_SIM_VERSION=%s", pairs[i][1]))}));
}

Test(linking, graphics_and_profiler_calls_work_with_and_without_umguard)
{
    for (const char *const *device = ARGS("full", "jetson"); *device; device++) {
        expect_silence(run("tests/sim/runtime_calls", NULL, *device, NULL));
        expect_silence(run("tests/sim/runtime_calls", NULL, *device, "mode=sync"));
        expect_silence(run("tests/sim/runtime_calls", NULL, *device, "mode=report"));
    }
}

static void expect_told(struct outcome outcome, const char *culprit, const char *advice)
{
    cr_assert(count_of(outcome.err, "simulated CUDA") == 1 && strstr(outcome.err, culprit) &&
                  strstr(outcome.err, advice),
              "%s", outcome.err);
}

Test(linking, the_static_runtime_is_told_to_become_shared)
{
    need_nvidias_runtime();
    struct outcome outcome = run("kernels/missing_sync-static-fixed", NULL, "full", NULL);
    cr_assert_eq(outcome.status, 1);
    expect_told(outcome, "missing_sync-static-fixed needs", "nvcc -cudart shared");
}

Test(linking, a_shared_build_is_not_told_to_become_shared)
{
    need_nvidias_runtime();
    static const char *const cases[][3] = {
        {"tests/sim/tables-beside-runtime", "tables-beside-runtime is linked to the shared runtime",
         "cannot be simulated"},
        {"tests/sim/tables-in-library", "libtables.so needs", "Rebuilding the program will not help"},
        {"tests/sim/runtime_calls-rpath", "libcudart.so.13, was loaded in place of the simulated one", "LD_PRELOAD"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct outcome outcome = run(cases[i][0], NULL, "full", NULL);
        expect_told(outcome, cases[i][1], cases[i][2]);
        cr_assert(!strstr(outcome.err, "-cudart shared"), "%s", outcome.err);
    }
}

#define SIMULATE(...) \
    process_run(&(struct process){.argv = ARGS(build_path("umguard"), "simulate", "jetson", __VA_ARGS__)})

Test(linking, simulate_gets_past_an_rpath)
{
    need_nvidias_runtime();
    const char *program = build_path("tests/sim/runtime_calls-rpath");
    expect_silence(SIMULATE(program));
    expect_silence(SIMULATE(build_path("umguard"), "run", "--quiet", "--mode=sync", "--require-cuda", program));
}

Test(linking, simulate_preloads_nothing_for_other_programs)
{
    need_nvidias_runtime();
    struct outcome outcome = SIMULATE("sh", "-c", "echo \"[$LD_PRELOAD]\"", build_path("tests/sim/runtime_calls"));
    expect_silence(outcome);
    cr_assert_str_eq(outcome.out, "[]\n");
}

Test(linking, simulate_names_a_runtime_that_it_lacks)
{
    need_nvidias_runtime();
    struct outcome outcome = SIMULATE(build_path("tests/sim/later_major"));
    cr_assert(strstr(outcome.err, "later_major needs libcudart.so.99, and only the runtimes of"), "%s", outcome.err);
}
