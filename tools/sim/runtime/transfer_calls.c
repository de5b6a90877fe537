// Copies and fills, through the driver calls that NVIDIA's runtime was seen to use. Compiled twice: see CALLS.
#include "tools/sim/runtime/image.h"
#include "tools/sim/runtime/translate.h"

struct form {
    bool async;
    cudaStream_t stream;
};

// Calls the driver in the form that the program used.
#define IN_FORM(name, async_name, ...) \
    runtime_note(                      \
        (cudaError_t)(form.async ? CALLS.to_##async_name(__VA_ARGS__, form.stream) : CALLS.to_##name(__VA_ARGS__)))

#define PLANE(end, from)                                                                                       \
    .end##XInBytes = (from).end##XInBytes, .end##Y = (from).end##Y, .end##MemoryType = (from).end##MemoryType, \
    .end##Host = (from).end##Host, .end##Device = (from).end##Device, .end##Array = (from).end##Array,         \
    .end##Pitch = (from).end##Pitch

static struct copy_end in_memory(const void *start, size_t pitch)
{
    return (struct copy_end){.start = start, .pitch = pitch};
}

static struct copy_end in_array(cudaArray_const_t array, size_t x, size_t y)
{
    return (struct copy_end){array, .at = {x, y, 0}};
}

static cudaError_t copy_2d(struct form form, struct copy_end to, struct copy_end from, size_t width, size_t height,
                           enum cudaMemcpyKind kind)
{
    TRY(runtime_enter());
    CUDA_MEMCPY3D copy;
    TRY(translate_copy(&copy, to, from, (struct cudaExtent){width, height, 1}, kind));
    if (to.array || from.array)
        return IN_FORM(cuMemcpy3D, cuMemcpy3DAsync, &copy);
    CUDA_MEMCPY2D plane = {PLANE(src, copy), PLANE(dst, copy), .WidthInBytes = width, .Height = height};
    return IN_FORM(cuMemcpy2DUnaligned, cuMemcpy2DAsync, &plane);
}

static cudaError_t copy(struct form form, void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
    TRY(runtime_enter());
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return IN_FORM(cuMemcpyHtoD, cuMemcpyHtoDAsync, (CUdeviceptr)to, from, size);
    case cudaMemcpyDeviceToHost:
        return IN_FORM(cuMemcpyDtoH, cuMemcpyDtoHAsync, to, (CUdeviceptr)from, size);
    case cudaMemcpyDeviceToDevice:
        return IN_FORM(cuMemcpyDtoD, cuMemcpyDtoDAsync, (CUdeviceptr)to, (CUdeviceptr)from, size);
    case cudaMemcpyDefault:
        return IN_FORM(cuMemcpy, cuMemcpyAsync, (CUdeviceptr)to, (CUdeviceptr)from, size);
    default:
        return copy_2d(form, in_memory(to, size), in_memory(from, size), size, 1, kind);
    }
}

// A run of bytes that may start within a row of the array and wrap: a part of a row, whole rows, then another part.
static cudaError_t copy_run(struct form form, struct copy_end array, const char *memory, size_t size, bool to_array,
                            enum cudaMemcpyKind kind)
{
    TRY(runtime_enter());
    size_t element_size, row;
    TRY(translate_array(array.array, &element_size, &row));
    row *= element_size;
    REQUIRE(array.at.x < row);
    while (size) {
        size_t width = row - array.at.x < size ? row - array.at.x : size;
        size_t height = width == row ? size / row : 1;
        struct copy_end linear = in_memory(memory, width);
        TRY(copy_2d(form, to_array ? array : linear, to_array ? linear : array, width, height, kind));
        memory += width * height;
        size -= width * height;
        array.at = (struct cudaPos){0, array.at.y + height, 0};
    }
    return cudaSuccess;
}

static cudaError_t copy_symbol(struct form form, const void *symbol, size_t offset, const void *other, size_t size,
                               bool to_symbol, enum cudaMemcpyKind kind)
{
    char *variable;
    size_t room;
    TRY(image_variable(symbol, &variable, &room));
    REQUIRE(offset <= room && size <= room - offset);
    return to_symbol ? copy(form, variable + offset, other, size, kind)
                     : copy(form, (void *)other, variable + offset, size, kind);
}

static cudaError_t copy_3d(struct form form, const struct cudaMemcpy3DParms *request)
{
    TRY(runtime_enter());
    CUDA_MEMCPY3D copy;
    TRY(translate_copy_3d(&copy, request));
    return IN_FORM(cuMemcpy3D, cuMemcpy3DAsync, &copy);
}

static cudaError_t copy_3d_peer(struct form form, const struct cudaMemcpy3DPeerParms *request)
{
    TRY(runtime_enter());
    REQUIRE(request);
    union {
        CUDA_MEMCPY3D plain;
        CUDA_MEMCPY3D_PEER peer; // the same, with contexts in the reserved members
    } copy;
    TRY(translate_copy_3d(&copy.plain, &(struct cudaMemcpy3DParms){request->srcArray, request->srcPos, request->srcPtr,
                                                                   request->dstArray, request->dstPos, request->dstPtr,
                                                                   request->extent, cudaMemcpyDeviceToDevice}));
    TRY(runtime_context(request->srcDevice, &copy.peer.srcContext));
    TRY(runtime_context(request->dstDevice, &copy.peer.dstContext));
    return IN_FORM(cuMemcpy3DPeer, cuMemcpy3DPeerAsync, &copy.peer);
}

static cudaError_t fill(struct form form, void *to, int value, size_t size)
{
    TRY(runtime_enter());
    return IN_FORM(cuMemsetD8, cuMemsetD8Async, (CUdeviceptr)to, (unsigned char)value, size);
}

static cudaError_t fill_3d(struct form form, struct cudaPitchedPtr to, int value, struct cudaExtent extent)
{
    TRY(runtime_enter());
    for (size_t z = 0; z < extent.depth; z++)
        TRY(IN_FORM(cuMemsetD2D8, cuMemsetD2D8Async, (CUdeviceptr)to.ptr + z * to.pitch * to.ysize, to.pitch,
                    (unsigned char)value, extent.width, extent.height));
    return cudaSuccess;
}

#define UNPACK(...) __VA_ARGS__

// Defines a call and its Async form.
#define BOTH_FORMS(name, async_name, parameters, how, ...)         \
    cudaError_t name parameters                                    \
    {                                                              \
        return how((struct form){false, NULL}, __VA_ARGS__);       \
    }                                                              \
    cudaError_t async_name(UNPACK parameters, cudaStream_t stream) \
    {                                                              \
        return how((struct form){true, stream}, __VA_ARGS__);      \
    }

#define KIND enum cudaMemcpyKind kind

// clang-format off
BOTH_FORMS(cudaMemcpy, cudaMemcpyAsync, (void *to, const void *from, size_t size, KIND),
           copy, to, from, size, kind)
BOTH_FORMS(cudaMemcpy2D, cudaMemcpy2DAsync,
           (void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height, KIND),
           copy_2d, in_memory(to, to_pitch), in_memory(from, from_pitch), width, height, kind)
BOTH_FORMS(cudaMemcpy2DToArray, cudaMemcpy2DToArrayAsync,
           (cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch, size_t width, size_t height, KIND),
           copy_2d, in_array(to, x, y), in_memory(from, pitch), width, height, kind)
BOTH_FORMS(cudaMemcpy2DFromArray, cudaMemcpy2DFromArrayAsync,
           (void *to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width, size_t height, KIND),
           copy_2d, in_memory(to, pitch), in_array(from, x, y), width, height, kind)
BOTH_FORMS(cudaMemcpyToArray, cudaMemcpyToArrayAsync,
           (cudaArray_t to, size_t x, size_t y, const void *from, size_t size, KIND),
           copy_run, in_array(to, x, y), from, size, true, kind)
BOTH_FORMS(cudaMemcpyFromArray, cudaMemcpyFromArrayAsync,
           (void *to, cudaArray_const_t from, size_t x, size_t y, size_t size, KIND),
           copy_run, in_array(from, x, y), to, size, false, kind)
BOTH_FORMS(cudaMemcpyToSymbol, cudaMemcpyToSymbolAsync,
           (const void *symbol, const void *from, size_t size, size_t offset, KIND),
           copy_symbol, symbol, offset, from, size, true, kind)
BOTH_FORMS(cudaMemcpyFromSymbol, cudaMemcpyFromSymbolAsync,
           (void *to, const void *symbol, size_t size, size_t offset, KIND),
           copy_symbol, symbol, offset, to, size, false, kind)
BOTH_FORMS(cudaMemcpy3D, cudaMemcpy3DAsync, (const struct cudaMemcpy3DParms *request), copy_3d, request)
BOTH_FORMS(cudaMemcpy3DPeer, cudaMemcpy3DPeerAsync, (const struct cudaMemcpy3DPeerParms *request),
           copy_3d_peer, request)
BOTH_FORMS(cudaMemset, cudaMemsetAsync, (void *to, int value, size_t size), fill, to, value, size)
BOTH_FORMS(cudaMemset2D, cudaMemset2DAsync, (void *to, size_t pitch, int value, size_t width, size_t height),
           fill_3d, (struct cudaPitchedPtr){to, pitch, width, height}, value, (struct cudaExtent){width, height, 1})
BOTH_FORMS(cudaMemset3D, cudaMemset3DAsync, (struct cudaPitchedPtr to, int value, struct cudaExtent extent),
           fill_3d, to, value, extent)

cudaError_t cudaMemcpy2DArrayToArray(cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from, size_t from_x,
                                     size_t from_y, size_t width, size_t height, KIND)
// clang-format on
{
    return copy_2d((struct form){0}, in_array(to, to_x, to_y), in_array(from, from_x, from_y), width, height, kind);
}

// The header gives these two no per-thread form.
#ifndef CUDA_API_PER_THREAD_DEFAULT_STREAM
static cudaError_t copy_peer(struct form form, void *to, int to_device, const void *from, int from_device, size_t size)
{
    CUcontext to_context, from_context;
    TRY(runtime_enter());
    TRY(runtime_context(to_device, &to_context));
    TRY(runtime_context(from_device, &from_context));
    return IN_FORM(cuMemcpyPeer, cuMemcpyPeerAsync, (CUdeviceptr)to, to_context, (CUdeviceptr)from, from_context, size);
}

BOTH_FORMS(cudaMemcpyPeer, cudaMemcpyPeerAsync,
           (void *to, int to_device, const void *from, int from_device, size_t size), copy_peer, to, to_device, from,
           from_device, size)
#endif
