// The dependency graph, and what the program knows about it. Each stream is a chain of operations, numbered from 1, and
// an operation has edges to points in other streams. Four marks move along a chain, none ahead of the next:
//
//     known      the program has learned that everything up to here is complete
//     done       it has really run (schedule.h)
//     started    no unfinished callback is ahead of it
//     submitted
//
// A stream is active while it has work between `known` and `started`. Where the manuals leave open whether a call is a
// sync, it counts as one here; where they leave open whether an operation is work, it is not. An operation is kept only
// until it has run, or, if it has edges, until it is known or folded into an older one.
#pragma once

#include "tools/sim/driver/context.h"
#include "tools/sim/driver/memory.h"
#include "tools/sim/driver/task.h"
#include "tools/sim/driver/waiters.h"

struct point {
    struct stream *stream;
    uint64_t position;
};

// Holds a reference to each of its streams.
struct points {
    struct point *items;
    size_t count;
};

struct operation {
    struct task task;
    struct stream *stream;
    uint64_t position;
    uint64_t number; // among the operations of all streams, in the order of their submission
    struct points edges;
    size_t edges_started; // so many of the first are sure to be
    STAILQ_ENTRY(operation) link;

    // Owned by schedule.c.
    size_t edges_done;
    uint64_t serial;
    uint64_t queued_at;
    bool granted;
    bool aside; // see umguard_sim_stand_aside
};

STAILQ_HEAD(operations, operation);

struct work_mark {
    uint64_t position, number;
};

struct stream {
    unsigned references;
    struct context *context; // may be gone once the stream is destroyed and known to be complete
    CUstream handle;
    uint64_t id;
    unsigned flags;
    int priority;
    bool limited;
    bool destroyed;

    uint64_t known, done, started, submitted;
    struct work_mark started_work, submitted_work; // the last work; always 0 unless the device is limited
    uint64_t legacy_followed; // the legacy stream's position that this stream's operations come after
    uint64_t barrier_followed;
    struct operations queue;   // not done
    struct operations history; // done, not known, and with edges
    size_t history_length;
    struct operation *first_held;
    struct waiters waiting_for_start;
    bool unfollowed;
    size_t place; // only while points are being compacted: one more than the index of its point
    LIST_ENTRY(stream) unknown_link, unfollowed_link;
    SLIST_ENTRY(stream) moved_link;

    struct allocations attached; // owned by access.c

    bool ready; // these three by schedule.c
    TAILQ_ENTRY(stream) ready_link;
    struct waiters waiting_for_done;

    struct capture *capture; // and these by capture.c
    struct nodes frontier;
    LIST_ENTRY(stream) capture_link;
};

struct stream *stream_create(struct context *context, unsigned flags);
struct stream *stream_retain(struct stream *stream);
void stream_release(struct stream *stream); // takes NULL

static inline bool stream_is_blocking(const struct stream *stream)
{
    return !(stream->flags & CU_STREAM_NON_BLOCKING);
}

// Leaves out what is known already.
void points_add(struct points *points, struct point point);
void points_add_all(struct points *points, const struct points *more);
void points_clear(struct points *points);

// Add what a sync of the stream, or of the context, would complete.
void points_add_stream(struct points *points, struct stream *stream);
void points_add_context(struct points *points, const struct context *context);

// Takes over the task. `after` may be NULL.
struct operation *order_append(struct stream *stream, const struct task *task, const struct points *after);

// The operation is at the head of its queue. Finishing the last one can free a destroyed stream.
void order_begin_callback(const struct operation *operation);
void order_finish(struct operation *operation);

// The points are done.
void order_learn(const struct points *points);

// The number of the latest operation.
uint64_t order_last_number(void);

bool order_is_active(const struct stream *stream);
bool order_any_active(void);
