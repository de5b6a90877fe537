// The entry points that allocate, free and describe memory and arrays.
#include "tools/sim/runtime/translate.h"

// Unlike the driver, the runtime grants a request for nothing.
#define ENTER_ALLOCATION(address, size) \
    TRY(runtime_enter());               \
    REQUIRE(address);                   \
    if (!(size))                        \
    return *(address) = NULL, cudaSuccess

cudaError_t cudaMalloc(void **address, size_t size)
{
    ENTER_ALLOCATION(address, size);
    return DRIVER(cuMemAlloc, (CUdeviceptr *)address, size);
}

cudaError_t cudaMallocPitch(void **address, size_t *pitch, size_t width, size_t height)
{
    ENTER_ALLOCATION(address, width && height);
    return DRIVER(cuMemAllocPitch, (CUdeviceptr *)address, pitch, width, height, sizeof(int));
}

cudaError_t cudaMalloc3D(struct cudaPitchedPtr *memory, struct cudaExtent extent)
{
    REQUIRE(memory);
    *memory = (struct cudaPitchedPtr){NULL, 0, extent.width, extent.height};
    return cudaMallocPitch(&memory->ptr, &memory->pitch, extent.width, extent.height * extent.depth);
}

cudaError_t cudaHostAlloc(void **address, size_t size, unsigned flags)
{
    ENTER_ALLOCATION(address, size);
    return DRIVER(cuMemHostAlloc, address, size, flags);
}

struct cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, enum cudaChannelFormatKind kind)
{
    return (struct cudaChannelFormatDesc){x, y, z, w, kind};
}

cudaError_t cudaMalloc3DArray(cudaArray_t *array, const struct cudaChannelFormatDesc *format, struct cudaExtent extent,
                              unsigned flags)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = {extent.width, extent.height, extent.depth, .Flags = flags};
    TRY(translate_format(format, &shape.Format, &shape.NumChannels));
    FORWARD(cuArray3DCreate, (CUarray *)array, &shape);
}

cudaError_t cudaFreeArray(cudaArray_t array)
{
    TRY(runtime_enter());
    return array ? DRIVER(cuArrayDestroy, (CUarray)array) : cudaSuccess;
}

cudaError_t cudaMallocArray(cudaArray_t *array, const struct cudaChannelFormatDesc *format, size_t width, size_t height,
                            unsigned flags)
{
    return cudaMalloc3DArray(array, format, (struct cudaExtent){width, height, 0}, flags);
}

cudaError_t cudaMallocManaged(void **address, size_t size, unsigned flags)
{
    FORWARD(cuMemAllocManaged, (CUdeviceptr *)address, size, flags);
}

cudaError_t cudaFree(void *address)
{
    FORWARD(cuMemFree, (CUdeviceptr)address);
}

cudaError_t cudaMallocHost(void **address, size_t size)
{
    return cudaHostAlloc(address, size, cudaHostAllocDefault);
}

cudaError_t cudaFreeHost(void *address)
{
    FORWARD(cuMemFreeHost, address);
}

cudaError_t cudaHostRegister(void *address, size_t size, unsigned flags)
{
    FORWARD(cuMemHostRegister, address, size, flags);
}

cudaError_t cudaHostUnregister(void *address)
{
    FORWARD(cuMemHostUnregister, address);
}

cudaError_t cudaHostGetDevicePointer(void **address, void *host, unsigned flags)
{
    FORWARD(cuMemHostGetDevicePointer, (CUdeviceptr *)address, host, flags);
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total)
{
    FORWARD(cuMemGetInfo, available, total);
}

cudaError_t cudaMemRangeGetAttribute(void *data, size_t data_size, enum cudaMemRangeAttribute attribute,
                                     const void *address, size_t size)
{
    FORWARD(cuMemRangeGetAttribute, data, data_size, (CUmem_range_attribute)attribute, (CUdeviceptr)address, size);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const struct cudaMemPoolProps *properties)
{
    FORWARD(cuMemPoolCreate, pool, (const CUmemPoolProps *)properties);
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool)
{
    FORWARD(cuMemPoolDestroy, pool);
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const struct cudaMemAccessDesc *grants, size_t count)
{
    FORWARD(cuMemPoolSetAccess, pool, (const CUmemAccessDesc *)grants, count);
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t kept)
{
    FORWARD(cuMemPoolTrimTo, pool, kept);
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value)
{
    FORWARD(cuMemPoolSetAttribute, pool, (CUmemPool_attribute)attribute, value);
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value)
{
    FORWARD(cuMemPoolGetAttribute, pool, (CUmemPool_attribute)attribute, value);
}

cudaError_t cudaMemGetDefaultMemPool(cudaMemPool_t *pool, struct cudaMemLocation *location,
                                     enum cudaMemAllocationType type)
{
    FORWARD(cuMemGetDefaultMemPool, pool, (CUmemLocation *)location, (CUmemAllocationType)type);
}

cudaError_t cudaMemGetMemPool(cudaMemPool_t *pool, struct cudaMemLocation *location, enum cudaMemAllocationType type)
{
    FORWARD(cuMemGetMemPool, pool, (CUmemLocation *)location, (CUmemAllocationType)type);
}

cudaError_t cudaMemSetMemPool(struct cudaMemLocation *location, enum cudaMemAllocationType type, cudaMemPool_t pool)
{
    FORWARD(cuMemSetMemPool, (CUmemLocation *)location, (CUmemAllocationType)type, pool);
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device)
{
    FORWARD(cuDeviceGetDefaultMemPool, pool, device);
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t *pool, int device)
{
    FORWARD(cuDeviceGetMemPool, pool, device);
}

cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t pool)
{
    FORWARD(cuDeviceSetMemPool, device, pool);
}
