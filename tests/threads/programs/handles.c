// Handles that the driver gives out again, for a kernel or a graph that has nothing to do with the old one. The
// schedule must be `lazy`: a kernel then runs only if something waits for it, so a touch that is not cured reads an old
// value.
#include <stdatomic.h>

#include "tests/support/programs/gpu.h"

// A thread that umguard makes wait gives no sign of that, so it gets this long to do something wrong instead.
enum { PATIENCE_MS = 300 };

static word *counter;
static CUfunction old_kernel;
static atomic_bool unloaded, launched;

static int add_to_last(const struct umguard_sim_launch *launch)
{
    word *last = *(word **)launch->arguments[(size_t)launch->user - 1];
    if (last)
        ++*last;
    return 0;
}

// The kernel has a module to itself. Its parameters are pointers, and it increments what the last one points to.
static CUfunction load_kernel(CUmodule *module, const char *name, size_t parameter_count)
{
    umguard_sim_register_kernel_fn *register_kernel = gpu_control("umguard_sim_register_kernel");
    register_kernel(name, add_to_last, (size_t[]){sizeof(void *), sizeof(void *)}, parameter_count,
                    (void *)parameter_count);
    CUfunction kernel;
    MUST(cuModuleLoadData(module, name));
    MUST(cuModuleGetFunction(&kernel, *module, name));
    return kernel;
}

static void launch(CUfunction kernel)
{
    MUST(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&(void *){NULL}, &counter}, NULL));
}

static void hold_unload(enum umguard_sim_point point)
{
    if (point != UMGUARD_SIM_UNLOAD_ENDS)
        return;
    unloaded = true;
    for (int waited = 0; waited < PATIENCE_MS && !launched; waited++)
        sleep_ms(1);
}

static void *load_and_launch(void *unused)
{
    gpu_join();
    while (!unloaded)
        sleep_ms(1);
    CUmodule module;
    CUfunction kernel = load_kernel(&module, "new_kernel", 2);
    REQUIRE(kernel == old_kernel);
    launch(kernel);
    launched = true;
    return unused;
}

static void kernel_during_unload(void)
{
    gpu_start();
    counter = gpu_managed(sizeof *counter);
    *counter = 0;
    CUmodule module;
    old_kernel = load_kernel(&module, "old_kernel", 1);
    launch(old_kernel);
    gpu_sync();
    ((umguard_sim_set_pause_fn *)gpu_control("umguard_sim_set_pause"))(hold_unload);
    pthread_t other = thread_start(load_and_launch, NULL);
    MUST(cuModuleUnload(module));
    thread_join(other);
    gpu_missing_sync();
    say("counter %u", *counter);
}

static CUgraphExec instantiate(CUgraph graph)
{
    CUgraphExec executable;
    MUST(cuGraphInstantiate(&executable, graph, 0));
    return executable;
}

// The old graphs have kernels, and the new ones only an empty node, so their launch locks nothing. There are many of
// both, so that some handles meet.
static void graph_after_reset(void)
{
    enum { OLD_GRAPHS = 16, NEW_GRAPHS = 64 };
    gpu_start();
    CUstream stream = gpu_stream();
    word *launches = gpu_pinned_word();
    CUgraph graph;
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    gpu_add(stream, launches, 0);
    gpu_add(stream, launches, 0);
    MUST(cuStreamEndCapture(stream, &graph));
    CUgraphExec old[OLD_GRAPHS];
    for (size_t i = 0; i < OLD_GRAPHS; i++)
        old[i] = instantiate(graph);
    MUST(cuDevicePrimaryCtxReset(0));

    gpu_start();
    counter = gpu_managed(sizeof *counter);
    MUST(cuGraphCreate(&graph, 0));
    MUST(cuGraphAddEmptyNode(&(CUgraphNode){NULL}, graph, NULL, 0));
    bool reused = false;
    for (unsigned round = 0; round < NEW_GRAPHS; round++) {
        CUgraphExec executable = instantiate(graph);
        for (size_t i = 0; i < OLD_GRAPHS; i++)
            reused |= executable == old[i];
        MUST(cuGraphLaunch(executable, NULL));
        *counter = round;
    }
    REQUIRE(reused);
    say("counter %u", *counter);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {CASE(kernel_during_unload), CASE(graph_after_reset)};
    return program_run(cases, COUNT(cases), argc, argv);
}
