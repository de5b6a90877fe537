// Work on its way into a stream: launches, copies, fills and graphs all pass through here. As in records.h, a function
// needs the guard's lock unless its name begins with guard_.
#pragma once

#include "shim/guard/buffers.h"

// What a call that carries work also waits for.
enum implied_sync {
    IMPLIES_NOTHING,
    IMPLIES_DOUBTFUL, // maybe its own work and all before it
    IMPLIES_EARLIER,  // the work before its own
    IMPLIES_ALL,
};

// Guarded memory that work is given. With no width it is a kernel's argument, and stands for the whole buffer.
struct operand {
    struct shape shape;
    enum access access;
    bool finished;      // the call is done with it when it returns
    bool signalled;     // of a graph: a later node may tell the host that the graph is done with it
    uint16_t parameter; // of a kernel: which one holds it
    uint64_t buffer;    // its id, for observers; set by guard_end_work
};

struct submission {
    const struct caller *caller;
    stream_id stream;
    struct work work;
    enum implied_sync sync;
    struct operand *operands;
    size_t operand_count;
    bool unwatched;    // it uses host memory whose touches cannot be seen. Set only if observing_order()
    bool always_check; // a launch like it must take the lock too

    // Set by guard_begin_work. The caller records a marker if one is needed, and may if one is wanted.
    bool needs_marker, wants_marker;
    bool was_active; // the stream
    uint64_t likeness, before, legacy_tail;

    // Set by guard_end_work.
    enum progress progress;
    uint64_t time; // its place in the stream
};

// The call that submits it. If the program jumps out of that, the work counts as accepted.
struct flight {
    struct call_frame frame;
    struct submission *submission;
    struct stream *stream; // retained, once the model knows of the flight
    uint32_t lane_state;   // not 0 if it began in a lane
};

// Before the driver's call, for a kernel's launch: true if it can do without the lock.
bool guard_begin_in_lane(struct flight *flight, struct submission *submission);

// Otherwise: waits if a cure is holding launches back, and closes the pages that the work locks. False if the stream is
// gone.
bool guard_begin_work(struct flight *flight, struct submission *submission);

// After the driver's call, if either has returned true.
void guard_end_work(struct flight *flight, enum progress progress);

// ---- claims.c ----

// Before the driver's call: notes which pinned memory the work may write.
void claims_announce(struct submission *submission);

// For the stream's latest operation: first each of its operands, and then all else that it may use.
void claim_operand(struct stream *stream, const struct work *work, struct operand *operand);
void claim_the_rest(struct stream *stream, const struct work *work);

// The buffer is about to stop being Global, but unfinished work with unknown arguments may still use it.
void claims_keep_blind(struct buffer_record *buffer);

void claims_drop_all(struct buffer_record *buffer);

// Drops the stream's claims up to a time, and any beyond the most that it may have.
void claims_drop_until(struct stream *stream, uint64_t time);
