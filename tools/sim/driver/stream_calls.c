// The entry points that take a stream, other than copies and fills. Compiled twice: see stream_or_default.
#include "tools/sim/driver/capture.h"
#include "tools/sim/driver/graphics.h"
#include "tools/sim/driver/hint.h"
#include "tools/sim/driver/later.h"
#include "tools/sim/driver/pause.h"
#include "tools/sim/driver/pool.h"
#include "tools/sim/driver/schedule.h"
#include "tools/sim/driver/stream.h"

#define SHAPE                                                                                                \
    unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z, \
        unsigned shared
#define SHAPE_VALUES grid_x, grid_y, grid_z, block_x, block_y, block_z, shared

static const struct task empty = {.kind = TASK_EMPTY};

CUresult cuLaunchKernel(CUfunction function, SHAPE, CUstream handle, void **arguments, void **extra)
{
    PAUSE_AROUND(LAUNCH);
    ENTER_STREAM(stream, handle);
    struct task task;
    TRY(task_from_launch(&task, &(CUDA_KERNEL_NODE_PARAMS){function, SHAPE_VALUES, arguments, extra, NULL, NULL}));
    patch_launch(&task, stream_retain(stream), NULL, NULL);
    CUresult result = stream_submit(stream, &task);
    stream_release(stream);
    return result;
}

CUresult cuLaunchCooperativeKernel(CUfunction function, SHAPE, CUstream stream, void **arguments)
{
    return cuLaunchKernel(function, SHAPE_VALUES, stream, arguments, NULL);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra)
{
    REQUIRE(config);
    return cuLaunchKernel(function, config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX,
                          config->blockDimY, config->blockDimZ, config->sharedMemBytes, config->hStream, arguments,
                          extra);
}

// These two stand for what a later driver will add.
UNDECLARED(__CUDA_API_PTSZ(cuLaunchKernel_v2),
           (CUfunction function, SHAPE, CUstream stream, void **arguments, void **extra))
{
    return cuLaunchKernel(function, SHAPE_VALUES, stream, arguments, extra);
}

UNDECLARED(__CUDA_API_PTSZ(cuLaunchKernelNext),
           (CUfunction function, SHAPE, CUstream stream, void **arguments, void **extra))
{
    return cuLaunchKernel(function, SHAPE_VALUES, stream, arguments, extra);
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void *data)
{
    ENTER_STREAM(stream, handle);
    REQUIRE(function);
    return stream_submit(stream, &(struct task){TASK_HOST_FUNCTION, .host = {function, data}});
}

// The mode only says how the driver's thread passes the time.
LATER(cuLaunchHostFunc_v2, (CUstream stream, CUhostFn function, void *data, unsigned mode))
{
    REQUIRE(mode <= LATER_SPIN_WAIT);
    return cuLaunchHostFunc(stream, function, data);
}

CUresult cuStreamAddCallback(CUstream handle, CUstreamCallback function, void *data, unsigned flags)
{
    ENTER_STREAM(stream, handle);
    REQUIRE(function && !flags);
    TRY(capture_refuse(stream));
    return stream_submit(stream, &(struct task){TASK_CALLBACK, .callback = {function, data, handle}});
}

static CUresult complete(CUstream handle, bool wait)
{
    INSPECT_STREAM(stream, handle);
    TRY(capture_refuse(stream));
    TRY(capture_check_stream(stream));
    TRY(capture_check_unsafe_call());
    struct points points = {0};
    points_add_stream(&points, stream);
    return stream_complete(stream->context, &points, wait);
}

CUresult cuStreamSynchronize(CUstream stream)
{
    PAUSE_AROUND(SYNC);
    return complete(stream, true);
}

CUresult cuStreamQuery(CUstream stream)
{
    PAUSE_AROUND(QUERY);
    return complete(stream, false);
}

CUresult cuEventRecordWithFlags(CUevent event_handle, CUstream handle, unsigned flags)
{
    ENTER_STREAM(stream, handle);
    FIND(event, event, event_handle);
    REQUIRE(flags <= CU_EVENT_RECORD_EXTERNAL);
    if (event->context != stream->context)
        return CUDA_ERROR_INVALID_HANDLE;
    if (flags && !stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (flags)
        capture_add(stream, &(struct task){TASK_RECORD, .event = event_handle}, NULL);
    else if (stream->capture)
        capture_record(event, stream);
    else
        event_record(event, stream);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    return cuEventRecordWithFlags(event, stream, CU_EVENT_RECORD_DEFAULT);
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event_handle, unsigned flags)
{
    ENTER_STREAM(stream, handle);
    FIND(event, event, event_handle);
    REQUIRE(flags <= CU_EVENT_WAIT_EXTERNAL);
    if (!flags)
        return capture_wait(event, stream);
    if (!stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    capture_add(stream, &(struct task){TASK_WAIT, .event = event_handle}, NULL);
    return CUDA_SUCCESS;
}

CUresult cuStreamAttachMemAsync(CUstream handle, CUdeviceptr address, size_t length, unsigned flag)
{
    ENTER_STREAM(stream, handle);
    TRY(capture_refuse(stream));
    REQUIRE(flag == CU_MEM_ATTACH_GLOBAL || flag == CU_MEM_ATTACH_HOST || flag == CU_MEM_ATTACH_SINGLE);
    REQUIRE(flag != CU_MEM_ATTACH_SINGLE || stream != stream->context->legacy);
    struct allocation *allocation = memory_find(address);
    if (allocation)
        REQUIRE(memory_is_managed(allocation) && address == (CUdeviceptr)allocation->start &&
                (!length || length == allocation->size));
    else
        REQUIRE(address && length && hint_reaches_pageable(stream->context->device));
    schedule_add(stream, &empty, NULL);
    if (allocation)
        access_attach(allocation, stream, flag);
    return CUDA_SUCCESS;
}

#define GET(out, value)             \
    INSPECT_STREAM(stream, handle); \
    REQUIRE(out);                   \
    *(out) = (value);               \
    return CUDA_SUCCESS

CUresult cuStreamGetFlags(CUstream handle, unsigned *flags)
{
    GET(flags, stream->flags);
}

CUresult cuStreamGetPriority(CUstream handle, int *priority)
{
    GET(priority, stream->priority);
}

CUresult cuStreamGetId(CUstream handle, unsigned long long *id)
{
    GET(id, stream->id);
}

CUresult cuStreamGetDevice(CUstream handle, CUdevice *device)
{
    GET(device, stream->context->device);
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext *context)
{
    GET(context, stream->context->handle);
}

CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext *context, CUgreenCtx *green)
{
    if (green)
        *green = NULL;
    return cuStreamGetCtx(stream, context);
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode)
{
    INSPECT_STREAM(stream, handle);
    return capture_begin(stream, mode);
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph)
{
    INSPECT_STREAM(stream, handle);
    return capture_end(stream, graph);
}

LATER(cuStreamBeginRecaptureToGraph,
      (CUstream handle, CUstreamCaptureMode mode, CUgraph graph_handle, void *callback, void *data))
{
    (void)data;
    INSPECT_STREAM(stream, handle);
    FIND(graph, graph, graph_handle);
    if (callback)
        return base_lacks("cuStreamBeginRecaptureToGraph with a callback");
    TRY(capture_begin(stream, mode));
    stream->capture->replaces = graph_handle;
    return CUDA_SUCCESS;
}

// There is no graphics API here, so what is recorded never runs.
LATER(cuStreamBeginCaptureToCig, (CUstream handle, void *parameters))
{
    INSPECT_STREAM(stream, handle);
    REQUIRE(parameters);
    return stream->context->for_graphics ? capture_begin(stream, CU_STREAM_CAPTURE_MODE_RELAXED)
                                         : CUDA_ERROR_INVALID_CONTEXT;
}

LATER(cuStreamEndCaptureToCig, (CUstream handle))
{
    INSPECT_STREAM(stream, handle);
    REQUIRE(stream->context->for_graphics && stream->capture);
    return capture_end(stream, NULL);
}

CUresult cuStreamGetCaptureInfo(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                                const CUgraphNode **frontier, const CUgraphEdgeData **edges, size_t *count)
{
    INSPECT_STREAM(stream, handle);
    TRY(capture_status(stream, status));
    if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return CUDA_SUCCESS;
    if (id)
        *id = stream->capture->id;
    if (graph)
        *graph = stream->capture->graph->handle;
    if (frontier)
        *frontier = stream->frontier.items;
    if (edges)
        *edges = NULL;
    if (count)
        *count = stream->frontier.count;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    return cuStreamGetCaptureInfo(stream, status, NULL, NULL, NULL, NULL, NULL);
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *executable, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *parameters)
{
    REQUIRE(parameters);
    CUresult result = cuGraphInstantiateWithFlags(executable, graph, parameters->flags);
    parameters->hErrNode_out = NULL;
    parameters->result_out = result ? CUDA_GRAPH_INSTANTIATE_ERROR : CUDA_GRAPH_INSTANTIATE_SUCCESS;
    return result;
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream handle)
{
    PAUSE_AROUND(LAUNCH);
    ENTER_STREAM(stream, handle);
    FIND(executable, executable, graph);
    return graph_launch(executable, stream);
}

CUresult cuGraphUpload(CUgraphExec graph, CUstream handle)
{
    ENTER_STREAM(stream, handle);
    FIND(executable, executable, graph);
    TRY(capture_refuse(stream));
    schedule_add(stream, &empty, &executable->last_launch);
    return CUDA_SUCCESS;
}

static CUresult set_mapped(unsigned count, const CUgraphicsResource *resources, CUstream handle, bool mapped)
{
    ENTER_STREAM(stream, handle);
    TRY(capture_refuse(stream));
    TRY(graphics_set_mapped(count, resources, mapped));
    schedule_add(stream, &empty, NULL);
    return CUDA_SUCCESS;
}

CUresult cuGraphicsMapResources(unsigned count, CUgraphicsResource *resources, CUstream stream)
{
    return set_mapped(count, resources, stream, true);
}

CUresult cuGraphicsUnmapResources(unsigned count, CUgraphicsResource *resources, CUstream stream)
{
    return set_mapped(count, resources, stream, false);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream handle)
{
    ENTER_STREAM(stream, handle);
    REQUIRE(pool);
    return pool_allocate(address, size, pool, stream);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream handle)
{
    ENTER_STREAM(stream, handle);
    return pool_allocate(address, size, NULL, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle)
{
    ENTER_STREAM(stream, handle);
    return pool_free(address, stream);
}

CUresult cuMemPrefetchAsync(CUdeviceptr address, size_t size, CUmemLocation to, unsigned flags, CUstream handle)
{
    ENTER_STREAM(stream, handle);
    REQUIRE(!flags);
    return hint_prefetch(address, size, to, stream);
}

CUresult cuMemPrefetchBatchAsync(CUdeviceptr *addresses, size_t *sizes, size_t count, CUmemLocation *locations,
                                 size_t *location_starts, size_t location_count, unsigned long long flags,
                                 CUstream handle)
{
    ENTER_STREAM(stream, handle);
    TRY(hint_check_batch(addresses, sizes, count, flags, stream));
    REQUIRE(locations && location_starts && location_count && location_count <= count && location_starts[0] == 0);
    for (size_t i = 0, location = 0; i < count; i++) {
        location += location + 1 < location_count && location_starts[location + 1] == i;
        TRY(hint_prefetch(addresses[i], sizes[i], locations[location], stream));
    }
    return CUDA_SUCCESS;
}

// Discarded memory may hold anything, so here it keeps what it held.
CUresult cuMemDiscardBatchAsync(CUdeviceptr *addresses, size_t *sizes, size_t count, unsigned long long flags,
                                CUstream handle)
{
    ENTER_STREAM(stream, handle);
    TRY(hint_check_batch(addresses, sizes, count, flags, stream));
    schedule_add(stream, &empty, NULL);
    return CUDA_SUCCESS;
}

CUresult cuMemDiscardAndPrefetchBatchAsync(CUdeviceptr *addresses, size_t *sizes, size_t count,
                                           CUmemLocation *locations, size_t *location_starts, size_t location_count,
                                           unsigned long long flags, CUstream stream)
{
    return cuMemPrefetchBatchAsync(addresses, sizes, count, locations, location_starts, location_count, flags, stream);
}

#undef cuMemPrefetchAsync
#undef cuStreamBeginCapture
#undef cuStreamGetCaptureInfo

UNDECLARED(__CUDA_API_PTSZ(cuMemPrefetchAsync), (CUdeviceptr address, size_t size, CUdevice to, CUstream stream))
{
    return __CUDA_API_PTSZ(cuMemPrefetchAsync_v2)(address, size, hint_location(to), 0, stream);
}

UNDECLARED(__CUDA_API_PTSZ(cuStreamBeginCapture), (CUstream stream))
{
    return __CUDA_API_PTSZ(cuStreamBeginCapture_v2)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

UNDECLARED(__CUDA_API_PTSZ(cuStreamGetCaptureInfo), (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id))
{
    return __CUDA_API_PTSZ(cuStreamGetCaptureInfo_v3)(stream, status, id, NULL, NULL, NULL, NULL);
}

UNDECLARED(__CUDA_API_PTSZ(cuStreamGetCaptureInfo_v2), (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                                        CUgraph *graph, const CUgraphNode **frontier, size_t *count))
{
    return __CUDA_API_PTSZ(cuStreamGetCaptureInfo_v3)(stream, status, id, graph, frontier, NULL, count);
}
