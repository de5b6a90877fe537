// A launch into a stream that is already active changes no page, so it needs no lock. It only notes a number in its
// thread's *lane*. Whoever takes the guard's lock next closes every lane, and folds those launches into the model.
//
// So a lane is open only for as long as nothing but launches has happened, and what a locked launch has found out about
// its stream and its arguments still holds.
#pragma once

#include "shim/guard/work.h"

// A launch's call, which lasts until its frame is left.
struct lane_call {
    stream_id stream;
    struct work work;
    const uintptr_t *pointers; // those of its arguments that point into guarded memory
    size_t count;
    uint64_t members; // a bit for each that stands in a structure
    uint64_t likeness;
    bool refused; // the caller sets this if the driver turns the launch down

    // Set by guard_enter_lane.
    uint32_t state;
    struct call_frame frame;
};

// Without the lock, before the driver's call. False if the launch needs the lock.
bool guard_enter_lane(struct lane_call *call);

// The rest need the lock.

// Before and after a launch that takes the lock: folds in this thread's launches, and those of other threads that
// the legacy stream orders before it.
void lanes_make_way(const struct stream *stream);

// Lets this thread repeat such a launch without the lock.
void lane_open(struct stream *stream, const struct submission *submission);

void lanes_close(void);

// At a thread's end, after lanes_close.
void lane_free(void);
