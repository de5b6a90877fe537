#include "tools/sim/runtime/translate.h"

#include "tools/sim/runtime/image.h"

enum { MAX_BLOCK_THREADS = 1024 };

static const struct format {
    enum cudaChannelFormatKind kind;
    int bits;
    CUarray_format format;
} formats[] = {
    {cudaChannelFormatKindUnsigned, 8, CU_AD_FORMAT_UNSIGNED_INT8},
    {cudaChannelFormatKindUnsigned, 16, CU_AD_FORMAT_UNSIGNED_INT16},
    {cudaChannelFormatKindUnsigned, 32, CU_AD_FORMAT_UNSIGNED_INT32},
    {cudaChannelFormatKindSigned, 8, CU_AD_FORMAT_SIGNED_INT8},
    {cudaChannelFormatKindSigned, 16, CU_AD_FORMAT_SIGNED_INT16},
    {cudaChannelFormatKindSigned, 32, CU_AD_FORMAT_SIGNED_INT32},
    {cudaChannelFormatKindFloat, 32, CU_AD_FORMAT_FLOAT},
    {.bits = 0},
};

cudaError_t translate_format(const struct cudaChannelFormatDesc *description, CUarray_format *format,
                             unsigned *channels)
{
    REQUIRE(description);
    *channels = 1U + (description->y != 0) + (description->z != 0) + (description->w != 0);
    const struct format *known = formats;
    while (known->bits && (known->kind != description->f || known->bits != description->x))
        known++;
    *format = known->format;
    return runtime_note(known->bits ? cudaSuccess : cudaErrorInvalidChannelDescriptor);
}

static const struct format *find_format(CUarray_format format)
{
    const struct format *known = formats;
    while (known->bits && known->format != format)
        known++;
    return known;
}

struct cudaChannelFormatDesc translate_format_back(CUarray_format format, unsigned channels)
{
    const struct format *known = find_format(format);
    int bits = known->bits;
    return (struct cudaChannelFormatDesc){bits, channels > 1 ? bits : 0, channels > 2 ? bits : 0,
                                          channels > 3 ? bits : 0, known->kind};
}

cudaError_t translate_array(cudaArray_const_t array, size_t *element_size, size_t *width)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = {0};
    TRY(DRIVER(cuArray3DGetDescriptor, &shape, (CUarray)array));
    *element_size = (size_t)find_format(shape.Format)->bits / 8 * shape.NumChannels;
    *width = shape.Width;
    return cudaSuccess;
}

static CUmemorytype memory_type(struct copy_end end, enum cudaMemcpyKind kind, enum cudaMemcpyKind mixed_with_host_here)
{
    if (end.array)
        return CU_MEMORYTYPE_ARRAY;
    if (kind == cudaMemcpyDefault)
        return CU_MEMORYTYPE_UNIFIED;
    return kind == cudaMemcpyHostToHost || kind == mixed_with_host_here ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

#define END(side, end, type)                                                                                          \
    .side##XInBytes = (end).at.x, .side##Y = (end).at.y, .side##Z = (end).at.z, .side##MemoryType = (type),           \
    .side##Host = (void *)(end).start, .side##Device = (CUdeviceptr)(end).start, .side##Array = (CUarray)(end).array, \
    .side##Pitch = (end).pitch, .side##Height = (end).rows

cudaError_t translate_copy(CUDA_MEMCPY3D *copy, struct copy_end to, struct copy_end from, struct cudaExtent bytes,
                           enum cudaMemcpyKind kind)
{
    *copy = (CUDA_MEMCPY3D){END(src, from, memory_type(from, kind, cudaMemcpyHostToDevice)),
                            END(dst, to, memory_type(to, kind, cudaMemcpyDeviceToHost)), .WidthInBytes = bytes.width,
                            .Height = bytes.height, .Depth = bytes.depth};
    return runtime_note(kind <= cudaMemcpyDefault ? cudaSuccess : cudaErrorInvalidMemcpyDirection);
}

static struct copy_end end_3d(cudaArray_t array, struct cudaPitchedPtr memory, struct cudaPos at, size_t element_size)
{
    at.x *= array ? element_size : 1;
    return (struct copy_end){array, memory.ptr, memory.pitch, memory.ysize, at};
}

cudaError_t translate_copy_3d(CUDA_MEMCPY3D *copy, const struct cudaMemcpy3DParms *request)
{
    REQUIRE(request && !request->srcArray != !request->srcPtr.ptr && !request->dstArray != !request->dstPtr.ptr);
    size_t element_size = 1, width;
    if (request->srcArray || request->dstArray)
        TRY(translate_array(request->srcArray ? request->srcArray : request->dstArray, &element_size, &width));
    struct cudaExtent bytes = request->extent;
    bytes.width *= element_size;
    return translate_copy(copy, end_3d(request->dstArray, request->dstPtr, request->dstPos, element_size),
                          end_3d(request->srcArray, request->srcPtr, request->srcPos, element_size), bytes,
                          request->kind);
}

cudaError_t translate_launch(CUDA_KERNEL_NODE_PARAMS *launch, const struct cudaKernelNodeParams *request)
{
    REQUIRE(request);
    dim3 grid = request->gridDim, block = request->blockDim;
    uint64_t threads = (uint64_t)block.x * block.y * block.z;
    TRY(grid.x && grid.y && grid.z && threads && threads <= MAX_BLOCK_THREADS ? cudaSuccess
                                                                              : cudaErrorInvalidConfiguration);
    *launch = (CUDA_KERNEL_NODE_PARAMS){NULL,
                                        grid.x,
                                        grid.y,
                                        grid.z,
                                        block.x,
                                        block.y,
                                        block.z,
                                        request->sharedMemBytes,
                                        request->kernelParams,
                                        request->extra,
                                        NULL,
                                        NULL};
    return image_function(request->func, &launch->func);
}
