// The entry points whose parameters or symbols depend on the major version, other than those that take a stream.
#include "tools/sim/runtime/by_major/major.h"

#define ADVICE const void *address, size_t size, enum cudaMemoryAdvise advice
#define EDGES cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to

#if MAJOR >= 12
EXPORT_AS("cudaMemAdvise" BEFORE_13("_v2"), advise_location, (ADVICE, struct cudaMemLocation location))
{
    TRY(runtime_enter());
    if (!CALLS.to_cuMemAdvise)
        return DRIVER(old_advise, (CUdeviceptr)address, size, (CUmem_advise)advice,
                      translate_location_to_device(location));
    return DRIVER(cuMemAdvise, (CUdeviceptr)address, size, (CUmem_advise)advice, translate_location(location));
}

EXPORT_AS("cudaGraphAddDependencies" BEFORE_13("_v2"), add_edges, (EDGES, const cudaGraphEdgeData *edges, size_t count))
{
    FORWARD(cuGraphAddDependencies, graph, from, to, (const CUgraphEdgeData *)edges, count);
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags)
{
    return cudaGraphInstantiateWithFlags(executable, graph, flags);
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphExecUpdateResultInfo *outcome)
{
    FORWARD(cuGraphExecUpdate, executable, graph, (CUgraphExecUpdateResultInfo *)outcome);
}
#else
EXPORT_AS("cudaGraphInstantiate", instantiate,
          (cudaGraphExec_t * executable, cudaGraph_t graph, cudaGraphNode_t *culprit, char *log, size_t log_size))
{
    FORWARD(old_instantiate, executable, graph, culprit, log, log_size);
}

EXPORT_AS("cudaGraphExecUpdate", update,
          (cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphNode_t *culprit,
           enum cudaGraphExecUpdateResult *why))
{
    FORWARD(old_update, executable, graph, culprit, (CUgraphExecUpdateResult *)why);
}
#endif

#if MAJOR <= 12
EXPORT_AS("cudaMemAdvise", advise_device, (ADVICE, int device))
{
    FORWARD(old_advise, (CUdeviceptr)address, size, (CUmem_advise)advice, device);
}

EXPORT_AS("cudaGraphAddDependencies", add_plain_edges, (EDGES, size_t count))
{
    FORWARD(old_add_dependencies, graph, from, to, count);
}
#endif

#if MAJOR == 12
UNDECLARED(cudaError_t, cudaEventElapsedTime_v2, (float *milliseconds, cudaEvent_t start, cudaEvent_t end))
{
    return cudaEventElapsedTime(milliseconds, start, end);
}
#endif

#if MAJOR == 11
UNDECLARED(cudaError_t, cudaCreateTextureObject_v2,
           (cudaTextureObject_t * texture, const void *resource, const void *sampling, const void *view))
{
    return cudaCreateTextureObject(texture, resource, sampling, view);
}
#endif
