// The entry points that take a stream, other than copies and fills. Compiled twice: see CALLS.
#include "tools/sim/runtime/translate.h"

#define SHAPE const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared, cudaStream_t stream
#define TRANSLATE(launch)           \
    CUDA_KERNEL_NODE_PARAMS launch; \
    TRY(translate_launch(           \
        &(launch), &(struct cudaKernelNodeParams){(void *)kernel, grid, block, (unsigned)shared, arguments, NULL}))
#define DIMENSIONS grid.x, grid.y, grid.z, block.x, block.y, block.z, (unsigned)shared

cudaError_t cudaLaunchKernel(SHAPE)
{
    TRANSLATE(launch);
    return DRIVER(cuLaunchKernel, launch.func, DIMENSIONS, stream, arguments, NULL);
}

UNDECLARED(cudaError_t, __CUDART_API_PTSZ(__cudaLaunchKernel), (SHAPE))
{
    return cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}

cudaError_t cudaLaunchCooperativeKernel(SHAPE)
{
    TRANSLATE(launch);
    return DRIVER(cuLaunchCooperativeKernel, launch.func, DIMENSIONS, stream, arguments);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *kernel, void **arguments)
{
    REQUIRE(config);
    dim3 grid = config->gridDim, block = config->blockDim;
    size_t shared = config->dynamicSmemBytes;
    TRANSLATE(launch);
    CUlaunchConfig translated = {DIMENSIONS, config->stream, (CUlaunchAttribute *)config->attrs, config->numAttrs};
    return DRIVER(cuLaunchKernelEx, &translated, launch.func, arguments, NULL);
}

cudaError_t cudaMemPrefetchBatchAsync(void **addresses, size_t *sizes, size_t count, struct cudaMemLocation *locations,
                                      size_t *location_starts, size_t location_count, unsigned long long flags,
                                      cudaStream_t stream)
{
    FORWARD(cuMemPrefetchBatchAsync, (CUdeviceptr *)addresses, sizes, count, (CUmemLocation *)locations,
            location_starts, location_count, flags, stream);
}

cudaError_t cudaMemDiscardAndPrefetchBatchAsync(void **addresses, size_t *sizes, size_t count,
                                                struct cudaMemLocation *locations, size_t *location_starts,
                                                size_t location_count, unsigned long long flags, cudaStream_t stream)
{
    FORWARD(cuMemDiscardAndPrefetchBatchAsync, (CUdeviceptr *)addresses, sizes, count, (CUmemLocation *)locations,
            location_starts, location_count, flags, stream);
}

cudaError_t cudaMemDiscardBatchAsync(void **addresses, size_t *sizes, size_t count, unsigned long long flags,
                                     cudaStream_t stream)
{
    FORWARD(cuMemDiscardBatchAsync, (CUdeviceptr *)addresses, sizes, count, flags, stream);
}

cudaError_t cudaMallocAsync(void **address, size_t size, cudaStream_t stream)
{
    FORWARD(cuMemAllocAsync, (CUdeviceptr *)address, size, stream);
}

cudaError_t cudaMallocFromPoolAsync(void **address, size_t size, cudaMemPool_t pool, cudaStream_t stream)
{
    FORWARD(cuMemAllocFromPoolAsync, (CUdeviceptr *)address, size, pool, stream);
}

cudaError_t cudaFreeAsync(void *address, cudaStream_t stream)
{
    FORWARD(cuMemFreeAsync, (CUdeviceptr)address, stream);
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data)
{
    FORWARD(cuLaunchHostFunc, stream, function, data);
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void *data, unsigned flags)
{
    FORWARD(cuStreamAddCallback, stream, (CUstreamCallback)(void (*)(void))function, data, flags);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    FORWARD(cuStreamSynchronize, stream);
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    FORWARD(cuStreamQuery, stream);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    FORWARD(cuStreamWaitEvent, stream, event, flags);
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void *address, size_t length, unsigned flags)
{
    FORWARD(cuStreamAttachMemAsync, stream, (CUdeviceptr)address, length, flags);
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned *flags)
{
    FORWARD(cuStreamGetFlags, stream, flags);
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority)
{
    FORWARD(cuStreamGetPriority, stream, priority);
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long *id)
{
    FORWARD(cuStreamGetId, stream, id);
}

cudaError_t cudaStreamGetDevice(cudaStream_t stream, int *device)
{
    FORWARD(cuStreamGetDevice, stream, device);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    FORWARD(cuEventRecord, event, stream);
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags)
{
    FORWARD(cuEventRecordWithFlags, event, stream, flags);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    FORWARD(cuStreamBeginCapture, stream, (CUstreamCaptureMode)mode);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph)
{
    FORWARD(cuStreamEndCapture, stream, graph);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status)
{
    FORWARD(cuStreamIsCapturing, stream, (CUstreamCaptureStatus *)status);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream)
{
    FORWARD(cuGraphLaunch, executable, stream);
}

cudaError_t cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t stream)
{
    FORWARD(cuGraphUpload, executable, stream);
}
