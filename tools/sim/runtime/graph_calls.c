// The entry points that build, inspect and instantiate graphs.
#include "tools/sim/runtime/translate.h"

#define PLACE cudaGraphNode_t *added, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count

static cudaError_t enter(CUcontext *context)
{
    TRY(runtime_enter());
    return DRIVER(cuCtxGetCurrent, context);
}

cudaError_t cudaGraphAddKernelNode(PLACE, const struct cudaKernelNodeParams *request)
{
    CUDA_KERNEL_NODE_PARAMS launch;
    TRY(translate_launch(&launch, request));
    if (!CALLS.to_cuGraphAddKernelNode)
        return DRIVER(old_add_kernel_node, added, graph, after, count, &launch);
    return DRIVER(cuGraphAddKernelNode, added, graph, after, count, &launch);
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const struct cudaKernelNodeParams *request)
{
    CUDA_KERNEL_NODE_PARAMS launch;
    TRY(translate_launch(&launch, request));
    if (!CALLS.to_cuGraphExecKernelNodeSetParams)
        return DRIVER(old_set_kernel_node, executable, node, &launch);
    return DRIVER(cuGraphExecKernelNodeSetParams, executable, node, &launch);
}

cudaError_t cudaGraphAddMemcpyNode(PLACE, const struct cudaMemcpy3DParms *request)
{
    CUcontext context = NULL;
    CUDA_MEMCPY3D copy;
    TRY(enter(&context));
    TRY(translate_copy_3d(&copy, request));
    return DRIVER(cuGraphAddMemcpyNode, added, graph, after, count, &copy, context);
}

cudaError_t cudaGraphAddMemcpyNode1D(PLACE, void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
    struct cudaMemcpy3DParms request = {
        .srcPtr = {(void *)from, size, size, 1}, .dstPtr = {to, size, size, 1}, .extent = {size, 1, 1}, .kind = kind};
    return cudaGraphAddMemcpyNode(added, graph, after, count, &request);
}

cudaError_t cudaGraphAddMemsetNode(PLACE, const struct cudaMemsetParams *request)
{
    CUcontext context = NULL;
    TRY(enter(&context));
    return DRIVER(cuGraphAddMemsetNode, added, graph, after, count, (const CUDA_MEMSET_NODE_PARAMS *)request, context);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags)
{
    TRY(runtime_enter());
    if (!CALLS.to_cuGraphInstantiateWithFlags)
        return DRIVER(old_instantiate, executable, graph, NULL, NULL, 0);
    return DRIVER(cuGraphInstantiateWithFlags, executable, graph, flags);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable)
{
    FORWARD(cuGraphExecDestroy, executable);
}

cudaError_t cudaGraphCreate(cudaGraph_t *graph, unsigned flags)
{
    FORWARD(cuGraphCreate, graph, flags);
}

cudaError_t cudaGraphClone(cudaGraph_t *clone, cudaGraph_t graph)
{
    FORWARD(cuGraphClone, clone, graph);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    FORWARD(cuGraphDestroy, graph);
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count)
{
    FORWARD(cuGraphGetNodes, graph, nodes, count);
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, enum cudaGraphNodeType *type)
{
    FORWARD(cuGraphNodeGetType, node, (CUgraphNodeType *)type);
}

cudaError_t cudaGraphAddEmptyNode(PLACE)
{
    FORWARD(cuGraphAddEmptyNode, added, graph, after, count);
}

cudaError_t cudaGraphAddHostNode(PLACE, const struct cudaHostNodeParams *host)
{
    FORWARD(cuGraphAddHostNode, added, graph, after, count, (const CUDA_HOST_NODE_PARAMS *)host);
}

cudaError_t cudaGraphAddChildGraphNode(PLACE, cudaGraph_t child)
{
    FORWARD(cuGraphAddChildGraphNode, added, graph, after, count, child);
}

cudaError_t cudaGraphAddEventRecordNode(PLACE, cudaEvent_t event)
{
    FORWARD(cuGraphAddEventRecordNode, added, graph, after, count, event);
}

cudaError_t cudaGraphAddEventWaitNode(PLACE, cudaEvent_t event)
{
    FORWARD(cuGraphAddEventWaitNode, added, graph, after, count, event);
}

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode)
{
    FORWARD(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *)mode);
}
