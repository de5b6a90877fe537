#include <stdlib.h>
#include <string.h>

#include "shim/base/system.h"
#include "tools/umguard/common/command.h"
#include "tools/umguard/syncs/process.h"

// Time and memory go with the square of this.
enum { MOST_LANES = 2048 };

struct recorded {
    bool known;
    struct clock clock;
};

static void clock_extend(struct clock *clock, size_t count)
{
    if (count <= clock->count)
        return;
    clock->at = command_need_memory(realloc(clock->at, count * sizeof *clock->at));
    memset(clock->at + clock->count, 0, (count - clock->count) * sizeof *clock->at);
    clock->count = count;
}

static void clock_join(struct clock *clock, const struct clock *other)
{
    clock_extend(clock, other->count);
    for (size_t i = 0; i < other->count; i++)
        clock->at[i] = larger(clock->at[i], other->at[i]);
}

static void clock_clear(struct clock *clock)
{
    for (size_t i = 0; i < clock->count; i++)
        clock->at[i] = 0;
}

static struct lane *vacant_lane(struct process *process)
{
    for (size_t i = 0; i < process->lane_count; i++)
        if (process->lanes[i]->ended && process->lanes[i]->tail <= process->lanes[i]->settled)
            return process->lanes[i];
    if (process->lane_count == MOST_LANES)
        return NULL;
    struct lane *lane = command_need_memory(calloc(1, sizeof *lane));
    lane->index = process->lane_count;
    return *APPEND(process->lanes, process->lane_count) = lane;
}

void order_add_stream(struct process *process, uint64_t id, uint64_t context_id, bool blocking)
{
    struct lane *lane = id && context_id ? vacant_lane(process) : NULL;
    if (!lane) {
        needs_doubt(process, CAUSE_STREAMS, NULL);
        return;
    }
    struct context *context =
        command_need_memory(map_obtain(&process->contexts, process->pool, context_id, sizeof *context));
    // A context's first stream is its legacy stream.
    context->legacy = context->legacy ? context->legacy : lane;
    lane->id = id;
    lane->context = context;
    lane->blocking = blocking;
    lane->ended = false;
    clock_clear(&lane->clock);
    map_put(&process->streams, process->pool, id, lane);
}

void order_end_stream(struct process *process, uint64_t id)
{
    struct lane *lane = map_remove(&process->streams, id);
    if (lane)
        lane->ended = true;
}

static void publish(const struct lane *lane)
{
    clock_join(&lane->context->all, &lane->clock);
    if (lane->blocking)
        clock_join(&lane->context->blocking, &lane->clock);
}

static uint64_t advance(struct process *process, struct lane *lane)
{
    if (lane == lane->context->legacy)
        clock_join(&lane->clock, &lane->context->blocking);
    else if (lane->blocking)
        clock_join(&lane->clock, &lane->context->legacy->clock);
    clock_extend(&lane->clock, lane->index + 1);
    lane->clock.at[lane->index] = ++lane->tail;
    lane->aside = false;
    lane->submitter = with_thread(process, lane->submitter);
    publish(lane);
    return lane->tail;
}

void order_add_work(struct process *process, struct lane *lane, const char *stack)
{
    lane->work = (struct step){advance(process, lane), stack};
    clock_clear(&lane->before_work);
    clock_join(&lane->before_work, &lane->clock);
}

void order_record(struct process *process, uint64_t event, uint64_t stream)
{
    struct lane *lane = map_get(&process->streams, stream);
    if (lane)
        advance(process, lane);
    struct recorded *recorded =
        command_need_memory(map_obtain(&process->events, process->pool, event, sizeof *recorded));
    recorded->known = order_view(process, stream, 0, &recorded->clock);
}

void order_end_event(struct process *process, uint64_t event)
{
    struct recorded *recorded = map_remove(&process->events, event);
    if (recorded)
        free(recorded->clock.at);
    pool_give(process->pool, recorded, sizeof *recorded);
}

// An event that this process never recorded is empty, unless another process or API has it too.
static bool join_event(const struct process *process, struct clock *clock, uint64_t event)
{
    const struct recorded *recorded = map_get(&process->events, event);
    if (recorded)
        clock_join(clock, &recorded->clock);
    return !process->shared.count && (!recorded || recorded->known);
}

bool order_wait(struct process *process, struct lane *lane, uint64_t event)
{
    bool known = join_event(process, &lane->clock, event);
    advance(process, lane);
    return known;
}

bool order_view(struct process *process, uint64_t stream, uint64_t event, struct clock *view)
{
    clock_clear(view);
    if (event)
        return join_event(process, view, event);
    const struct context *context = map_get(&process->contexts, stream);
    const struct lane *lane = map_get(&process->streams, stream);
    if (context)
        clock_join(view, &context->all);
    if (lane)
        clock_join(view, &lane->clock);
    if (lane && lane == lane->context->legacy)
        clock_join(view, &lane->context->blocking);
    return context || lane;
}

void order_free(struct process *process)
{
    for (size_t i = 0; i < process->lane_count; i++) {
        free(process->lanes[i]->clock.at);
        free(process->lanes[i]->before_work.at);
        free(process->lanes[i]->hidden);
        free(process->lanes[i]->covers);
        free(process->lanes[i]);
    }
    free(process->lanes);
    EACH_VALUE(struct context, context, &process->contexts) {
        free(context->all.at);
        free(context->blocking.at);
    }
    EACH_VALUE(struct recorded, recorded, &process->events)
        free(recorded->clock.at);
    map_clear(&process->contexts, process->pool);
    map_clear(&process->streams, process->pool);
    map_clear(&process->events, process->pool);
}
