// The entry points that build, inspect and instantiate graphs.
#include "tools/sim/driver/event.h"
#include "tools/sim/driver/graph.h"

CUresult cuGraphCreate(CUgraph *graph, unsigned flags)
{
    ENTER();
    REQUIRE(graph && !flags);
    *graph = graph_create()->handle;
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    ENTER();
    return handle_destroy(&graph_kind, graph);
}

static CUresult clone_handle(CUgraph handle, struct graph **clone)
{
    FIND(graph, graph, handle);
    REQUIRE(*clone = graph_clone(graph));
    return CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph *handle, CUgraph original)
{
    ENTER();
    REQUIRE(handle);
    struct graph *clone;
    TRY(clone_handle(original, &clone));
    *handle = clone->handle;
    return CUDA_SUCCESS;
}

static CUresult check_place(const CUgraphNode *added, CUgraph handle, const CUgraphNode *after, size_t count)
{
    FIND(graph, graph, handle);
    REQUIRE(added && (after || !count));
    for (size_t i = 0; i < count; i++) {
        FIND(node, node, after[i]);
        REQUIRE(node->graph == graph);
    }
    return CUDA_SUCCESS;
}

static CUresult add(CUgraphNode *added, CUgraph graph, const CUgraphNode *after, size_t count, struct task task,
                    struct graph *child)
{
    struct node *node = graph_add(handle_find(&graph_kind, graph), &task, child);
    nodes_add(&node->dependencies, after, count);
    *added = node->handle;
    return CUDA_SUCCESS;
}

static CUresult task_from_copy(struct task *task, const CUDA_MEMCPY3D *copy)
{
    REQUIRE(copy);
    *task = (struct task){TASK_COPY, .copy.request = *copy};
    return CUDA_SUCCESS;
}

static CUresult task_from_fill(struct task *task, const CUDA_MEMSET_NODE_PARAMS *fill)
{
    REQUIRE(fill);
    *task = (struct task){TASK_FILL, .fill.request = *fill};
    return CUDA_SUCCESS;
}

static CUresult task_from_host(struct task *task, const CUDA_HOST_NODE_PARAMS *host)
{
    REQUIRE(host && host->fn);
    *task = (struct task){TASK_HOST_NODE, .host = *host};
    return CUDA_SUCCESS;
}

static CUresult task_from_event(struct task *task, enum task_kind kind, CUevent event)
{
    REQUIRE(handle_find(&event_kind, event));
    *task = (struct task){kind, .event = event};
    return CUDA_SUCCESS;
}

// The bodies of the three calls that each kind of node has. `make` fills in `task`.
#define PLACE CUgraphNode *added, CUgraph graph, const CUgraphNode *after, size_t count
#define ADD(make)                                 \
    ENTER();                                      \
    struct task task = {.kind = TASK_EMPTY};      \
    TRY(check_place(added, graph, after, count)); \
    TRY(make);                                    \
    return add(added, graph, after, count, task, NULL)

#define SET(make)     \
    ENTER();          \
    struct task task; \
    TRY(make);        \
    return replace(executable, node, &task)

#define GET(wanted, out, member)                   \
    ENTER();                                       \
    FIND(node, node, handle);                      \
    REQUIRE((out) && node->task.kind == (wanted)); \
    *(out) = node->task.member;                    \
    return CUDA_SUCCESS

// The executable graph's own copy of a node, or with no executable graph the node itself.
static struct node *find_node(CUgraphExec handle, CUgraphNode original)
{
    if (!handle)
        return handle_find(&node_kind, original);
    const struct executable *executable = handle_find(&executable_kind, handle);
    for (size_t i = 0; executable && i < executable->graph->count; i++)
        if (executable->graph->nodes[i]->original == original)
            return executable->graph->nodes[i];
    return NULL;
}

static CUresult replace(CUgraphExec executable, CUgraphNode handle, struct task *task)
{
    struct node *node = find_node(executable, handle);
    if (!node || node->task.kind != task->kind) {
        task_clear(task);
        return CUDA_ERROR_INVALID_VALUE;
    }
    task_clear(&node->task);
    node->task = *task;
    return CUDA_SUCCESS;
}

CUresult cuGraphAddEmptyNode(PLACE)
{
    ADD(CUDA_SUCCESS);
}

CUresult cuGraphAddKernelNode(PLACE, const CUDA_KERNEL_NODE_PARAMS *launch)
{
    ADD(task_from_launch(&task, launch));
}

CUresult cuGraphAddMemcpyNode(PLACE, const CUDA_MEMCPY3D *copy, CUcontext context)
{
    (void)context;
    ADD(task_from_copy(&task, copy));
}

CUresult cuGraphAddMemsetNode(PLACE, const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context)
{
    (void)context;
    ADD(task_from_fill(&task, fill));
}

CUresult cuGraphAddHostNode(PLACE, const CUDA_HOST_NODE_PARAMS *host)
{
    ADD(task_from_host(&task, host));
}

CUresult cuGraphAddEventRecordNode(PLACE, CUevent event)
{
    ADD(task_from_event(&task, TASK_RECORD, event));
}

CUresult cuGraphAddEventWaitNode(PLACE, CUevent event)
{
    ADD(task_from_event(&task, TASK_WAIT, event));
}

CUresult cuGraphAddChildGraphNode(PLACE, CUgraph child)
{
    ENTER();
    struct graph *clone;
    TRY(check_place(added, graph, after, count));
    TRY(clone_handle(child, &clone));
    return add(added, graph, after, count, (struct task){.kind = TASK_EMPTY}, clone);
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *launch)
{
    SET(task_from_launch(&task, launch));
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec executable, CUgraphNode node, const CUDA_MEMCPY3D *copy,
                                        CUcontext context)
{
    (void)context;
    SET(task_from_copy(&task, copy));
}

CUresult cuGraphExecMemsetNodeSetParams(CUgraphExec executable, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *fill,
                                        CUcontext context)
{
    (void)context;
    SET(task_from_fill(&task, fill));
}

CUresult cuGraphExecHostNodeSetParams(CUgraphExec executable, CUgraphNode node, const CUDA_HOST_NODE_PARAMS *host)
{
    SET(task_from_host(&task, host));
}

CUresult cuGraphExecEventRecordNodeSetEvent(CUgraphExec executable, CUgraphNode node, CUevent event)
{
    SET(task_from_event(&task, TASK_RECORD, event));
}

CUresult cuGraphExecEventWaitNodeSetEvent(CUgraphExec executable, CUgraphNode node, CUevent event)
{
    SET(task_from_event(&task, TASK_WAIT, event));
}

CUresult cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *launch)
{
    return cuGraphExecKernelNodeSetParams(NULL, node, launch);
}

CUresult cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D *copy)
{
    return cuGraphExecMemcpyNodeSetParams(NULL, node, copy, NULL);
}

CUresult cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *fill)
{
    return cuGraphExecMemsetNodeSetParams(NULL, node, fill, NULL);
}

CUresult cuGraphHostNodeSetParams(CUgraphNode node, const CUDA_HOST_NODE_PARAMS *host)
{
    return cuGraphExecHostNodeSetParams(NULL, node, host);
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode handle, CUDA_KERNEL_NODE_PARAMS *launch)
{
    GET(TASK_KERNEL, launch, kernel.shape);
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode handle, CUDA_MEMCPY3D *copy)
{
    GET(TASK_COPY, copy, copy.request);
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode handle, CUDA_MEMSET_NODE_PARAMS *fill)
{
    GET(TASK_FILL, fill, fill.request);
}

CUresult cuGraphHostNodeGetParams(CUgraphNode handle, CUDA_HOST_NODE_PARAMS *host)
{
    GET(TASK_HOST_NODE, host, host);
}

CUresult cuGraphEventRecordNodeGetEvent(CUgraphNode handle, CUevent *event)
{
    GET(TASK_RECORD, event, event);
}

CUresult cuGraphEventWaitNodeGetEvent(CUgraphNode handle, CUevent *event)
{
    GET(TASK_WAIT, event, event);
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode handle, CUgraph *child)
{
    ENTER();
    FIND(node, node, handle);
    REQUIRE(child && node->child);
    *child = node->child->handle;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode handle, CUgraphNodeType *type)
{
    static const CUgraphNodeType types[] = {
        [TASK_EMPTY] = CU_GRAPH_NODE_TYPE_EMPTY,
        [TASK_RECORD] = CU_GRAPH_NODE_TYPE_EVENT_RECORD,
        [TASK_WAIT] = CU_GRAPH_NODE_TYPE_WAIT_EVENT,
        [TASK_KERNEL] = CU_GRAPH_NODE_TYPE_KERNEL,
        [TASK_COPY] = CU_GRAPH_NODE_TYPE_MEMCPY,
        [TASK_FILL] = CU_GRAPH_NODE_TYPE_MEMSET,
        [TASK_HOST_NODE] = CU_GRAPH_NODE_TYPE_HOST,
        [TASK_WAIT_VALUE] = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
        [TASK_WRITE_VALUE] = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
    };
    ENTER();
    FIND(node, node, handle);
    REQUIRE(type);
    *type = node->child ? CU_GRAPH_NODE_TYPE_GRAPH : types[node->task.kind];
    return CUDA_SUCCESS;
}

static CUresult list_nodes(CUgraph handle, bool roots_only, CUgraphNode *nodes, size_t *count)
{
    ENTER();
    FIND(graph, graph, handle);
    REQUIRE(count);
    size_t found = 0;
    for (size_t i = 0; i < graph->count && (!nodes || found < *count); i++) {
        if (roots_only && graph->nodes[i]->dependencies.count)
            continue;
        if (nodes)
            nodes[found] = graph->nodes[i]->handle;
        found++;
    }
    for (size_t i = found; nodes && i < *count; i++)
        nodes[i] = NULL;
    *count = found;
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    return list_nodes(graph, false, nodes, count);
}

CUresult cuGraphGetRootNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    return list_nodes(graph, true, nodes, count);
}

CUresult cuGraphGetEdges(CUgraph handle, CUgraphNode *from, CUgraphNode *to, CUgraphEdgeData *data, size_t *count)
{
    ENTER();
    FIND(graph, graph, handle);
    REQUIRE(count && !from == !to && (from || !data));
    for (size_t i = 0; from && i < *count; i++) {
        from[i] = to[i] = NULL;
        if (data)
            data[i] = (CUgraphEdgeData){0};
    }
    size_t found = 0;
    for (size_t i = 0; i < graph->count; i++) {
        const struct node *node = graph->nodes[i];
        for (size_t edge = 0; edge < node->dependencies.count && (!from || found < *count); edge++, found++) {
            if (from) {
                from[found] = node->dependencies.items[edge];
                to[found] = node->handle;
            }
        }
    }
    *count = found;
    return CUDA_SUCCESS;
}

CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                const CUgraphEdgeData *edges, size_t count)
{
    (void)edges;
    ENTER();
    TRY(check_place(from, graph, to, count));
    TRY(check_place(to, graph, from, count));
    for (size_t i = 0; i < count; i++)
        nodes_add(&find_node(NULL, to[i])->dependencies, &from[i], 1);
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode handle, unsigned enabled)
{
    ENTER();
    struct node *node = find_node(executable, handle);
    REQUIRE(executable && node && node->task.kind >= TASK_KERNEL && node->task.kind <= TASK_FILL);
    node->disabled = !enabled;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *handle, CUgraph graph, unsigned long long flags)
{
    (void)flags;
    ENTER();
    REQUIRE(handle);
    struct graph *clone;
    TRY(clone_handle(graph, &clone));
    struct executable *executable = base_allocate(sizeof *executable);
    executable->graph = clone;
    // It ends with the current context, if there is one.
    struct context *context;
    bool owned = context_find(NULL, &context) == CUDA_SUCCESS;
    *handle = executable->handle = handle_create(&executable_kind, executable, owned ? context : NULL);
    return CUDA_SUCCESS;
}

// An updated node is still named by the node that was instantiated, in a child graph too.
static void inherit(struct node *new, const struct node *old)
{
    new->original = old->original;
    new->disabled = old->disabled;
    for (size_t i = 0; new->child && old->child &&i < new->child->count &&i < old->child->count; i++)
        inherit(new->child->nodes[i], old->child->nodes[i]);
}

CUresult cuGraphExecUpdate(CUgraphExec handle, CUgraph graph, CUgraphExecUpdateResultInfo *outcome)
{
    ENTER();
    FIND(executable, executable, handle);
    REQUIRE(outcome);
    struct graph *old = executable->graph, *new;
    TRY(clone_handle(graph, &new));
    *outcome = (CUgraphExecUpdateResultInfo){0};
    if (new->count != old->count)
        outcome->result = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    for (size_t i = 0; i < new->count && !outcome->result; i++) {
        if (new->nodes[i]->dependencies.count != old->nodes[i]->dependencies.count)
            outcome->result = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
        else if (new->nodes[i]->task.kind != old->nodes[i]->task.kind)
            outcome->result = CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
        inherit(new->nodes[i], old->nodes[i]);
    }
    executable->graph = outcome->result ? old : new;
    graph_destroy(outcome->result ? new : old);
    return outcome->result ? CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE : CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    ENTER();
    return handle_destroy(&executable_kind, executable);
}
