// The bytes that unfinished copies and fills use, in device, pinned or managed memory. Two operations *race* if they
// use the same byte, one writes it, and nothing orders them. Each new copy, fill and stream-ordered free is checked
// against these uses before it is queued. What kernels use is not known here: see history.h.
//
// As in records.h, a function needs the guard's lock unless its name begins with guard_.
#pragma once

#include "shim/guard/work.h"

struct use_record {
    struct range range; // from its first byte to its last
    struct ranges *set; // that it is in; NULL while it is among the recent ones
    struct list recent;
    struct list link; // in its stream's `uses`, oldest first; or in its submission's, while it is in flight
    struct stream *stream;
    uint64_t time; // while it is in flight, the earliest that it can get
    bool flying;
    struct work work;
    struct use use;
    uint64_t hash; // see sources.h
};

// What is known of the operations of two sites that seem to race.
struct site_pair {
    atomic_bool races;           // the earlier one has been seen to finish without the later one
    atomic_bool may_follow;      // so has the rest of its stream, so the later one can wait for all of that
    _Atomic uint64_t held_until; // it may be waiting for the later one. Until this time the pair is left alone
};

// An operation that would race with an earlier one if it were queued now.
struct hazard {
    struct finding finding;
    struct mark earlier; // its time is 0 if that operation is still in flight
    struct site_pair *pair;
    uint64_t launches;  // and other work, that may be unfinished ahead of the earlier operation in its stream
    bool doubtful;      // hearsay may order the two
    bool behind_waiter; // see struct doubt
};

// A hazard that may be ordered by hearsay is returned only in the curing modes. Otherwise it is counted as a gap.
bool uses_find_hazard(struct stream *stream, struct submission *submission, struct hazard *hazard);

// Before and after the driver's call. The submission has no time afterwards if it was refused, or is over already.
void uses_take_off(struct stream *stream, struct submission *submission);
void uses_land(struct stream *stream, struct submission *submission);

// The stream's latest operation is a kernel that was given this argument.
void uses_note_given(struct stream *stream, const struct work *work, const struct operand *argument);

// Adds a use of the stream's operation at `time`, which must be its latest with any. NULL when there is no memory.
struct use_record *use_add(struct ranges *set, struct stream *stream, uint64_t time, const struct work *work,
                           const struct use *use);
void use_drop(struct use_record *use);

// Drops the stream's uses up to a time.
void uses_drop_until(struct stream_record *stream, uint64_t time);

// The memory is gone, and its addresses may come to mean other memory.
void uses_forget(struct extent bytes);

// Calls `found` for each two of these uses that are of different parts and would race, until it returns false. `bytes`
// are some that both use.
typedef bool conflict_fn(const struct use *first, const struct use *second, struct extent bytes, void *argument);
void uses_each_conflict(const struct use *uses, size_t count, conflict_fn *found, void *argument);

// A finding of a race for these bytes. Each side needs its `access`.
struct finding describe_race(struct finding_work earlier, struct finding_work later, struct extent bytes,
                             enum race_kind kind);

// Reports the finding, and from then on has the work from both sites checked whatever the budget.
void guard_report_race(struct finding *finding, const struct stack *first, const struct stack *second);
