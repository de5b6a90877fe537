#include "tests/syncs/gpu.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#include "tools/sim/sim.h"

CUfunction gpu_mix, gpu_mix_through, gpu_linger;

static const char image[] = ".version 7.0\n"
                            ".target sm_50\n"
                            ".address_size 64\n"
                            ".visible .entry mix(.param .u64 to_parameter, .param .u64 from_parameter) {\n"
                            "  .reg .u64 to, from, old, added;\n"
                            "  ld.param.u64 to, [to_parameter];\n"
                            "  ld.param.u64 from, [from_parameter];\n"
                            "  ld.u64 old, [to];\n"
                            "  ld.u64 added, [from];\n"
                            "  mad.lo.u64 old, old, 31, added;\n"
                            "  add.u64 old, old, 1;\n"
                            "  st.u64 [to], old;\n"
                            "  ret;\n"
                            "}\n";

void gpu_check(CUresult result, const char *call)
{
    if (result != CUDA_SUCCESS) {
        dprintf(STDERR_FILENO, "%s returned %d\n", call, (int)result);
        _exit(2);
    }
}

static int mix_on_cpu(const struct umguard_sim_launch *launch)
{
    uint64_t *to = *(uint64_t **)launch->arguments[0];
    if (!to)
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    *to = mixed(*to, **(uint64_t **)launch->arguments[1]);
    return 0;
}

static int mix_through_on_cpu(const struct umguard_sim_launch *launch)
{
    uint64_t *to = launch->reach(**(void ***)launch->arguments[0]);
    const uint64_t *from = launch->reach(**(void ***)launch->arguments[1]);
    *to = mixed(*to, *from);
    return 0;
}

static int linger_on_cpu(const struct umguard_sim_launch *launch)
{
    return usleep(1000 * *(uintptr_t *)launch->arguments[0]);
}

void gpu_start(void)
{
    CUcontext context;
    MUST(cuInit(0));
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    MUST(cuCtxSetCurrent(context));
    if (gpu_mix)
        return;
    CUmodule module;
    MUST(cuModuleLoadData(&module, image));
    umguard_sim_register_kernel_fn *add = dlsym(RTLD_DEFAULT, "umguard_sim_register_kernel");
    if (add) {
        static const size_t sizes[] = {sizeof(void *), sizeof(void *)};
        add("mix", mix_on_cpu, sizes, 2, NULL);
        add("mix_through", mix_through_on_cpu, sizes, 2, NULL);
        add("linger", linger_on_cpu, sizes, 2, NULL);
        MUST(cuModuleGetFunction(&gpu_linger, module, "linger"));
        MUST(cuModuleGetFunction(&gpu_mix_through, module, "mix_through"));
    }
    MUST(cuModuleGetFunction(&gpu_mix, module, "mix"));
}

uint64_t *gpu_managed(size_t size, CUmemAttach_flags flags)
{
    CUdeviceptr address;
    MUST(cuMemAllocManaged(&address, size, flags));
    return (uint64_t *)address;
}

uint64_t *gpu_pinned(size_t size)
{
    void *memory;
    MUST(cuMemHostAlloc(&memory, size, CU_MEMHOSTALLOC_DEVICEMAP));
    return memory;
}

uint64_t *gpu_device(size_t size)
{
    CUdeviceptr address;
    MUST(cuMemAlloc(&address, size));
    return (uint64_t *)address;
}

CUstream gpu_stream(CUstream_flags flags)
{
    CUstream stream;
    MUST(cuStreamCreate(&stream, flags));
    return stream;
}

CUevent gpu_event(void)
{
    CUevent event;
    MUST(cuEventCreate(&event, CU_EVENT_DEFAULT));
    return event;
}
