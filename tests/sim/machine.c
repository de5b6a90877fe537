// Devices, contexts, modules, and how entry points are found.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "tests/sim/scenario.h"

#undef cuGetProcAddress
CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags);

SCENARIO(describe)
{
    static const CUdevice_attribute attributes[] = {
        CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
        CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES};
    int count, value;
    OK(cuDeviceGetCount(&count));
    for (CUdevice device = 0; device < count; device++) {
        for (size_t i = 0; i < sizeof attributes / sizeof *attributes; i++) {
            OK(cuDeviceGetAttribute(&value, attributes[i], device));
            printf("%d", value);
        }
        printf(" ");
    }
    EQUAL(cuDeviceGetAttribute(&value, attributes[0], count), CUDA_ERROR_INVALID_DEVICE);
}

SCENARIO(list_symbols)
{
    static const char *const names[] = {"cuLaunchKernel_ptsz", "cuGetProcAddress",    "cuGetProcAddress_v2",
                                        "cuKernelGetName",     "cuCtxSynchronize_v2", "cuLaunchKernelNext"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        printf("%d", control(names[i]) != NULL);
}

static void expect_lookup(const char *name, int version, cuuint64_t flags, const char *symbol, int status)
{
    void *function;
    CUdriverProcAddressQueryResult found;
    OK(cuGetProcAddress_v2(name, &function, version, flags, &found));
    EQUAL(found, status);
    CHECK(symbol ? function && function == control(symbol) : !function);
    void *by_v1;
    OK(cuGetProcAddress(name, &by_v1, version, flags));
    EQUAL(by_v1, function);
}

SCENARIO(look_up)
{
    expect_lookup("cuCtxSynchronize", 12090, 0, "cuCtxSynchronize", 0);
    expect_lookup("cuCtxSynchronize", 13000, 2, "cuCtxSynchronize_v2", 0);
    expect_lookup("cuMemcpyHtoD", 3020, 1, "cuMemcpyHtoD_v2", 0);
    expect_lookup("cuMemcpyHtoD", 7000, 2, "cuMemcpyHtoD_v2_ptds", 0);
    expect_lookup("cuLaunchKernel", 13000, 0, "cuLaunchKernel", 0);
    expect_lookup("cuLaunchKernel", 13010, 2, "cuLaunchKernel_v2_ptsz", 0);
    expect_lookup("cuLaunchKernelEx", 11030, 0, NULL, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    expect_lookup("cuMemAddressFree", 10020, 0, "cuMemAddressFree", 0);
    expect_lookup("cuMemAddressFree", 10010, 0, NULL, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    expect_lookup("cuMemAlloc_v2", 13000, 0, NULL, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    expect_lookup("", 0, 0, NULL, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    void *function;
    EQUAL(cuGetProcAddress("cuInit", &function, 13020, 0), CUDA_ERROR_INVALID_VALUE);
}

SCENARIO(functions_and_kernels_differ)
{
    umguard_sim_register_kernel_fn *add = control("umguard_sim_register_kernel");
    add("mixed", NULL, (size_t[]){4, 8}, 2, NULL);
    CUlibrary library;
    CUkernel kernel;
    CUfunction function;
    OK(cuLibraryLoadData(&library, "", NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&kernel, library, "mixed"));
    OK(cuKernelGetFunction(&function, kernel));

    const char *name;
    size_t offset, size;
    OK(cuKernelGetName(&name, kernel));
    EQUAL(strcmp(name, "mixed"), 0);
    OK(cuFuncGetParamInfo(function, 1, &offset, &size));
    CHECK(offset == 8 && size == 8);
    EQUAL(cuKernelGetParamInfo(kernel, 2, &offset, &size), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuFuncGetName(&name, (CUfunction)kernel), CUDA_ERROR_INVALID_HANDLE);
    EQUAL(cuKernelGetParamInfo((CUkernel)function, 0, &offset, &size), CUDA_ERROR_INVALID_HANDLE);

    OK(cuLibraryGetKernel(&kernel, library, "never registered"));
    EQUAL(cuKernelGetParamInfo(kernel, 0, &offset, &size), CUDA_ERROR_NOT_SUPPORTED);
}

SCENARIO(reset_frees_the_context)
{
    int *data = managed(1 << 18, CU_MEM_ATTACH_GLOBAL);
    CUstream stream = stream_with(0);
    increment(stream, data);
    increment(CU_STREAM_PER_THREAD, data);
    OK(cuDevicePrimaryCtxReset(0));

    unsigned flags;
    int active;
    OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    CHECK(!active && touch(data + (1 << 15)));
    EQUAL(cuStreamQuery(stream), CUDA_ERROR_INVALID_HANDLE);
    EQUAL(cuCtxSynchronize(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    CUcontext again;
    OK(cuDevicePrimaryCtxRetain(&again, 0));
    EQUAL(again, context);
    OPEN(managed(4, CU_MEM_ATTACH_GLOBAL));
    OK(cuStreamSynchronize(CU_STREAM_PER_THREAD));
}

// Device 0 is full and device 1 limited.
SCENARIO(only_limited_devices_close_pages)
{
    int *data = managed(4, CU_MEM_ATTACH_GLOBAL);
    increment(NULL, NULL);
    OPEN(data);
    CUcontext second;
    OK(cuCtxCreate(&second, NULL, 0, 1));
    increment(NULL, NULL);
    OK(cuCtxSynchronize_v2(context));
    CLOSED(data);

    CUevent event = new_event();
    OK(cuCtxRecordEvent(second, event));
    OK(cuCtxWaitEvent(context, event));
    OK(cuCtxPopCurrent(NULL));
    CUstream stream = stream_with(CU_STREAM_NON_BLOCKING);
    increment(stream, NULL);
    OK(cuStreamSynchronize(stream));
    OPEN(data);
    OK(cuCtxDestroy(second));
}

SCENARIO(call_what_is_missing)
{
    EQUAL(cuIpcCloseMemHandle(0), CUDA_ERROR_NOT_SUPPORTED);
    EQUAL(cuIpcCloseMemHandle(0), CUDA_ERROR_NOT_SUPPORTED);
    __typeof__(cuMemAddressFree) *looked_up;
    OK(cuGetProcAddress("cuMemAddressFree", (void **)&looked_up, 12000, 0));
    EQUAL(looked_up(0, 0), CUDA_ERROR_NOT_SUPPORTED);
    uint64_t value;
    for (int i = 0; i < 2; i++)
        EQUAL(cuPointerGetAttribute(&value, CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID, at(pinned(4))),
              CUDA_ERROR_NOT_SUPPORTED);
    int (*in_runtime)(void *) = dlsym(dlopen("libcudart.so.13", RTLD_NOW), "cudaIpcCloseMemHandle");
    EQUAL(in_runtime(NULL), CUDA_ERROR_NOT_SUPPORTED);
}

// The driver is that of CUDA 11.4.
SCENARIO(call_what_is_too_new)
{
    CHECK(!control("cuCtxGetId"));
    unsigned long long id;
    for (int i = 0; i < 2; i++)
        EQUAL(cuCtxGetId(context, &id), CUDA_ERROR_NOT_SUPPORTED);
}

SCENARIO(the_profiler_needs_only_a_context)
{
    CUresult (*set_up)(const char *, const char *, int) = control("cuProfilerInitialize");
    CUresult (*start)(void) = control("cuProfilerStart"), (*stop)(void) = control("cuProfilerStop");
    OK(set_up("settings", "output", 0));
    OK(start());
    OK(stop());
    OK(cuCtxSetCurrent(NULL));
    EQUAL(start(), CUDA_ERROR_INVALID_CONTEXT);
}

SCENARIO(kernels_have_attributes)
{
    CUfunction function = kernel("tuned", NULL, 4);
    int value;
    OK(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 50000));
    OK(cuFuncGetAttribute(&value, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function));
    EQUAL(value, 50000);
    EQUAL(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NUM_REGS, 1), CUDA_ERROR_INVALID_VALUE);
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&value, function, 256, 0));
    EQUAL(value, 8);
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&value, function, 256, 30000));
    EQUAL(value, 2);
}
