// *Hearsay* is order that the model has no edge for: a kernel sets a flag that another kernel or the host waits for, a
// stream waits for a value, or another process is told of an event. umguard cannot follow that, so it only works out
// where it is possible. Two operations that hearsay may order are never called a race.
//
// As in records.h, a function needs the guard's lock unless its name begins with guard_.
#pragma once

#include "shim/guard/work.h"

// Someone may learn that the place is complete, in a way that is no sync.
void hearsay_note_told(struct mark mark);
void guard_note_told(struct mark mark);

// The operation at this place may signal, or wait for, someone whom umguard cannot see.
void hearsay_note_meeting(struct mark mark);

// All work so far may be ordered before all later work.
void guard_note_barrier(void);

// For copies and fills that have landed. A small one may set a flag, or fetch one for the host.
void hearsay_note_uses(struct stream_record *stream, const struct submission *submission);

// Whether some unfinished work may be waiting for the host or another process.
bool hearsay_work_may_wait(void);

// For a stream that may have become more complete.
void hearsay_follow(struct stream_record *stream);

// Adds the places that someone may have been told of. That leaves out what kernels may have told.
void hearsay_add_told(const struct ancestry *ancestry);

struct doubt {
    bool ordered; // hearsay may order the two
    bool waiter;  // if not: a kernel ahead of the later one may be waiting for a flag that nothing has yet set
};

// Whether hearsay may order the work at `time` in `earlier` before the submission to `later`. Only work at
// `signals_from` or after can be what signals. It uses up both of the model's ancestries.
struct doubt hearsay_doubt(struct stream *earlier, uint64_t time, uint64_t signals_from, struct stream *later,
                           const struct submission *submission);
