// The *ancestry* of some places in streams is all the work that they come after. It is found by following the model's
// edges backwards. Where the model has forgotten when an edge was made, the ancestry takes in too much, and never too
// little. Plain data with no lock of its own; all of it may run in a signal handler.
#pragma once

#include "shim/model/model.h"

// It is kept in the streams, so it holds only until the model changes, or another begins with the same `slot`.
struct ancestry {
    struct model *model;
    uint64_t number;
    uint64_t floor; // nothing is known of work before this time
    unsigned slot;  // below ANCESTRIES
};

struct ancestry ancestry_begin(struct model *model, unsigned slot, uint64_t floor);

// Adds a place, with all that it comes after.
void ancestry_add(const struct ancestry *ancestry, struct stream *stream, uint64_t time);

// Adds all that the stream's next operation will come after.
void ancestry_add_next(const struct ancestry *ancestry, struct stream *stream);

// The time up to which the stream's work is in the ancestry, or may be known to be complete.
uint64_t ancestry_time(const struct ancestry *ancestry, const struct stream *stream);

// Whether two streams' operations count as ordered, whichever comes first. A copy between two contexts waits for the
// legacy stream of each, which the model has no edge for.
static inline bool streams_never_race(const struct stream *one, const struct stream *other)
{
    if (one->context != other->context)
        return one == one->context->legacy || other == other->context->legacy;
    return one == other || stream_covers(one, other) || stream_covers(other, one);
}
