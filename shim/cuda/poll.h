// umguard's own use of the program's streams and contexts, from any thread, without spoiling a capture. Called without
// the guard's lock.
//
// A marker (see model/steps.h) is the way to ask about a part of a stream's work, and about a stream whose handle
// cannot be used because it is destroyed or capturing.
#pragma once

#include "shim/cuda/streams.h"

// For struct machine.
enum progress poll_stream(stream_id id, uint64_t time, bool briefly);
void sync_every_context(void);

// Polls until the place is complete, and returns false if it is not by the deadline. The guard hears of it only with
// `tell`, so that a wait of umguard's own need not hide a missing one of the program's.
bool poll_until(struct mark mark, uint64_t deadline, bool tell);

// Whether the stream has finished all that it was given. The guard does not hear of it.
bool poll_finds_idle(stream_id id);

// Makes the stream wait for all that another has been given so far, and tells the guard. False if it cannot.
bool stream_follow(const struct stream_ref *stream, stream_id leader);

// Records a marker. The handle must be one that this thread may use.
cu_result stream_mark(stream_id id);

// Whether one more marker now would not slow the program down. If so, it is counted.
bool marker_is_cheap(void);

// Waits for the whole context, and tells the guard. Turned down while a capture is under way there.
cu_result context_sync(struct context_record *context, bool doubtful);

// A visit makes a context current, and keeps it from ending, for driver calls of umguard's own. It lasts until its
// frame is left.
struct visit {
    struct call_frame frame;
    struct context_record *context, *outer;
    struct stream_record *stream;
    bool whole; // it waits for all of the context
    struct driver_visit driver;
};

// False if the context has ended.
bool visit_context(struct visit *visit, struct context_record *context);

// Returns the stream's handle. NULL, and no visit, if this thread cannot use it now.
cu_stream visit_stream(struct visit *visit, stream_id id);

// With the lock held: whether other threads are visiting the context. A signal handler that exits may have interrupted
// a visit of this very thread.
bool context_has_visitors(const struct context_record *context);
