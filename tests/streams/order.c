#include "order.h"

// Any operation, even a record or a wait, takes part in the legacy stream's order. Returns the stream's new clock.
static step_set advance(struct order *order, int stream, step_set added)
{
    enum stream_kind kind = order->script->streams[stream];
    step_set clock = order->streams[stream] | order->host | added;
    if (kind == LEGACY)
        clock = order->legacy = clock | order->blocking;
    else if (kind != NON_BLOCKING_STREAM)
        order->blocking |= clock |= order->legacy;
    return order->streams[stream] = clock;
}

static void note_blocking_call(struct order *order, int step)
{
    const struct part *part = &order->script->steps[step].parts.list[0];
    int source = part->kind == PART_COPY ? part->read.memory : FIRST_DEVICE, target = part->written.memory;
    if (target == PINNED || target == PAGEABLE_TARGET || source == PINNED)
        order->host |= order->before[step] | step_bit(step);
    else if (source == PAGEABLE_SOURCE)
        order->host |= order->before[step];
}

static void add_work(struct order *order, int index)
{
    const struct step *step = &order->script->steps[index];
    step_set awaited = step->verb == LAUNCH_GRAPH ? order->graphs[step->object] : 0;
    for (int i = 0; i < index; i++)
        if (step->waits_for & step_bit(i))
            awaited |= order->before[i] | step_bit(i);
    order->before[index] = advance(order, step->stream, awaited);
    order->complete[index] = order->host;
    order->lane[index] = order->made[step->stream] * MOST_STREAMS + step->stream;
    order->work |= step_bit(index);
    step_set after = advance(order, step->stream, step_bit(index));
    if (step->verb == LAUNCH_GRAPH)
        order->graphs[step->object] = after;
    if (step->verb == BLOCKING)
        note_blocking_call(order, index);
}

void order_step(struct order *order, int index)
{
    const struct step *step = &order->script->steps[index];
    switch (step->verb) {
    case ALLOCATE:
        advance(order, step->stream, 0);
        break;
    case RECORD:
        order->events[step->object] = advance(order, step->stream, 0);
        break;
    case WAIT:
        advance(order, step->stream, order->events[step->object]);
        break;
    case SYNC_STREAM:
    case QUERY_STREAM:
        order->host |= order->streams[step->stream];
        order->host |= order->script->streams[step->stream] == LEGACY ? order->blocking : 0;
        break;
    case SYNC_EVENT:
    case QUERY_EVENT:
        order->host |= order->events[step->object];
        break;
    case SYNC_CONTEXT:
        order->host = order->work;
        break;
    case REPLACE_STREAM:
        for (int i = 0; i < index; i++) {
            if (order->script->steps[i].stream != step->stream || order->destroyed & step_bit(i))
                continue;
            order->destroyed |= step_bit(i);
            order->last_clocks[i] = order->streams[step->stream];
        }
        order->streams[step->stream] = 0;
        order->made[step->stream]++;
        break;
    default:
        add_work(order, index);
    }
}

step_set order_preview(const struct order *order, int step)
{
    struct order next = *order;
    order_step(&next, step);
    return next.before[step];
}

// The later stream follows all of the earlier one, even if that has been destroyed.
void order_cure(struct order *order, int earlier, int later)
{
    const struct step *steps = order->script->steps;
    int leader = steps[earlier].stream;
    step_set covered = order->script->streams[leader] == LEGACY ? order->blocking : 0;
    step_set tail = order->destroyed & step_bit(earlier) ? order->last_clocks[earlier] : order->streams[leader];
    advance(order, steps[later].stream, tail | covered);
}

struct order order_of(const struct script *script)
{
    struct order order = {.script = script};
    for (int i = 0; i < script->step_count; i++)
        order_step(&order, i);
    return order;
}

bool node_leads(const struct parts *graph, int first, int second)
{
    unsigned reached = 1U << second;
    for (int node = second; node > first; node--)
        reached |= reached >> node & 1 ? graph->list[node].after : 0;
    return reached >> first & 1;
}
