// Executable graphs. Each is walked once, when it is made or updated, for the work and the events that it holds.
#include "shim/cuda/calls.h"
#include "shim/cuda/events.h"
#include "shim/cuda/graph_nodes.h"
#include "shim/cuda/uploads.h"

// What a graph's enabled nodes do together.
struct summary {
    bool current;
    enum weight weight;
    bool opaque, unwatched, pageable, calls_host;
    size_t operand_count, chore_count;
    const struct node *last_signal;
};

struct graph {
    const struct context_record *context; // that it ends with
    struct list nodes;
    struct map by_handle;
    struct summary summary;
};

static struct map graphs; // by their handles

// From here to `update`, functions are called with the guard's lock held.

static void drop_action(const struct action *action)
{
    pool_give(&guard.pool, action->operands, action->operand_count * sizeof *action->operands);
}

static void set_action(struct graph *graph, struct node *node, struct action action)
{
    graph->summary.current = false;
    drop_action(&node->action);
    node->action = action;
}

static void drop_nodes(struct list *nodes)
{
    LIST_EACH(link, nodes) {
        drop_action(&OWNER(link, struct node, link)->action);
        pool_give(&guard.pool, OWNER(link, struct node, link), sizeof(struct node));
    }
}

// The graph's nodes, or those inside `outermost`, take over the actions of the walked ones. They keep their handles, by
// which the program goes on naming them.
static void adopt(struct graph *graph, struct list *walked, cu_graph_node outermost)
{
    LIST_EACH(link, &graph->nodes) {
        struct node *node = OWNER(link, struct node, link);
        if (list_empty(walked) || (outermost && node->outermost != outermost))
            continue;
        struct node *fresh = OWNER(walked->next, struct node, link);
        set_action(graph, node, fresh->action);
        list_remove(&fresh->link);
        pool_give(&guard.pool, fresh, sizeof *fresh);
    }
    LIST_EACH(link, walked) {
        struct node *node = OWNER(link, struct node, link);
        graph->summary.current = false;
        list_append(&graph->nodes, link);
        if (node->handle)
            map_put(&graph->by_handle, &guard.pool, (uintptr_t)node->handle, node);
    }
}

static void update(cu_graph_exec exec, cu_graph source, cu_graph_node outermost)
{
    struct list walked;
    list_init(&walked);
    graph_walk(&walked, source, outermost);
    guard_lock();
    struct graph *graph = map_get(&graphs, (uintptr_t)exec);
    if (graph)
        adopt(graph, &walked, outermost);
    drop_nodes(&walked);
    guard_unlock();
}

// Takes the graph out of use. NULL if there is none.
static struct graph *withdraw(cu_graph_exec exec)
{
    guard_lock();
    struct graph *graph = map_remove(&graphs, (uintptr_t)exec);
    guard_unlock();
    event_drop((uintptr_t)exec);
    return graph;
}

static void discard(struct graph *graph)
{
    if (!graph)
        return;
    guard_lock();
    drop_nodes(&graph->nodes);
    map_clear(&graph->by_handle, &guard.pool);
    pool_give(&guard.pool, graph, sizeof *graph);
    guard_unlock();
}

static void enrol(cu_graph_exec exec, struct graph *graph)
{
    guard_lock();
    bool enrolled = graph && map_put(&graphs, &guard.pool, (uintptr_t)exec, graph);
    guard_unlock();
    if (!enrolled)
        discard(graph);
}

void graphs_forget(const struct context_record *context)
{
    for (;;) {
        uintptr_t exec = 0;
        guard_lock();
        MAP_EACH(slot, &graphs)
            if (((const struct graph *)slot->value)->context == context)
                exec = slot->key;
        guard_unlock();
        if (!exec)
            return;
        discard(withdraw((cu_graph_exec)exec));
    }
}

cu_result graph_made(const struct driver_call *call, const cu_graph_exec *exec, cu_graph source)
{
    cu_result result = call_make(call);
    if (result != DRV_SUCCESS)
        return result;
    // Another thread's call may have ended a graph with this handle, and not yet have said so.
    discard(withdraw(*exec));
    struct graph *graph = guard_take(sizeof *graph);
    if (graph) {
        graph->context = context_find(NULL);
        list_init(&graph->nodes);
    }
    enrol(*exec, graph);
    update(*exec, source, NULL);
    return result;
}

cu_result graph_updated(const struct driver_call *call, cu_graph_exec exec, cu_graph source)
{
    cu_result result = call_make(call);
    if (result == DRV_SUCCESS)
        update(exec, source, NULL);
    return result;
}

cu_result graph_node_set(const struct driver_call *call, cu_graph_exec exec, cu_graph_node handle, int type,
                         const void *settings)
{
    cu_result result = call_make(call);
    if (result == DRV_SUCCESS && type == DRV_NODE_GRAPH)
        update(exec, *(const cu_graph *)settings, handle);
    if (result != DRV_SUCCESS || type == DRV_NODE_GRAPH)
        return result;
    struct action action = node_action(type, settings);
    guard_lock();
    struct graph *graph = map_get(&graphs, (uintptr_t)exec);
    struct node *node = graph ? map_get(&graph->by_handle, (uintptr_t)handle) : NULL;
    if (node)
        set_action(graph, node, action);
    else
        drop_action(&action);
    guard_unlock();
    return result;
}

cu_result graph_any_node_set(const struct driver_call *call, cu_graph_exec exec, cu_graph_node node,
                             const struct cu_node *settings)
{
    return settings ? graph_node_set(call, exec, node, settings->type, node_settings(settings)) : call_make(call);
}

cu_result graph_node_enable(const struct driver_call *call, cu_graph_exec exec, cu_graph_node handle, bool enabled)
{
    cu_result result = call_make(call);
    guard_lock();
    struct graph *graph = result == DRV_SUCCESS ? map_get(&graphs, (uintptr_t)exec) : NULL;
    struct node *node = graph ? map_get(&graph->by_handle, (uintptr_t)handle) : NULL;
    if (node) {
        node->disabled = !enabled;
        graph->summary.current = false;
    }
    guard_unlock();
    return result;
}

// It is forgotten before the call, since the driver may hand its handle to another thread at once.
cu_result graph_end(const struct driver_call *call, cu_graph_exec exec)
{
    struct graph *graph = withdraw(exec);
    cu_result result = call_make(call);
    if (driver_progress(result) == PROGRESS_REFUSED)
        enrol(exec, graph);
    else
        discard(graph);
    return result;
}

// What a launch must do for a node besides claiming its operands.
struct chore {
    cu_event event;
    bool records;
    struct extent upload;
};

// What one launch needs of a graph: a copy, in one piece of the guard's pool.
struct contents {
    struct operand *operands;
    struct chore *chores;
    size_t chore_count, size;
};

static const struct summary *summary_of(struct graph *graph)
{
    struct summary *sum = &graph->summary;
    if (sum->current)
        return sum;
    *sum = (struct summary){.current = true};
    LIST_EACH(link, &graph->nodes) {
        const struct node *node = OWNER(link, struct node, link);
        if (node->disabled)
            continue;
        sum->weight = larger(sum->weight, node->action.weight);
        sum->opaque |= node->action.opaque;
        sum->unwatched |= node->action.unwatched;
        sum->pageable |= node->action.pageable;
        sum->calls_host |= node->action.calls_host;
        sum->operand_count += node->action.operand_count;
        sum->chore_count += node->action.event || node->action.upload.end;
        sum->last_signal = node->action.signals ? node : sum->last_signal;
    }
    return sum;
}

// With the lock held. Fills in the submission, whose operands are among the contents.
static struct contents copy_contents(struct graph *graph, struct submission *submission)
{
    const struct summary *sum = summary_of(graph);
    struct contents contents = {.size = sum->operand_count * sizeof(struct operand) +
                                        sum->chore_count * sizeof(struct chore)};
    submission->operands = contents.operands = contents.size ? pool_take(&guard.pool, contents.size) : NULL;
    submission->work.weight = (uint8_t)sum->weight;
    submission->work.operands_known = !sum->opaque && (contents.operands || !contents.size);
    submission->work.has_host_node = sum->calls_host;
    submission->work.signals = sum->last_signal;
    submission->unwatched = sum->unwatched;
    submission->gaps = sum->pageable ? gap_bit(GAP_PAGEABLE) : 0;
    if (!contents.operands)
        return contents;

    contents.chores = (struct chore *)(contents.operands + sum->operand_count);
    bool before_signal = sum->last_signal;
    LIST_EACH(link, &graph->nodes) {
        const struct node *node = OWNER(link, struct node, link);
        before_signal &= node != sum->last_signal;
        for (size_t i = 0; !node->disabled && i < node->action.operand_count; i++) {
            contents.operands[submission->operand_count] = node->action.operands[i];
            contents.operands[submission->operand_count++].signalled = before_signal;
        }
        if (!node->disabled && (node->action.event || node->action.upload.end))
            contents.chores[contents.chore_count++] =
                (struct chore){node->action.event, node->action.records_event, node->action.upload};
    }
    return contents;
}

// A graph's launches follow each other, whatever their streams. To the guard, the last one is an event.
struct launch {
    struct call_frame frame;
    const struct driver_call *call;
    stream_id stream;
    cu_graph_exec exec;
    struct submission submission;
    struct contents contents;
};

// If the program jumps out of the call, the launch counts as accepted, and so as following the last one.
struct succession {
    struct call_frame frame;
    const struct launch *launch;
    struct mark last;
    cu_result result;
};

static void follow_last_launch(struct call_frame *frame)
{
    const struct succession *next = OWNER(frame, struct succession, frame);
    if (next->result == DRV_SUCCESS && next->last.stream && next->last.stream != next->launch->stream)
        event_wait(next->launch->stream, (uintptr_t)next->launch->exec, next->last);
}

static cu_result make_launch(const void *argument)
{
    const struct launch *launch = argument;
    struct succession next = {.launch = launch, .last = event_get((uintptr_t)launch->exec)};
    frame_enter(&next.frame, FRAME_PLAIN, follow_last_launch);
    next.result = launch->call->make(launch->call->arguments);
    frame_leave(&next.frame);
    return next.result;
}

// The graph's waits come before its end. Its records may come before its end too, so they prove nothing for certain.
static void end_launch(struct call_frame *frame)
{
    const struct launch *launch = OWNER(frame, struct launch, frame);
    const struct contents *contents = &launch->contents;
    struct mark place = {launch->stream, launch->submission.time, false};
    for (size_t i = 0; place.time && i < contents->chore_count; i++) {
        uintptr_t event = (uintptr_t)contents->chores[i].event;
        if (contents->chores[i].records)
            event_set(event, (struct mark){place.stream, place.time, true}, 0);
        else if (event)
            event_wait(place.stream, event, event_get(event));
    }
    if (place.time)
        event_set_own((uintptr_t)launch->exec, contents->chore_count ? guard_now(place.stream) : place);
    if (contents->operands)
        guard_give(contents->operands, contents->size);
}

cu_result graph_launch(const struct driver_call *call, cu_graph_exec exec, cu_stream handle)
{
    struct stream_ref stream = stream_find(call, handle);
    if (!stream_runs(&stream))
        return call_make(call);
    struct launch launch = {.call = call,
                            .stream = stream.id,
                            .exec = exec,
                            .submission.work = call_work(call, WORK_GRAPH, WEIGHT_CERTAIN)};
    guard_lock();
    struct graph *graph = map_get(&graphs, (uintptr_t)exec);
    if (graph)
        launch.contents = copy_contents(graph, &launch.submission);
    guard_unlock();
    frame_enter(&launch.frame, FRAME_PLAIN, end_launch);
    for (size_t i = 0; i < launch.contents.chore_count; i++) {
        struct extent upload = launch.contents.chores[i].upload;
        upload_search(upload.start, upload.end - upload.start);
    }
    cu_result result = submit(&(struct driver_call){call->caller, call->per_thread, make_launch, &launch}, &stream,
                              &launch.submission);
    frame_leave(&launch.frame);
    return result;
}
