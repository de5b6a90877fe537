// Unusual ways to load the driver, or a plugin that uses it. The argument is the file to load.
#include <dlfcn.h>

#include "tests/support/programs/gpu.h"

const char *whose(void)
{
    return "the host's";
}

static void run_plugin(void *plugin)
{
    REQUIRE(plugin);
    ((void (*)(void))dlsym(plugin, "plugin_run"))();
}

static void plain(void)
{
    run_plugin(dlopen(program_argument(), RTLD_NOW));
}

static void deep_now(void)
{
    run_plugin(dlopen(program_argument(), RTLD_NOW | RTLD_DEEPBIND));
}

static void deep_lazy(void)
{
    run_plugin(dlopen(program_argument(), RTLD_LAZY | RTLD_DEEPBIND));
}

static void deep_in_base_namespace(void)
{
    run_plugin(dlmopen(LM_ID_BASE, program_argument(), RTLD_NOW | RTLD_DEEPBIND));
}

static void new_namespace(void)
{
    run_plugin(dlmopen(LM_ID_NEWLM, program_argument(), RTLD_NOW));
}

// The file is opened beside libcuda.so.1. Each of the two is used once to launch and once to sync.
static void use_both(void *file)
{
    REQUIRE(file);
    word *counter = gpu_managed(256);
    *counter = 0;
    gpu_add(NULL, counter, SLOW_US);
    REQUIRE(!((__typeof__(&cuCtxSynchronize))dlsym(file, "cuCtxSynchronize"))());
    say("counter %u", *counter);
    driver.cuLaunchKernel = (__typeof__(&cuLaunchKernel))dlsym(file, "cuLaunchKernel");
    gpu_touch_early(counter);
}

static void file_last(void)
{
    gpu_start();
    use_both(dlopen(program_argument(), RTLD_NOW));
}

// It has the same soname, so it then answers to libcuda.so.1, and the loader has to be opened by its path.
static void file_first(void)
{
    REQUIRE(dlopen(program_argument(), RTLD_NOW));
    gpu_start();
    use_both(dlopen("libcuda.so", RTLD_NOW));
}

static void other_driver(void)
{
    gpu_start();
    void *other = dlopen(program_argument(), RTLD_NOW);
    REQUIRE(other);
    say("the other driver, not initialized: %d", ((__typeof__(&cuCtxSynchronize))dlsym(other, "cuCtxSynchronize"))());
    say("error: %s", dlerror() ? "left" : "none");
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(plain),         CASE(deep_now),  CASE(deep_lazy),  CASE(deep_in_base_namespace),
        CASE(new_namespace), CASE(file_last), CASE(file_first), CASE(other_driver)};
    return program_run(cases, COUNT(cases), argc, argv);
}
