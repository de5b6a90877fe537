// The entry points that tune a kernel and give its occupancy. Thrust and CUB choose their algorithms by the answers.
#include "tools/sim/runtime/image.h"

#define ENTER_KERNEL(function, kernel) \
    CUfunction function;               \
    TRY(image_context_function(kernel, &(function)))

cudaError_t cudaFuncSetAttribute(const void *kernel, enum cudaFuncAttribute attribute, int value)
{
    ENTER_KERNEL(function, kernel);
    return DRIVER(cuFuncSetAttribute, function, (CUfunction_attribute)attribute, value);
}

cudaError_t cudaFuncSetCacheConfig(const void *kernel, enum cudaFuncCache preference)
{
    ENTER_KERNEL(function, kernel);
    return DRIVER(cuFuncSetCacheConfig, function, (CUfunc_cache)preference);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *kernel, int threads,
                                                                   size_t shared, unsigned flags)
{
    ENTER_KERNEL(function, kernel);
    return DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, blocks, function, threads, shared, flags);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel, int threads, size_t shared)
{
    return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, threads, shared,
                                                                  cudaOccupancyDefault);
}
