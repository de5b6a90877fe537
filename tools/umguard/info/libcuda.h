// The calls that `info` makes to the CUDA driver, which is opened by name so that the command starts without one.
#pragma once

#include <stddef.h>

#include "shim/driver/abi.h"
#include "tools/sim/sim.h"

// All are in every driver that has managed memory and primary contexts, which is from CUDA 7.0 on.
#define LIBCUDA_CALLS(CALL)                                                                                            \
    CALL(cuInit, (unsigned flags))                                                                                     \
    CALL(cuDriverGetVersion, (int *version))                                                                           \
    CALL(cuGetErrorName, (cu_result result, const char **name))                                                        \
    CALL(cuDeviceGetCount, (int *count))                                                                               \
    CALL(cuDeviceGet, (cu_device * device, int ordinal))                                                               \
    CALL(cuDeviceGetName, (char *name, int size, cu_device device))                                                    \
    CALL(cuDeviceGetAttribute, (int *value, int attribute, cu_device device))                                          \
    CALL(cuDevicePrimaryCtxRetain, (cu_context * context, cu_device device))                                           \
    CALL(cuCtxSetCurrent, (cu_context context))                                                                        \
    CALL(cuCtxSynchronize, (void))                                                                                     \
    CALL(cuModuleLoadData, (cu_module * module, const void *image))                                                    \
    CALL(cuModuleGetFunction, (cu_function * function, cu_module module, const char *name))                            \
    CALL(cuMemAllocManaged, (cu_pointer * address, size_t size, unsigned flags))                                       \
    CALL(cuMemAlloc_v2, (cu_pointer * address, size_t size))                                                           \
    CALL(cuMemAllocHost_v2, (void **address, size_t size))                                                             \
    CALL(cuMemcpyHtoD_v2, (cu_pointer target, const void *source, size_t size))                                        \
    CALL(cuMemcpyDtoHAsync_v2, (void *target, cu_pointer source, size_t size, cu_stream stream))                       \
    CALL(cuMemFree_v2, (cu_pointer address))                                                                           \
    CALL(cuLaunchKernel,                                                                                               \
         (cu_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, \
          unsigned block_z, unsigned shared_bytes, cu_stream stream, void **arguments, void **extra))

struct libcuda {
#define LIBCUDA_FIELD(name, parameters) cu_result(*name) parameters;
    LIBCUDA_CALLS(LIBCUDA_FIELD)
#undef LIBCUDA_FIELD
    // NULL unless the driver is the simulated one.
    umguard_sim_register_kernel_fn *register_kernel;
};

// Returns NULL, or the loader's account of what is missing.
const char *libcuda_open(struct libcuda *cuda);

// "CALL failed with NAME (NUMBER)". The caller frees it.
char *libcuda_describe_failure(const struct libcuda *cuda, const char *call, cu_result result);
