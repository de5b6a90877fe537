// A mock of WSL2's driver, and plugins that the loader binds past a preloaded library. The cases are in
// programs/loading.c.
#include "tests/support/trial.h"

#define TRIAL(name, file, ...) \
    (&(struct trial){.argv = PROGRAM("loading", name, file), .where = ON_SIMULATOR, __VA_ARGS__})

static const char *copied(const char *built_file, const char *name)
{
    need_simulator();
    const char *path = scratch_path(name);
    cr_assert_eq(process_run(&(struct process){.argv = ARGS("cp", build_path(built_file), path)}).status, 0);
    return path;
}

// As on WSL2, libcuda.so is a copy of the loader, and not a link to it.
static void expect_cured_on_wsl2(const char *name, const char *file)
{
    copied("tests/hooks/libmock_loader.so", "libcuda.so.1");
    copied("tests/hooks/libmock_loader.so", "libcuda.so");
    const char *behind = copied("tools/sim/libcuda.so.1", "libcuda.so.1.1");
    expect_cured(TRIAL(name, scratch_path(file),
                       .env = ARGS(format("LD_LIBRARY_PATH=%s", scratch_path("")), format("MOCK_DRIVER=%s", behind))));
}

Test(wsl2, the_loader_alone)
{
    expect_cured_on_wsl2("file_last", "libcuda.so.1");
}

Test(wsl2, two_copies_of_the_loader)
{
    expect_cured_on_wsl2("file_last", "libcuda.so");
}

Test(wsl2, the_loader_and_then_the_driver)
{
    expect_cured_on_wsl2("file_last", "libcuda.so.1.1");
}

Test(wsl2, the_driver_and_then_the_loader)
{
    expect_cured_on_wsl2("file_first", "libcuda.so.1.1");
}

static void expect_unchecked(const struct trial *trial, const char *notice)
{
    const struct setup *setup = setup_first(trial);
    struct run run = run_correct(trial, setup, "report");
    expect_like(run, run_reference(trial, setup), false);
    EXPECT(run, count_of(run.err, notice) == 1 && contains(run.err, "lost coverage"));
}

Test(drivers, a_second_one_is_left_alone_and_said_to_be_unchecked)
{
    expect_unchecked(TRIAL("other_driver", copied("tools/sim/libcuda.so.1", "libcuda.so.999")),
                     "libcuda.so.999 is a second CUDA driver");
}

#define PLUGIN built("libdeep_plugin.so")

static void expect_plugin_cured(const char *name, const char *binding)
{
    const struct trial *trial = TRIAL(name, PLUGIN);
    EACH_SETUP(setup, trial) {
        struct run run = expect_cured_on(trial, setup);
        EXPECT(run, contains(run.out, binding) && errors_in(run) == 1);
    }
}

Test(plugins, opened_plainly)
{
    expect_plugin_cured("plain", "the host's function");
}

Test(plugins, bound_deeply_at_once)
{
    expect_plugin_cured("deep_now", "the plugin's function");
}

Test(plugins, bound_deeply_and_lazily)
{
    expect_plugin_cured("deep_lazy", "the plugin's function");
}

Test(plugins, bound_deeply_by_dlmopen)
{
    expect_plugin_cured("deep_in_base_namespace", "the plugin's function");
}

Test(plugins, one_in_a_new_namespace_is_said_to_be_unchecked)
{
    expect_unchecked(TRIAL("new_namespace", PLUGIN), "libdeep_plugin.so is loaded with dlmopen");
}
