#include "tools/sim/driver/graph.h"

#include <stdlib.h>

#include "tools/sim/driver/capture.h"
#include "tools/sim/driver/schedule.h"
#include "tools/sim/driver/transfer.h"

// What a launch queues for one node.
struct step {
    struct task task;
    CUgraphNode original;
};

struct steps {
    struct step *items;
    size_t count;
};

static const struct task empty = {.kind = TASK_EMPTY};

static bool nodes_have(const struct nodes *nodes, CUgraphNode node)
{
    for (size_t i = 0; i < nodes->count; i++)
        if (nodes->items[i] == node)
            return true;
    return false;
}

void nodes_add(struct nodes *nodes, const CUgraphNode *more, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!nodes_have(nodes, more[i]))
            APPEND(nodes->items, nodes->count, more[i]);
}

void nodes_clear(struct nodes *nodes)
{
    free(nodes->items);
    *nodes = (struct nodes){0};
}

static void destroy_node(void *object)
{
    struct node *node = object;
    task_clear(&node->task);
    if (node->child)
        graph_destroy(node->child);
    nodes_clear(&node->dependencies);
    free(node);
}

static void destroy_graph(void *object)
{
    struct graph *graph = object;
    for (size_t i = 0; i < graph->count; i++)
        handle_destroy(&node_kind, graph->nodes[i]->handle);
    free(graph->nodes);
    free(graph);
}

static void destroy_executable(void *object)
{
    struct executable *executable = object;
    graph_destroy(executable->graph);
    points_clear(&executable->last_launch);
    free(executable);
}

const struct handle_kind graph_kind = {destroy_graph}, node_kind = {destroy_node},
                         executable_kind = {destroy_executable};

struct graph *graph_create(void)
{
    struct graph *graph = base_allocate(sizeof *graph);
    graph->handle = handle_create(&graph_kind, graph, NULL);
    return graph;
}

void graph_destroy(struct graph *graph)
{
    handle_destroy(&graph_kind, graph->handle);
}

struct node *graph_add(struct graph *graph, const struct task *task, struct graph *child)
{
    struct node *node = base_allocate(sizeof *node);
    node->handle = handle_create(&node_kind, node, NULL);
    node->graph = graph;
    node->task = *task;
    if (task->kind == TASK_HOST_FUNCTION)
        node->task.kind = TASK_HOST_NODE;
    node->child = child;
    APPEND(graph->nodes, graph->count, node);
    return node;
}

static struct node *clone_of_dependency(const struct node *node, size_t index)
{
    const struct node *dependency = handle_find(&node_kind, node->dependencies.items[index]);
    return dependency->clone;
}

// Does nothing until all the node's dependencies have their clones.
static void clone_node(struct node *node, struct graph *into)
{
    for (size_t i = 0; i < node->dependencies.count; i++)
        if (!clone_of_dependency(node, i))
            return;
    struct graph *child = node->child ? graph_clone(node->child) : NULL;
    if (node->child && !child)
        return;
    struct task task = task_clone(&node->task);
    node->clone = graph_add(into, &task, child);
    node->clone->original = node->handle;
    node->clone->disabled = node->disabled;
    for (size_t i = 0; i < node->dependencies.count; i++)
        nodes_add(&node->clone->dependencies, &clone_of_dependency(node, i)->handle, 1);
}

struct graph *graph_clone(const struct graph *graph)
{
    struct graph *clone = graph_create();
    for (size_t i = 0; i < graph->count; i++)
        graph->nodes[i]->clone = NULL;
    while (clone->count < graph->count) {
        size_t before = clone->count;
        for (size_t i = 0; i < graph->count; i++)
            if (!graph->nodes[i]->clone)
                clone_node(graph->nodes[i], clone);
        if (clone->count == before) {
            graph_destroy(clone);
            return NULL;
        }
    }
    return clone;
}

bool graph_leads_to(const struct graph *graph, const struct nodes *ends)
{
    for (size_t i = 0; i < graph->count; i++) {
        bool followed = nodes_have(ends, graph->nodes[i]->handle);
        for (size_t later = i + 1; later < graph->count && !followed; later++)
            followed = nodes_have(&graph->nodes[later]->dependencies, graph->nodes[i]->handle);
        if (!followed)
            return false;
    }
    return true;
}

static bool have_same_node(const struct graph *one, const struct graph *other, size_t index)
{
    const struct node *a = one->nodes[index], *b = other->nodes[index];
    bool same = a->task.kind == b->task.kind && !a->child == !b->child;
    for (size_t i = 0; i < one->count && same; i++)
        same = nodes_have(&a->dependencies, one->nodes[i]->handle) ==
               nodes_have(&b->dependencies, other->nodes[i]->handle);
    return same;
}

bool graph_swap_parameters(struct graph *one, struct graph *other)
{
    bool same = one->count == other->count;
    for (size_t i = 0; i < one->count && same; i++)
        same = have_same_node(one, other, i);
    for (size_t i = 0; i < one->count && same; i++) {
        struct node *a = one->nodes[i], *b = other->nodes[i], was = *a;
        a->task = b->task;
        a->child = b->child;
        b->task = was.task;
        b->child = was.child;
    }
    return same;
}

static CUresult bind(struct task *task, const struct stream *stream)
{
    if (task->kind == TASK_KERNEL)
        task_bind_kernel(task, stream);
    if (task->kind == TASK_RECORD || task->kind == TASK_WAIT)
        REQUIRE(handle_find(&event_kind, task->event));
    return task->kind == TASK_COPY || task->kind == TASK_FILL ? transfer_bind_node(task, stream) : CUDA_SUCCESS;
}

static CUresult flatten(const struct graph *graph, const struct stream *stream, struct steps *steps)
{
    for (size_t i = 0; i < graph->count; i++) {
        const struct node *node = graph->nodes[i];
        if (node->child) {
            TRY(flatten(node->child, stream, steps));
        } else if (!node->disabled) {
            APPEND(steps->items, steps->count, ((struct step){task_clone(&node->task), node->original}));
            TRY(bind(&steps->items[steps->count - 1].task, stream));
        }
    }
    return CUDA_SUCCESS;
}

static void enqueue(const struct task *task, struct stream *stream)
{
    if (task->kind == TASK_RECORD)
        event_record(handle_find(&event_kind, task->event), stream);
    else if (task->kind == TASK_WAIT)
        event_wait(handle_find(&event_kind, task->event), stream);
    else
        schedule_add(stream, task, NULL);
}

static void enqueue_all(struct executable *executable, const struct steps *steps, struct stream *stream)
{
    for (size_t i = 0; i < steps->count; i++)
        if (steps->items[i].task.kind == TASK_KERNEL)
            patch_launch(&steps->items[i].task, stream, executable->handle, steps->items[i].original);
    // As on a real GPU, the data that is set last holds for all the kernels of a branch. Here there is just one.
    const struct patch *last = NULL;
    for (size_t i = steps->count; i-- > 0;) {
        struct patch *patch = &steps->items[i].task.kernel.patch;
        if (steps->items[i].task.kind == TASK_KERNEL && patch->has_data)
            patch->data = (last = last ? last : patch)->data;
    }
    schedule_add(stream, &empty, &executable->last_launch);
    for (size_t i = 0; i < steps->count; i++)
        enqueue(&steps->items[i].task, stream);
    points_clear(&executable->last_launch);
    points_add(&executable->last_launch, (struct point){stream, stream->submitted});
    schedule_advance(stream);
}

CUresult graph_launch(struct executable *executable, struct stream *stream)
{
    if (stream->capture) {
        capture_add(stream, &empty, graph_clone(executable->graph));
        return CUDA_SUCCESS;
    }
    // Every node is checked before any is queued, so that a refused launch leaves no work.
    struct steps steps = {0};
    CUresult result = flatten(executable->graph, stream, &steps);
    if (result) {
        for (size_t i = 0; i < steps.count; i++)
            task_clear(&steps.items[i].task);
    } else {
        enqueue_all(executable, &steps, stream_retain(stream));
        stream_release(stream);
    }
    free(steps.items);
    return result;
}
