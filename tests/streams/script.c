#include "script.h"

#include "tests/support/process.h"

const char *stream_kind_name(enum stream_kind kind)
{
    return ARGS("legacy", "per-thread", "blocking", "non-blocking")[kind];
}

static const char *memory_text(int memory)
{
    return memory >= FIRST_POOLED
               ? format("pooled%d", memory - FIRST_POOLED)
               : ARGS("device0", "device1", "pinned", "managed", "pageable-source", "pageable-target")[memory];
}

static const char *area_text(const char *verb, const struct area *area)
{
    if (!area->width)
        return "";
    const char *text = format(" %s %s[%d+%d", verb, memory_text(area->memory), area->offset, area->width);
    if (area->rows > 1)
        text = format("%s, %d rows %d apart", text, area->rows, area->pitch);
    if (area->slices > 1)
        text = format("%s, %d slices %d apart", text, area->slices, area->pitch * area->height);
    return format("%s]", text);
}

static const char *part_text(const struct part *part)
{
    return format("%s%s%s%s", ARGS("copy", "fill", "kernel", "free")[part->kind], area_text("reads", &part->read),
                  area_text("writes", &part->written), area_text("adds atomically to", &part->atomic));
}

static const char *members_text(const char *label, uint64_t set, int first)
{
    const char *text = set ? label : "";
    for (; set; set &= set - 1)
        text = format("%s %d", text, first + __builtin_ctzll(set));
    return text;
}

static const char *step_text(const struct step *step)
{
    const char *parts = "";
    for (int i = 0; i < step->parts.count; i++)
        parts = format("%s%s%s", parts, i ? "; " : "", part_text(&step->parts.list[i]));
    switch (step->verb) {
    case QUEUE:
        return format("s%d: %s", step->stream, parts);
    case BLOCKING:
        return format("s%d: blocking %s", step->stream, parts);
    case QUEUE_BATCH:
        return format("s%d: %s of %s", step->stream, step->split ? "split batch" : "batch", parts);
    case LAUNCH_GRAPH:
        return format("s%d: launch graph %d", step->stream, step->object);
    case ALLOCATE:
        return format("s%d: allocate %s", step->stream, memory_text(step->object));
    case RECORD:
    case WAIT:
        return format("s%d: %s e%d", step->stream, step->verb == RECORD ? "record" : "wait for", step->object);
    case SYNC_STREAM:
    case QUERY_STREAM:
        return format("%s s%d", step->verb == SYNC_STREAM ? "sync" : "query", step->stream);
    case SYNC_EVENT:
    case QUERY_EVENT:
        return format("%s e%d", step->verb == SYNC_EVENT ? "sync" : "query", step->object);
    case SYNC_CONTEXT:
        return "sync the context";
    default:
        return format("destroy s%d, and make it anew", step->stream);
    }
}

const char *script_text(const struct script *script)
{
    const char *text = "";
    for (int i = 0; i < script->stream_count; i++)
        text = format("%ss%d is %s\n", text, i, stream_kind_name(script->streams[i]));
    for (int graph = 0; graph < GRAPHS; graph++) {
        for (int i = 0; i < script->graphs[graph].count; i++) {
            const struct part *node = &script->graphs[graph].list[i];
            text = format("%s%2d  graph %d: %s%s\n", text, site_of_node(graph, i), graph, part_text(node),
                          members_text(", after", node->after, site_of_node(graph, 0)));
        }
    }
    for (int i = 0; i < script->step_count; i++)
        text = format("%s%2d  %s%s\n", text, i, step_text(&script->steps[i]),
                      members_text(", after a wait for", script->steps[i].waits_for, 0));
    return text;
}
