// The entry points for devices and the profiler, and for the lives of streams and events.
#include "tools/sim/runtime/runtime.h"

cudaError_t cudaRuntimeGetVersion(int *version)
{
    REQUIRE(version);
    *version = runtime_version;
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    runtime_start();
    return DRIVER(cuDriverGetVersion, version);
}

cudaError_t cudaGetDeviceCount(int *count)
{
    REQUIRE(count);
    *count = 0;
    TRY(runtime_start());
    return DRIVER(cuDeviceGetCount, count);
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device)
{
    TRY(runtime_start());
    return DRIVER(cuDeviceGetAttribute, value, (CUdevice_attribute)attribute, device);
}

cudaError_t cudaSetDeviceFlags(unsigned flags)
{
    int device;
    TRY(cudaGetDevice(&device));
    return DRIVER(cuDevicePrimaryCtxSetFlags, device, flags);
}

cudaError_t cudaDeviceSynchronize(void)
{
    CUcontext context = NULL;
    TRY(runtime_enter());
    TRY(DRIVER(cuCtxGetCurrent, &context));
    return CALLS.to_sync_context ? DRIVER(sync_context, context) : DRIVER(cuCtxSynchronize, );
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer)
{
    TRY(runtime_start());
    return DRIVER(cuDeviceCanAccessPeer, can, device, peer);
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags)
{
    CUcontext context;
    TRY(runtime_context(peer, &context));
    FORWARD(cuCtxEnablePeerAccess, context, flags);
}

cudaError_t cudaDeviceDisablePeerAccess(int peer)
{
    CUcontext context;
    TRY(runtime_context(peer, &context));
    FORWARD(cuCtxDisablePeerAccess, context);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
    FORWARD(cuCtxGetStreamPriorityRange, least, greatest);
}

UNDECLARED(cudaError_t, cudaProfilerStart, (void))
{
    FORWARD(start_profiler, );
}

UNDECLARED(cudaError_t, cudaProfilerStop, (void))
{
    FORWARD(stop_profiler, );
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority)
{
    FORWARD(cuStreamCreateWithPriority, stream, flags, priority);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags)
{
    FORWARD(cuStreamCreate, stream, flags);
}

cudaError_t cudaStreamCreate(cudaStream_t *stream)
{
    FORWARD(cuStreamCreate, stream, CU_STREAM_DEFAULT);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    FORWARD(cuStreamDestroy, stream);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    FORWARD(cuEventCreate, event, flags);
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    FORWARD(cuEventCreate, event, CU_EVENT_DEFAULT);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    FORWARD(cuEventDestroy, event);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    FORWARD(cuEventSynchronize, event);
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    FORWARD(cuEventQuery, event);
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
    FORWARD(cuEventElapsedTime, milliseconds, start, end);
}
