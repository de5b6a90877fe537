// Capture and graphs.
#include <pthread.h>

#include "tests/sim/scenario.h"

static void multiply(void *data)
{
    OPEN(data);
    *(int *)data *= 10;
}

SCENARIO(capture_and_launch)
{
    int *data = managed(4, CU_MEM_ATTACH_GLOBAL);
    CUstream origin = stream_with(0), joined = stream_with(0);
    CUevent event = new_event();
    CUstreamCaptureStatus status;
    OK(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemsetD32Async(at(data), 4, 1, origin));
    OK(cuEventRecord(event, origin));
    OK(cuStreamWaitEvent(joined, event, 0));
    OK(cuStreamIsCapturing(joined, &status));
    EQUAL(status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
    EQUAL(cuStreamIsCapturing(NULL, &status), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    OK(cuLaunchHostFunc(joined, multiply, data));
    OK(cuEventRecord(event, joined));
    OK(cuStreamWaitEvent(origin, event, 0));
    increment(origin, data);
    CUgraph graph;
    OK(cuStreamEndCapture(origin, &graph));
    EQUAL(*data, 0);

    CUgraphNode nodes[4];
    CUgraphNodeType type;
    CUDA_MEMSET_NODE_PARAMS fill;
    size_t count = 4;
    OK(cuGraphGetNodes(graph, nodes, &count));
    OK(cuGraphNodeGetType(nodes[1], &type));
    OK(cuGraphMemsetNodeGetParams(nodes[0], &fill));
    CHECK(count == 3 && type == CU_GRAPH_NODE_TYPE_HOST && fill.dst == at(data));

    CUgraphExec executable;
    OK(cuGraphInstantiate(&executable, graph, 0));
    fill.value = 7;
    OK(cuGraphExecMemsetNodeSetParams(executable, nodes[0], &fill, context));
    OK(cuGraphDestroy(graph));
    OK(cuGraphLaunch(executable, origin));
    OK(cuGraphLaunch(executable, joined));
    OK(cuStreamSynchronize(joined));
    EQUAL(*data, 71);
}

SCENARIO(built_graphs)
{
    int *data = managed(8, CU_MEM_ATTACH_GLOBAL);
    CUevent event = new_event();
    CUgraph graph, child;
    CUgraphNode copy, fill, nested, record;
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphCreate(&child, 0));
    CUDA_MEMCPY3D request = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                             .srcDevice = at(data),
                             .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                             .dstDevice = at(data + 1),
                             .WidthInBytes = 4,
                             .Height = 1,
                             .Depth = 1};
    OK(cuGraphAddMemcpyNode(&copy, graph, NULL, 0, &request, context));
    OK(cuGraphAddMemsetNode(&fill, child, NULL, 0, &(CUDA_MEMSET_NODE_PARAMS){at(data), 0, 9, 4, 1, 1}, context));
    OK(cuGraphAddChildGraphNode(&nested, graph, NULL, 0, child));
    OK(cuGraphAddDependencies(graph, &nested, &copy, NULL, 1));
    OK(cuGraphAddEventRecordNode(&record, graph, &copy, 1, event));
    CUgraphExec executable;
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, NULL));
    CLOSED(data);
    OK(cuEventSynchronize(event));
    EQUAL(data[1], 9);

    EQUAL(cuGraphExecUpdate(executable, child, &(CUgraphExecUpdateResultInfo){0}),
          CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    OK(cuGraphAddDependencies(graph, &record, &nested, NULL, 1));
    EQUAL(cuGraphInstantiate(&executable, graph, 0), CUDA_ERROR_INVALID_VALUE);
}

#define DURING_CAPTURE(mode, call, result, end_result)                   \
    do {                                                                 \
        CUgraph graph;                                                   \
        OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_##mode)); \
        increment(stream, NULL);                                         \
        OK(cuEventRecord(event, stream));                                \
        EQUAL(call, result);                                             \
        EQUAL(cuStreamEndCapture(stream, &graph), end_result);           \
    } while (0)

static void *query(void *stream)
{
    return (void *)cuStreamQuery(stream);
}

static CUresult query_from_another_thread(CUstream stream)
{
    pthread_t thread;
    void *result;
    CHECK(!pthread_create(&thread, NULL, query, stream));
    CHECK(!pthread_join(thread, &result));
    return (CUresult)(size_t)result;
}

static CUresult fork_into(CUstream stream, CUevent event)
{
    OK(cuStreamWaitEvent(stream, event, 0));
    increment(stream, NULL);
    return CUDA_SUCCESS;
}

SCENARIO(spoiled_captures)
{
    CUstream stream = stream_with(0), other = stream_with(CU_STREAM_NON_BLOCKING);
    CUevent event = new_event();
    const CUresult barred = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, spoiled = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    DURING_CAPTURE(RELAXED, cuStreamQuery(stream), barred, spoiled);
    DURING_CAPTURE(RELAXED, cuCtxSynchronize(), barred, spoiled);
    DURING_CAPTURE(RELAXED, cuEventQuery(event), CUDA_ERROR_CAPTURED_EVENT, spoiled);
    DURING_CAPTURE(RELAXED, cuStreamQuery(NULL), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, spoiled);
    DURING_CAPTURE(RELAXED, cuStreamQuery(other), CUDA_SUCCESS, CUDA_SUCCESS);
    DURING_CAPTURE(THREAD_LOCAL, cuStreamQuery(other), barred, spoiled);
    DURING_CAPTURE(THREAD_LOCAL, query_from_another_thread(other), CUDA_SUCCESS, CUDA_SUCCESS);
    DURING_CAPTURE(GLOBAL, query_from_another_thread(other), barred, spoiled);
    DURING_CAPTURE(GLOBAL, fork_into(other, event), CUDA_SUCCESS, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    OK(cuThreadExchangeStreamCaptureMode(&(CUstreamCaptureMode){CU_STREAM_CAPTURE_MODE_RELAXED}));
    DURING_CAPTURE(GLOBAL, cuStreamQuery(other), CUDA_SUCCESS, CUDA_SUCCESS);
}

static int add_ten(const struct umguard_sim_launch *launch)
{
    **(int **)launch->arguments[0] += 10;
    return 0;
}

SCENARIO(kernel_nodes_give_and_take_parameters)
{
    int *first = managed(4, CU_MEM_ATTACH_GLOBAL), *second = managed(4, CU_MEM_ATTACH_GLOBAL);
    CUfunction function = kernel("add_ten", add_ten, sizeof first);
    CUstream stream = stream_with(0);
    CUgraph graph;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(launch(function, stream, &first));
    OK(cuStreamEndCapture(stream, &graph));
    CUgraphNode node;
    OK(cuGraphGetNodes(graph, &node, &(size_t){1}));

    CUDA_KERNEL_NODE_PARAMS now;
    OK(cuGraphKernelNodeGetParams(node, &now));
    CHECK(now.func == function && *(int **)now.kernelParams[0] == first);
    CUresult (*old_get)(CUgraphNode, CUDA_KERNEL_NODE_PARAMS_v1 *) = control("cuGraphKernelNodeGetParams");
    CUresult (*old_set)(CUgraphExec, CUgraphNode, const CUDA_KERNEL_NODE_PARAMS_v1 *) =
        control("cuGraphExecKernelNodeSetParams");
    CUDA_KERNEL_NODE_PARAMS_v1 old;
    OK(old_get(node, &old));
    CHECK(old.func == function && *(int **)old.kernelParams[0] == first);

    CUgraphExec executable;
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    old.kernelParams = (void *[]){&second};
    OK(old_set(executable, node, &old));
    OK(cuGraphLaunch(executable, stream));
    OK(cuStreamSynchronize(stream));
    CHECK(*first == 0 && *second == 10);
}

static CUgraphNode capture_kernel(CUstream stream)
{
    CUresult (*get)(CUstream, CUstreamCaptureStatus *, cuuint64_t *, CUgraph *, const CUgraphNode **, size_t *) =
        control("cuStreamGetCaptureInfo_v2");
    const CUgraphNode *dependencies;
    size_t count;
    increment(stream, NULL);
    OK(get(stream, &(CUstreamCaptureStatus){0}, NULL, NULL, &dependencies, &count));
    EQUAL(count, 1);
    return *dependencies;
}

SCENARIO(a_capture_shows_its_nodes_and_edges)
{
    CUstream origin = stream_with(0), joined = stream_with(0);
    CUevent event = new_event();
    CUgraph graph;
    OK(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CUgraphNode root = capture_kernel(origin);
    OK(cuEventRecord(event, origin));
    OK(cuStreamWaitEvent(joined, event, 0));
    CUgraphNode left = capture_kernel(origin), right = capture_kernel(joined);
    OK(cuEventRecord(event, joined));
    OK(cuStreamWaitEvent(origin, event, 0));
    OK(cuStreamEndCapture(origin, &graph));

    CUgraphNode from[3] = {root, root, root}, to[3] = {0};
    size_t count;
    OK(cuGraphGetEdges(graph, NULL, NULL, NULL, &count));
    EQUAL(count, 2);
    count = 1;
    OK(cuGraphGetEdges(graph, from, to, &(CUgraphEdgeData){0}, &count));
    CHECK(count == 1 && to[0] == left && !to[1]);
    CUresult (*first_version)(CUgraph, CUgraphNode *, CUgraphNode *, size_t *) = control("cuGraphGetEdges");
    count = 3;
    OK(first_version(graph, from, to, &count));
    CHECK(count == 2 && from[0] == root && to[0] == left && from[1] == root && to[1] == right && !from[2]);
}
