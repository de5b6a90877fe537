// With kernels=1, what a kernel has used is known only once it has finished. By then the model may have forgotten what
// it came after. So during a burst each operation is written down as it is queued, with its place in the order. That
// *history* is judged later, along with the kernels' footprints: see hindsight.h.
//
// As in records.h, a function needs the guard's lock unless its name begins with guard_.
#pragma once

#include "kernels/footprints.h"
#include "shim/guard/work.h"
#include "shim/model/graph_order.h"

enum { MOST_OPERATIONS = 4096, MOST_ACTORS = FOOTPRINT_LAUNCHES, MOST_HISTORY_STREAMS = 128 };

// The part of a graph that is not known.
#define SOME_NODE UINT32_MAX

// One call's work. Its `time` is 0 if it was refused.
struct operation {
    struct finding_work work;
    struct graph_order *graph_order;
    size_t tensor_count;
    unsigned stream; // its index in the history
    bool meets;      // it, or an unfinished callback ahead of it, may wait for someone whom umguard cannot see
    uint64_t after[MOST_HISTORY_STREAMS]; // it comes after each stream's earlier operations up to this time
};

// A kernel, or one use of a copy, a fill or a free. A kernel's footprints have its index as their launch.
struct actor {
    const struct operation *operation;
    struct use use; // a kernel's has no shape
    const char *name;
    bool unseen;    // a kernel that leaves no footprints
    bool unused;    // a number that no kernel has taken
    bool is_tensor; // no use, but a tensor whose map a kernel was given: see tensor_stores.h
};

// Or a meeting.
static inline bool actor_is_kernel(const struct actor *actor)
{
    return !actor->use.shape.width;
}

// Memory that has been freed after this many operations.
struct ending {
    struct range range;
    size_t operations;
    bool on_host; // it was pinned or managed
    struct ending *older;
};

struct history {
    size_t operation_count, actor_count, stream_count;
    size_t judged; // how many actors it had when it was last judged
    unsigned flying;
    bool overlaps;      // some two actors are not ordered, and one of them has not been judged
    bool has_gaps;      // some operations are missing
    enum gap blindness; // counted for an operation that may race with forgotten work
    uint64_t floor;     // the earliest such work; UINT64_MAX if there is none
    struct ranges endings;
    struct ending *last_ending;
    struct history_stream {
        stream_id id;
        uint64_t last;      // its latest operation here, or else `forgotten`
        uint64_t forgotten; // its latest unfinished work from before this history
        unsigned flying, operations;
    } streams[MOST_HISTORY_STREAMS];
    struct operation operations[MOST_OPERATIONS];
    struct actor actors[MOST_ACTORS]; // from 1 on
};

extern struct recording {
    struct history *_Atomic history; // NULL outside a burst; whether it is may be read without the lock
    uint64_t pause_end;              // until this time no work takes off; 0 if there is no pause
    bool interrupted;                // some operation has gone ahead of the pause, and is not in the history
} recording;

// During a pause: whether this thread's work must wait. The pause has an end, since whoever made it may be waiting for
// the GPU, and the GPU for this thread.
bool history_holds_back(void);

// Both take memory from the guard's pool. NULL when there is none.
struct history *history_make(void);
void history_free(struct history *history);

// Forgets all operations, and keeps its memory.
void history_renew(struct history *history);

// NULL outside a burst, and when there is no room.
struct operation *history_take_off(struct stream *stream, struct submission *submission);
void history_land(struct operation *operation, uint64_t time);

// Adds a kernel to the operation that this thread is submitting, and returns its footprint_data for that table. That is
// 0 if it is to leave no footprints.
uint64_t history_add_kernel(const struct actor *kernel, uint64_t table, uint64_t grid);

// The stream's latest operation is a meeting: see hearsay.h.
void history_note_meeting(struct stream *stream);

void history_note_end(struct extent bytes);

// Whether the program knows that all of its operations are complete.
bool history_complete(const struct history *history);
