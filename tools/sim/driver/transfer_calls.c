// The entry points for copies and fills. Compiled twice: see stream_or_default.
#include <stdlib.h>

#include "tools/sim/driver/array.h"
#include "tools/sim/driver/later.h"
#include "tools/sim/driver/pause.h"
#include "tools/sim/driver/stream.h"
#include "tools/sim/driver/transfer.h"

// The ends of a linear copy, as initializers of a CUDA_MEMCPY3D.
#define HOST(end, pointer) .end##MemoryType = CU_MEMORYTYPE_HOST, .end##Host = (pointer)
#define DEVICE(end, pointer) .end##MemoryType = CU_MEMORYTYPE_DEVICE, .end##Device = (pointer)
#define UNIFIED(end, pointer) .end##MemoryType = CU_MEMORYTYPE_UNIFIED, .end##Device = (pointer)
#define ARRAY(end, array, offset) \
    .end##MemoryType = CU_MEMORYTYPE_ARRAY, .end##Array = (array), .end##XInBytes = (offset)
#define LINEAR(size, ...) (&(CUDA_MEMCPY3D){__VA_ARGS__, .WidthInBytes = (size), .Height = 1, .Depth = 1})

// And an end taken from a 2D or peer request.
#define PLANE(end, from)                                                                                          \
    .end##XInBytes = (from)->end##XInBytes, .end##Y = (from)->end##Y, .end##MemoryType = (from)->end##MemoryType, \
    .end##Host = (from)->end##Host, .end##Device = (from)->end##Device, .end##Array = (from)->end##Array,         \
    .end##Pitch = (from)->end##Pitch
#define VOLUME(end, from) PLANE(end, from), .end##Z = (from)->end##Z, .end##Height = (from)->end##Height

static CUresult copy(const CUDA_MEMCPY3D *request, CUstream handle, bool async)
{
    PAUSE_AROUND(COPY);
    ENTER_STREAM(stream, handle);
    REQUIRE(request);
    return transfer_copy(stream, request, async);
}

static CUresult copy_2d(const CUDA_MEMCPY2D *plane, CUstream stream, bool async)
{
    REQUIRE(plane);
    CUDA_MEMCPY3D request = {PLANE(src, plane), PLANE(dst, plane), .WidthInBytes = plane->WidthInBytes,
                             .Height = plane->Height, .Depth = 1};
    return copy(&request, stream, async);
}

static CUresult copy_peer(const CUDA_MEMCPY3D_PEER *peer, CUstream stream, bool async)
{
    REQUIRE(peer);
    CUDA_MEMCPY3D request = {VOLUME(src, peer), VOLUME(dst, peer), .WidthInBytes = peer->WidthInBytes,
                             .Height = peer->Height, .Depth = peer->Depth};
    return copy(&request, stream, async);
}

static CUresult fill(CUDA_MEMSET_NODE_PARAMS request, CUstream handle, bool async)
{
    PAUSE_AROUND(COPY);
    ENTER_STREAM(stream, handle);
    return transfer_fill(stream, &request, async);
}

#define UNPACK(...) __VA_ARGS__

// Defines a call and its Async form, which differ only in the last two arguments of `how`.
#define BOTH_FORMS(name, async_name, parameters, how, request) \
    CUresult name parameters                                   \
    {                                                          \
        return how(request, NULL, false);                      \
    }                                                          \
    CUresult async_name(UNPACK parameters, CUstream stream)    \
    {                                                          \
        return how(request, stream, true);                     \
    }

#define FILLS(bits, type)                                                                                 \
    BOTH_FORMS(cuMemsetD##bits, cuMemsetD##bits##Async, (CUdeviceptr to, type value, size_t count), fill, \
               ((CUDA_MEMSET_NODE_PARAMS){to, 0, value, sizeof value, count, 1}))                         \
    BOTH_FORMS(cuMemsetD2D##bits, cuMemsetD2D##bits##Async,                                               \
               (CUdeviceptr to, size_t pitch, type value, size_t width, size_t height), fill,             \
               ((CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof value, width, height}))

#define UNUSED __attribute__((unused))

// clang-format off
FILLS(8, unsigned char)
FILLS(16, unsigned short)
FILLS(32, unsigned)

BOTH_FORMS(cuMemcpy, cuMemcpyAsync, (CUdeviceptr to, CUdeviceptr from, size_t size),
           copy, LINEAR(size, UNIFIED(dst, to), UNIFIED(src, from)))
BOTH_FORMS(cuMemcpyHtoD, cuMemcpyHtoDAsync, (CUdeviceptr to, const void *from, size_t size),
           copy, LINEAR(size, DEVICE(dst, to), HOST(src, from)))
BOTH_FORMS(cuMemcpyDtoH, cuMemcpyDtoHAsync, (void *to, CUdeviceptr from, size_t size),
           copy, LINEAR(size, HOST(dst, to), DEVICE(src, from)))
BOTH_FORMS(cuMemcpyDtoD, cuMemcpyDtoDAsync, (CUdeviceptr to, CUdeviceptr from, size_t size),
           copy, LINEAR(size, DEVICE(dst, to), DEVICE(src, from)))
BOTH_FORMS(cuMemcpyHtoA, cuMemcpyHtoAAsync, (CUarray to, size_t offset, const void *from, size_t size),
           copy, LINEAR(size, ARRAY(dst, to, offset), HOST(src, from)))
BOTH_FORMS(cuMemcpyAtoH, cuMemcpyAtoHAsync, (void *to, CUarray from, size_t offset, size_t size),
           copy, LINEAR(size, HOST(dst, to), ARRAY(src, from, offset)))
BOTH_FORMS(cuMemcpyPeer, cuMemcpyPeerAsync,
           (CUdeviceptr to, UNUSED CUcontext to_context, CUdeviceptr from, UNUSED CUcontext from_context, size_t size),
           copy, LINEAR(size, DEVICE(dst, to), DEVICE(src, from)))
BOTH_FORMS(cuMemcpy2D, cuMemcpy2DAsync, (const CUDA_MEMCPY2D *request), copy_2d, request)
BOTH_FORMS(cuMemcpy3D, cuMemcpy3DAsync, (const CUDA_MEMCPY3D *request), copy, request)
BOTH_FORMS(cuMemcpy3DPeer, cuMemcpy3DPeerAsync, (const CUDA_MEMCPY3D_PEER *request), copy_peer, request)

CUresult cuMemcpy2DUnaligned(const CUDA_MEMCPY2D *request)
// clang-format on
{
    return copy_2d(request, NULL, false);
}

CUresult cuMemcpyDtoA(CUarray to, size_t offset, CUdeviceptr from, size_t size)
{
    return copy(LINEAR(size, ARRAY(dst, to, offset), DEVICE(src, from)), NULL, false);
}

CUresult cuMemcpyAtoD(CUdeviceptr to, CUarray from, size_t offset, size_t size)
{
    return copy(LINEAR(size, DEVICE(dst, to), ARRAY(src, from, offset)), NULL, false);
}

CUresult cuMemcpyAtoA(CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t size)
{
    return copy(LINEAR(size, ARRAY(dst, to, to_offset), ARRAY(src, from, from_offset)), NULL, false);
}

struct ordered_copy {
    CUDA_MEMCPY3D request;
    CUmemcpySrcAccessOrder order;
};

// They are refused whole. A source that may be read only during the call holds the call up, which is not a sync.
static CUresult copy_ordered(struct stream *stream, const struct ordered_copy *copies, size_t count)
{
    bool waits = false;
    for (size_t i = 0; i < count; i++)
        TRY(transfer_check_copy(stream, &copies[i].request));
    for (size_t i = 0; i < count; i++) {
        TRY(transfer_copy_ordered(stream, &copies[i].request, copies[i].order));
        waits |= copies[i].order == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL;
    }
    if (waits && !stream->capture)
        stream_wait(stream, false);
    return CUDA_SUCCESS;
}

// The legacy stream takes no batch. Frees the copies.
static CUresult copy_batch(struct stream *stream, struct ordered_copy *copies, size_t count)
{
    CUresult result =
        stream == stream->context->legacy ? CUDA_ERROR_INVALID_VALUE : copy_ordered(stream, copies, count);
    free(copies);
    return result;
}

CUresult cuMemcpyBatchAsync(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                            CUmemcpyAttributes *attributes, size_t *attribute_starts, size_t attribute_count,
                            CUstream handle)
{
    ENTER_STREAM(stream, handle);
    REQUIRE(to && from && sizes && count && attributes && attribute_starts && attribute_count);
    REQUIRE(attribute_count <= count && attribute_starts[0] == 0);
    struct ordered_copy *copies = base_allocate(count * sizeof *copies);
    for (size_t i = 0, attribute = 0; i < count; i++) {
        attribute += attribute + 1 < attribute_count && attribute_starts[attribute + 1] == i;
        copies[i].request = *LINEAR(sizes[i], UNIFIED(dst, to[i]), UNIFIED(src, from[i]));
        copies[i].order = attributes[attribute].srcAccessOrder;
    }
    return copy_batch(stream, copies, count);
}

LATER(cuMemcpyWithAttributesAsync,
      (CUdeviceptr to, CUdeviceptr from, size_t size, CUmemcpyAttributes *attributes, CUstream handle))
{
    ENTER_STREAM(stream, handle);
    REQUIRE(attributes);
    struct ordered_copy one = {*LINEAR(size, UNIFIED(dst, to), UNIFIED(src, from)), attributes->srcAccessOrder};
    return copy_ordered(stream, &one, 1);
}

// No logical endpoint can be made here, so only pointers are valid operands.
LATER(cuFabricCpyBatchAsync, (size_t count, struct later_fabric_copy *batch, unsigned long long flags, CUstream handle))
{
    ENTER_STREAM(stream, handle);
    REQUIRE(count && batch && !flags);
    for (size_t i = 0; i < count; i++)
        REQUIRE(batch[i].from.type == LATER_FABRIC_POINTER && batch[i].to.type == LATER_FABRIC_POINTER &&
                !batch[i].flags);
    struct ordered_copy *copies = base_allocate(count * sizeof *copies);
    for (size_t i = 0; i < count; i++)
        copies[i].request =
            *LINEAR(batch[i].size, UNIFIED(dst, batch[i].to.pointer), UNIFIED(src, batch[i].from.pointer));
    return copy_batch(stream, copies, count);
}

static size_t element_size(const CUmemcpy3DOperand *operand)
{
    const struct array *array = NULL;
    if (operand->type == CU_MEMCPY_OPERAND_TYPE_ARRAY)
        array = handle_find(&array_kind, operand->op.array.array);
    return array ? array->element_size : 1;
}

#define SET_BATCH_END(request, end, batched, element)                                   \
    do {                                                                                \
        const CUmemcpy3DOperand *operand = &(batched)->end;                             \
        if (operand->type == CU_MEMCPY_OPERAND_TYPE_ARRAY) {                            \
            (request)->end##MemoryType = CU_MEMORYTYPE_ARRAY;                           \
            (request)->end##Array = operand->op.array.array;                            \
            (request)->end##XInBytes = operand->op.array.offset.x * (element);          \
            (request)->end##Y = operand->op.array.offset.y;                             \
            (request)->end##Z = operand->op.array.offset.z;                             \
        } else {                                                                        \
            size_t row = operand->op.ptr.rowLength, rows = operand->op.ptr.layerHeight; \
            (request)->end##MemoryType = CU_MEMORYTYPE_UNIFIED;                         \
            (request)->end##Device = operand->op.ptr.ptr;                               \
            (request)->end##Pitch = (row ? row : (batched)->extent.width) * (element);  \
            (request)->end##Height = rows ? rows : (batched)->extent.height;            \
        }                                                                               \
    } while (0)

static CUDA_MEMCPY3D request_of(const CUDA_MEMCPY3D_BATCH_OP *batched)
{
    size_t element = element_size(batched->src.type == CU_MEMCPY_OPERAND_TYPE_ARRAY ? &batched->src : &batched->dst);
    CUDA_MEMCPY3D request = {.WidthInBytes = batched->extent.width * element,
                             .Height = batched->extent.height,
                             .Depth = batched->extent.depth};
    SET_BATCH_END(&request, src, batched, element);
    SET_BATCH_END(&request, dst, batched, element);
    return request;
}

CUresult cuMemcpy3DBatchAsync(size_t count, CUDA_MEMCPY3D_BATCH_OP *batch, unsigned long long flags, CUstream handle)
{
    ENTER_STREAM(stream, handle);
    REQUIRE(count && batch && !flags);
    struct ordered_copy *copies = base_allocate(count * sizeof *copies);
    for (size_t i = 0; i < count; i++)
        copies[i] = (struct ordered_copy){request_of(&batch[i]), batch[i].srcAccessOrder};
    return copy_batch(stream, copies, count);
}

LATER(cuMemcpy3DWithAttributesAsync, (CUDA_MEMCPY3D_BATCH_OP * operation, unsigned long long flags, CUstream handle))
{
    ENTER_STREAM(stream, handle);
    REQUIRE(operation && !flags);
    return copy_ordered(stream, &(struct ordered_copy){request_of(operation), operation->srcAccessOrder}, 1);
}

#undef cuMemcpyBatchAsync
#undef cuMemcpy3DBatchAsync

// Before 13.0 a batch also said which copy failed, where SIZE_MAX blames none in particular.
UNDECLARED(__CUDA_API_PTSZ(cuMemcpyBatchAsync),
           (CUdeviceptr * to, CUdeviceptr *from, size_t *sizes, size_t count, CUmemcpyAttributes *attributes,
            size_t *attribute_starts, size_t attribute_count, size_t *culprit, CUstream stream))
{
    if (culprit)
        *culprit = SIZE_MAX;
    return __CUDA_API_PTSZ(cuMemcpyBatchAsync_v2)(to, from, sizes, count, attributes, attribute_starts, attribute_count,
                                                  stream);
}

UNDECLARED(__CUDA_API_PTSZ(cuMemcpy3DBatchAsync),
           (size_t count, CUDA_MEMCPY3D_BATCH_OP *batch, size_t *culprit, unsigned long long flags, CUstream stream))
{
    if (culprit)
        *culprit = SIZE_MAX;
    return __CUDA_API_PTSZ(cuMemcpy3DBatchAsync_v2)(count, batch, flags, stream);
}
