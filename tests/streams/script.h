// A *script* is a random program of several streams, as plain data. programs/player.c runs it, and oracle.h says what
// it means.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MOST_STEPS = 64, MOST_STREAMS = 5, MOST_PARTS = 4, EVENTS = 3, GRAPHS = 2, MEMORY_SIZE = 256 };

// A bit for each step.
typedef uint64_t step_set;

// Each pooled memory is one cuMemAllocAsync, so two of them may get the same address. Only blocking copies write to
// the pageable target, and nothing writes to the pageable source.
enum memory {
    FIRST_DEVICE,
    SECOND_DEVICE,
    PINNED,
    MANAGED,
    PAGEABLE_SOURCE,
    PAGEABLE_TARGET,
    FIRST_POOLED,
    MEMORIES = FIRST_POOLED + 4,
};

struct memories {
    uint8_t bytes[MEMORIES][MEMORY_SIZE];
};

// Its width is 0 if there is no such area. Slices are `height` rows apart.
struct area {
    int memory, offset, width, rows, slices, pitch, height;
};

// What one copy, fill, kernel or free does.
struct part {
    enum part_kind { PART_COPY, PART_FILL, PART_KERNEL, PART_FREE } kind;
    struct area read, written, atomic;
    uint8_t value;
    unsigned after; // in a graph: a bit for each earlier node that it depends on
};

struct parts {
    int count;
    struct part list[MOST_PARTS];
};

// The verbs up to LAUNCH_GRAPH are work.
enum verb {
    QUEUE,
    BLOCKING, // a copy or fill without Async, which is in the legacy stream
    QUEUE_BATCH,
    LAUNCH_GRAPH,
    ALLOCATE,
    RECORD,
    WAIT,
    SYNC_STREAM,
    QUERY_STREAM, // until it succeeds
    SYNC_EVENT,
    QUERY_EVENT,
    SYNC_CONTEXT,
    REPLACE_STREAM, // destroys it, and makes another of its kind
};

struct step {
    enum verb verb;
    int stream;
    int object; // an event, a graph or a memory
    struct parts parts;

    // What Fixes have added.
    step_set waits_for; // an event is recorded just after each of these steps, and waited for just before this one
    bool split;         // each copy is a batch of its own
};

enum stream_kind { LEGACY, PER_THREAD, BLOCKING_STREAM, NON_BLOCKING_STREAM };

struct script {
    int stream_count, step_count;
    bool one_site; // for all steps. umguard cures a pair of sites in another way once it has seen them race
    enum stream_kind streams[MOST_STREAMS];
    struct parts graphs[GRAPHS];
    struct step steps[MOST_STEPS];
};

// Each step and each node is queued from a function of its own, its *site*, so that a report's stacks tell which it is.
// The sites of steps have the steps' numbers.
enum { SITES = MOST_STEPS + GRAPHS * MOST_PARTS };

static inline int site_of_node(int graph, int node)
{
    return MOST_STEPS + graph * MOST_PARTS + node;
}

static inline step_set step_bit(int step)
{
    return (step_set)1 << (unsigned)step % MOST_STEPS;
}

static inline const struct parts *parts_of(const struct script *script, int step)
{
    const struct step *own = &script->steps[step];
    return own->verb == LAUNCH_GRAPH ? &script->graphs[own->object] : &own->parts;
}

static inline int area_size(const struct area *area)
{
    return area->width * area->rows * area->slices;
}

// The offset in its memory of the area's byte number `index`.
static inline int area_byte(const struct area *area, int index)
{
    int row = index / area->width;
    return area->offset + (row / area->rows * area->height + row % area->rows) * area->pitch + index % area->width;
}

// From its first byte to its last.
static inline int area_span(const struct area *area)
{
    return area->width ? area_byte(area, area_size(area) - 1) + 1 - area->offset : 0;
}

static inline uint8_t initial_byte(int memory, int offset)
{
    return (uint8_t)(memory * 53 + offset * 7);
}

// As a report's JSON has it.
const char *stream_kind_name(enum stream_kind kind);

// A line for each node and step.
const char *script_text(const struct script *script);
