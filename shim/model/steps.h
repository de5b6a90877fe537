// A stream's unfinished work in order, so that a wait can see progress, and can name the work that it is stuck on.
// A *step* is a run of work that the driver cannot be asked about in parts. A *marker* ends a step: it is a CUDA event
// of umguard's own, which the model only stores.
//
// Plain data with no lock of its own; all of it may run in a signal handler.
#pragma once

#include "shim/model/model.h"

struct step {
    struct list link;
    struct stream *stream;
    uint64_t first, last; // on the model's clock; both are 0 if there is only a marker
    uint64_t count;       // of launches, copies and callbacks
    struct work work;     // the first
    uint64_t likeness;    // equal for work that is alike
    bool mixed;           // not all of its work is alike
    bool has_host_node;   // some graph in it
    uint64_t signal;      // its latest work that may tell the host how far the stream has come
    void *marker;
    uint64_t marked; // the marker stands for the stream up to this time
};

// Adds the stream's latest operation, which may stand for `count` launches.
void step_add(struct model *model, struct stream *stream, const struct work *work, uint64_t likeness, uint64_t count);

// Whether such work would join a step that is unlike it. A likeness of 0 is unlike all.
bool step_would_mix(const struct stream *stream, uint64_t likeness);

// Whether new work would join a step that is so long that a wait would see no progress in it.
bool step_is_long(const struct stream *stream);

// A marker to record again, or NULL if a new one is needed. Where the stream has too many, its two shortest steps
// become one.
void *marker_take(struct model *model, struct stream *stream);

// Adds a marker that was recorded at `time`.
void marker_add(struct model *model, struct stream *stream, void *marker, uint64_t time);

// The step with the first marker that covers `time`, or else with the last one. NULL if there is no marker.
const struct step *marker_for(const struct stream *stream, uint64_t time);

// Whether a query about the work at `time` would have to cover later work too.
bool steps_hide_end(const struct stream *stream, uint64_t time);

// Whether it would have to cover later work that may set a flag for the host.
bool steps_hide_signal(const struct stream *stream, uint64_t time);

// How many launches must finish before the driver can tell that this step has.
uint64_t step_length(const struct step *step);

// How much work may be unfinished ahead of the stream's operation at `time`. Its own step counts in full.
uint64_t steps_count_before(const struct stream *stream, uint64_t time);

// The oldest step that the stream needs to reach `time`, in it or in one that it waits for. NULL if there is none.
const struct step *step_in_the_way(const struct stream *stream, uint64_t time);

void steps_drop_complete(struct model *model, struct stream *stream);

// The context has ended, and its markers with it.
void markers_forget(struct model *model, struct context *context);
