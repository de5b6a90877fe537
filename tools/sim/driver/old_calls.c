// Earlier versions of entry points, which cuda.h has renamed away. Those that take a stream are with their successors.
#include "tools/sim/driver/hint.h"

#undef cuCtxCreate
#undef cuCtxDestroy
#undef cuCtxPopCurrent
#undef cuCtxPushCurrent
#undef cuDeviceGetUuid
#undef cuDevicePrimaryCtxRelease
#undef cuDevicePrimaryCtxReset
#undef cuDevicePrimaryCtxSetFlags
#undef cuEventDestroy
#undef cuEventElapsedTime
#undef cuGraphAddDependencies
#undef cuGraphAddKernelNode
#undef cuGraphExecKernelNodeSetParams
#undef cuGraphExecUpdate
#undef cuGraphGetEdges
#undef cuGraphInstantiate
#undef cuGraphKernelNodeGetParams
#undef cuGraphKernelNodeSetParams
#undef cuMemAdvise
#undef cuStreamDestroy

#define FORWARD(name, parameters, call) \
    UNDECLARED(name, parameters)        \
    {                                   \
        return call;                    \
    }

#define UNUSED __attribute__((unused))

static CUDA_KERNEL_NODE_PARAMS widen(const CUDA_KERNEL_NODE_PARAMS_v1 *old)
{
    return (CUDA_KERNEL_NODE_PARAMS){old->func,         old->gridDimX,  old->gridDimY,  old->gridDimZ,
                                     old->blockDimX,    old->blockDimY, old->blockDimZ, old->sharedMemBytes,
                                     old->kernelParams, old->extra,     NULL,           NULL};
}

UNDECLARED(cuGraphAddKernelNode, (CUgraphNode * added, CUgraph graph, const CUgraphNode *after, size_t count,
                                  const CUDA_KERNEL_NODE_PARAMS_v1 *old))
{
    REQUIRE(old);
    CUDA_KERNEL_NODE_PARAMS launch = widen(old);
    return cuGraphAddKernelNode_v2(added, graph, after, count, &launch);
}

UNDECLARED(cuGraphExecKernelNodeSetParams,
           (CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *old))
{
    REQUIRE(old);
    CUDA_KERNEL_NODE_PARAMS launch = widen(old);
    return cuGraphExecKernelNodeSetParams_v2(executable, node, &launch);
}

UNDECLARED(cuGraphKernelNodeGetParams, (CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1 *old))
{
    REQUIRE(old);
    CUDA_KERNEL_NODE_PARAMS launch;
    TRY(cuGraphKernelNodeGetParams_v2(node, &launch));
    __builtin_memcpy(old, &launch, sizeof *old); // the later version only added members
    return CUDA_SUCCESS;
}

UNDECLARED(cuGraphExecUpdate,
           (CUgraphExec executable, CUgraph graph, CUgraphNode *culprit, CUgraphExecUpdateResult *why))
{
    REQUIRE(culprit && why);
    CUgraphExecUpdateResultInfo outcome = {.result = CU_GRAPH_EXEC_UPDATE_ERROR};
    CUresult result = cuGraphExecUpdate_v2(executable, graph, &outcome);
    *culprit = outcome.errorNode;
    *why = outcome.result;
    return result;
}

// clang-format off
FORWARD(cuCtxCreate_v2, (CUcontext *context, unsigned flags, CUdevice device),
        cuCtxCreate_v4(context, NULL, flags, device))
FORWARD(cuCtxCreate_v3,
        (CUcontext *context, UNUSED CUexecAffinityParam *affinity, UNUSED int count, unsigned flags, CUdevice device),
        cuCtxCreate_v4(context, NULL, flags, device))
FORWARD(cuCtxDestroy, (CUcontext context), cuCtxDestroy_v2(context))
FORWARD(cuCtxPopCurrent, (CUcontext *context), cuCtxPopCurrent_v2(context))
FORWARD(cuCtxPushCurrent, (CUcontext context), cuCtxPushCurrent_v2(context))
FORWARD(cuDeviceGetUuid, (CUuuid * uuid, CUdevice device), cuDeviceGetUuid_v2(uuid, device))
FORWARD(cuDevicePrimaryCtxRelease, (CUdevice device), cuDevicePrimaryCtxRelease_v2(device))
FORWARD(cuDevicePrimaryCtxReset, (CUdevice device), cuDevicePrimaryCtxReset_v2(device))
FORWARD(cuDevicePrimaryCtxSetFlags, (CUdevice device, unsigned flags), cuDevicePrimaryCtxSetFlags_v2(device, flags))
FORWARD(cuEventDestroy, (CUevent event), cuEventDestroy_v2(event))
FORWARD(cuEventElapsedTime, (float *time, CUevent start, CUevent end), cuEventElapsedTime_v2(time, start, end))
FORWARD(cuGraphAddDependencies, (CUgraph graph, const CUgraphNode *from, const CUgraphNode *to, size_t count),
        cuGraphAddDependencies_v2(graph, from, to, NULL, count))
FORWARD(cuGraphGetEdges, (CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count),
        cuGraphGetEdges_v2(graph, from, to, NULL, count))
FORWARD(cuGraphInstantiate,
        (CUgraphExec *executable, CUgraph graph, UNUSED CUgraphNode *culprit, UNUSED char *log, UNUSED size_t size),
        cuGraphInstantiateWithFlags(executable, graph, 0))
FORWARD(cuGraphInstantiate_v2, (CUgraphExec *executable, CUgraph graph, CUgraphNode *culprit, char *log, size_t size),
        cuGraphInstantiate(executable, graph, culprit, log, size))
FORWARD(cuGraphKernelNodeSetParams, (CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *old),
        cuGraphExecKernelNodeSetParams(NULL, node, old))
FORWARD(cuMemAdvise, (CUdeviceptr address, size_t size, CUmem_advise advice, CUdevice device),
        cuMemAdvise_v2(address, size, advice, hint_location(device)))
FORWARD(cuStreamDestroy, (CUstream stream), cuStreamDestroy_v2(stream))
// clang-format on
