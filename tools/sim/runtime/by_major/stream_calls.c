// The entry points that take a stream, and whose parameters depend on the major version. Compiled twice: see CALLS.
#include "tools/sim/runtime/by_major/major.h"

#define CAPTURE cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id
#define DRIVER_CAPTURE stream, (CUstreamCaptureStatus *)status, (cuuint64_t *)id

#if MAJOR >= 12
EXPORT_AS("cudaMemPrefetchAsync" BEFORE_13("_v2") PTSZ, prefetch_to_location,
          (const void *address, size_t size, struct cudaMemLocation to, unsigned flags, cudaStream_t stream))
{
    TRY(runtime_enter());
    if (!CALLS.to_cuMemPrefetchAsync)
        return DRIVER(old_prefetch, (CUdeviceptr)address, size, translate_location_to_device(to), stream);
    return DRIVER(cuMemPrefetchAsync, (CUdeviceptr)address, size, translate_location(to), flags, stream);
}

EXPORT_AS("cudaStreamGetCaptureInfo" BEFORE_13("_v3") PTSZ, third_capture_info,
          (CAPTURE, cudaGraph_t *graph, const cudaGraphNode_t **frontier, const cudaGraphEdgeData **edges,
           size_t *count))
{
    FORWARD(cuStreamGetCaptureInfo, DRIVER_CAPTURE, graph, frontier, (const CUgraphEdgeData **)edges, count);
}
#endif

#if MAJOR <= 12
EXPORT_AS("cudaMemPrefetchAsync" PTSZ, prefetch_to_device,
          (const void *address, size_t size, int to, cudaStream_t stream))
{
    FORWARD(old_prefetch, (CUdeviceptr)address, size, to, stream);
}

EXPORT_AS("cudaStreamGetCaptureInfo" PTSZ, first_capture_info, (CAPTURE))
{
    FORWARD(first_capture_info, DRIVER_CAPTURE);
}
#endif

#if MAJOR == 11 || MAJOR == 12
EXPORT_AS("cudaStreamGetCaptureInfo_v2" PTSZ, second_capture_info,
          (CAPTURE, cudaGraph_t *graph, const cudaGraphNode_t **frontier, size_t *count))
{
    FORWARD(second_capture_info, DRIVER_CAPTURE, graph, frontier, count);
}
#endif

#if MAJOR >= 13
cudaError_t cudaMemcpyBatchAsync(void *const *to, const void *const *from, const size_t *sizes, size_t count,
                                 struct cudaMemcpyAttributes *attributes, size_t *attribute_starts,
                                 size_t attribute_count, cudaStream_t stream)
{
    FORWARD(cuMemcpyBatchAsync, (CUdeviceptr *)to, (CUdeviceptr *)from, (size_t *)sizes, count,
            (CUmemcpyAttributes *)attributes, attribute_starts, attribute_count, stream);
}

cudaError_t cudaMemcpy3DBatchAsync(size_t count, struct cudaMemcpy3DBatchOp *batch, unsigned long long flags,
                                   cudaStream_t stream)
{
    FORWARD(cuMemcpy3DBatchAsync, count, (CUDA_MEMCPY3D_BATCH_OP *)batch, flags, stream);
}
#elif MAJOR == 12
EXPORT_AS("cudaMemcpyBatchAsync" PTSZ, copy_batch,
          (void **to, void **from, size_t *sizes, size_t count, struct cudaMemcpyAttributes *attributes,
           size_t *attribute_starts, size_t attribute_count, size_t *culprit, cudaStream_t stream))
{
    FORWARD(old_batch, (CUdeviceptr *)to, (CUdeviceptr *)from, sizes, count, (CUmemcpyAttributes *)attributes,
            attribute_starts, attribute_count, culprit, stream);
}

EXPORT_AS("cudaMemcpy3DBatchAsync" PTSZ, copy_3d_batch,
          (size_t count, struct cudaMemcpy3DBatchOp *batch, size_t *culprit, unsigned long long flags,
           cudaStream_t stream))
{
    FORWARD(old_3d_batch, count, (CUDA_MEMCPY3D_BATCH_OP *)batch, culprit, flags, stream);
}
#endif
