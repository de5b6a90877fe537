#include "kernels.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// `hold` keeps its state in a cell's count, and spins while the mark is set.
enum { HOLD_QUEUED, HOLD_RUNNING, HOLD_ENDED };
enum { HOLD_SECONDS = 20 };

// `add` takes 10 ms, so that a touch that does not wait for it reads the old count.
static const char image[] = ".version 7.0\n"
                            ".target sm_50\n"
                            ".address_size 64\n"
                            ".visible .entry add(.param .u64 cell_parameter) {\n"
                            "  .reg .u64 cell, now, end;\n"
                            "  .reg .pred more;\n"
                            "  ld.param.u64 cell, [cell_parameter];\n"
                            "  mov.u64 end, %globaltimer;\n"
                            "  add.u64 end, end, 10000000;\n"
                            "spin:\n"
                            "  mov.u64 now, %globaltimer;\n"
                            "  setp.lt.u64 more, now, end;\n"
                            "  @more bra spin;\n"
                            "  setp.ne.u64 more, cell, 0;\n"
                            "  @more red.add.u32 [cell], 1;\n"
                            "  ret;\n"
                            "}\n"
                            ".visible .entry hold(.param .u64 cell_parameter) {\n"
                            "  .reg .u64 cell, now, end;\n"
                            "  .reg .u32 mark;\n"
                            "  .reg .pred more;\n"
                            "  ld.param.u64 cell, [cell_parameter];\n"
                            "  st.volatile.u32 [cell], 1;\n"
                            "  membar.sys;\n"
                            "  mov.u64 end, %globaltimer;\n"
                            "  add.u64 end, end, 20000000000;\n"
                            "spin:\n"
                            "  mov.u64 now, %globaltimer;\n"
                            "  ld.volatile.u32 mark, [cell+4];\n"
                            "  setp.lt.u64 more, now, end;\n"
                            "  setp.ne.and.u32 more, mark, 0, more;\n"
                            "  @more bra spin;\n"
                            "  st.volatile.u32 [cell], 2;\n"
                            "  ret;\n"
                            "}\n";

static int add_on_cpu(const struct umguard_sim_launch *launch)
{
    union cell *cell = *(union cell **)launch->arguments[0];
    if (cell)
        __atomic_fetch_add(&cell->count, 1, __ATOMIC_RELAXED);
    return 0;
}

static int hold_on_cpu(const struct umguard_sim_launch *launch)
{
    volatile union cell *cell = *(union cell **)launch->arguments[0];
    cell->count = HOLD_RUNNING;
    for (time_t end = time(NULL) + HOLD_SECONDS; cell->mark && time(NULL) < end;)
        usleep(1000);
    cell->count = HOLD_ENDED;
    return 0;
}

void *kernels_find_control(const char *name)
{
    return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
}

void kernels_load(struct context *context)
{
    umguard_sim_register_kernel_fn *register_kernel = kernels_find_control("umguard_sim_register_kernel");
    if (register_kernel) {
        register_kernel("add", add_on_cpu, (size_t[]){sizeof(void *)}, 1, NULL);
        register_kernel("hold", hold_on_cpu, (size_t[]){sizeof(void *)}, 1, NULL);
    }
    MUST(cuModuleLoadData(&context->module, image));
    MUST(cuModuleGetFunction(&context->add, context->module, "add"));
    MUST(cuModuleGetFunction(&context->hold, context->module, "hold"));
}

CUfunction kernels_simulate(const char *name, umguard_sim_body *body, size_t parameter_count)
{
    umguard_sim_register_kernel_fn *register_kernel = kernels_find_control("umguard_sim_register_kernel");
    if (!register_kernel)
        player_fail("the kernel '%s' needs the simulated driver", name);
    register_kernel(name, body, (size_t[]){sizeof(void *), sizeof(void *)}, parameter_count, NULL);
    CUfunction function;
    MUST(cuModuleGetFunction(&function, objects_context()->module, name));
    return function;
}

static CUdeviceptr cell_argument(const char *name)
{
    return name ? objects_memory(name)->address : 0;
}

// launch STREAM [MEMORY]: adds 1 to the count.
static CUresult launch(const struct step *step)
{
    CUdeviceptr cell = cell_argument(step->word[2]);
    return cuLaunchKernel(objects_context()->add, 1, 1, 1, 1, 1, 1, 0, objects_stream(step->word[1]), (void *[]){&cell},
                          NULL);
}

// launches COUNT STREAM MEMORY|- [STREAM MEMORY|-]: that many, with no other call between them. Two pairs take turns.
// "-" is a kernel that has no parameters and does nothing. For the simulated driver only.
static CUresult launch_many(const struct step *step)
{
    struct {
        CUfunction kernel;
        CUstream stream;
        CUdeviceptr cell;
    } turns[2];
    size_t turn_count = step->word[5] ? 2 : 1;
    for (size_t i = 0; i < turn_count; i++) {
        const char *const *pair = &step->word[2 + 2 * i];
        bool idle = strcmp(pair[1], "-") == 0;
        turns[i].kernel = idle ? kernels_simulate("idle", NULL, 0) : objects_context()->add;
        turns[i].stream = objects_stream(pair[0]);
        turns[i].cell = cell_argument(idle ? NULL : pair[1]);
    }
    for (size_t i = 0, count = strtoul(step->word[1], NULL, 10); i < count; i++) {
        // One variable serves every launch, as in a program's loop.
        CUdeviceptr cell = turns[i % turn_count].cell;
        MUST(cuLaunchKernel(turns[i % turn_count].kernel, 1, 1, 1, 1, 1, 1, 0, turns[i % turn_count].stream,
                            (void *[]){&cell}, NULL));
    }
    return CUDA_SUCCESS;
}

// launch-ex STREAM [MEMORY]
static CUresult launch_ex(const struct step *step)
{
    CUdeviceptr cell = cell_argument(step->word[2]);
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, .hStream = objects_stream(step->word[1])};
    return cuLaunchKernelEx(&config, objects_context()->add, (void *[]){&cell}, NULL);
}

// launch-cooperative STREAM [MEMORY]
static CUresult launch_cooperative(const struct step *step)
{
    CUdeviceptr cell = cell_argument(step->word[2]);
    return cuLaunchCooperativeKernel(objects_context()->add, 1, 1, 1, 1, 1, 1, 0, objects_stream(step->word[1]),
                                     (void *[]){&cell});
}

// launch-rejected STREAM: with an empty grid, which the driver must turn down.
static CUresult launch_rejected(const struct step *step)
{
    CUdeviceptr cell = 0;
    if (cuLaunchKernel(objects_context()->add, 0, 1, 1, 1, 1, 1, 0, objects_stream(step->word[1]), (void *[]){&cell},
                       NULL) == CUDA_SUCCESS)
        player_fail("the driver took an empty grid");
    return CUDA_SUCCESS;
}

static __typeof__(cuLaunchKernel) *found_launch;

// look-up NAME 13000|13010|dlsym: finds an entry point that has cuLaunchKernel's parameters.
static CUresult look_up(const struct step *step)
{
    static const int versions[] = {13000, 13010, 0};
    int version = versions[player_choose(step->word[2], "13000 13010 dlsym")];
    void *function = NULL;
    if (version)
        MUST(cuGetProcAddress(step->word[1], &function, version, CU_GET_PROC_ADDRESS_DEFAULT, NULL));
    else
        function = kernels_find_control(step->word[1]);
    found_launch = function;
    return function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

// launch-found STREAM [MEMORY]: through the entry point that was last looked up.
static CUresult launch_found(const struct step *step)
{
    CUdeviceptr cell = cell_argument(step->word[2]);
    return found_launch(objects_context()->add, 1, 1, 1, 1, 1, 1, 0, objects_stream(step->word[1]), (void *[]){&cell},
                        NULL);
}

static volatile union cell *hold_cell(void)
{
    return objects_pointer(objects_memory("pinned-hold")->address);
}

// hold STREAM: a kernel that runs until `release`, or for HOLD_SECONDS. A trace has one at most.
static CUresult hold(const struct step *step)
{
    volatile union cell *cell = hold_cell();
    return cuLaunchKernel(objects_context()->hold, 1, 1, 1, 1, 1, 1, 0, objects_stream(step->word[1]),
                          (void *[]){&cell}, NULL);
}

// holding: waits for that kernel to start, with no CUDA call, and fails if it has ended.
static CUresult holding(const struct step *step)
{
    (void)step;
    for (time_t end = time(NULL) + HOLD_SECONDS; hold_cell()->count == HOLD_QUEUED && time(NULL) < end;)
        usleep(1000);
    if (hold_cell()->count != HOLD_RUNNING)
        player_fail("the held kernel is not running");
    return CUDA_SUCCESS;
}

// release
static CUresult release(const struct step *step)
{
    (void)step;
    hold_cell()->mark = 0;
    return CUDA_SUCCESS;
}

const struct verb kernel_verbs[] = {
    {"launch", 1, launch},
    {"launches", 3, launch_many},
    {"launch-ex", 1, launch_ex},
    {"launch-cooperative", 1, launch_cooperative},
    {"launch-rejected", 1, launch_rejected},
    {"look-up", 2, look_up},
    {"launch-found", 1, launch_found},
    {"hold", 1, hold},
    {"holding", 0, holding},
    {"release", 0, release},
    {0},
};
