// Races between streams, at the call that would make one. The later operation is made to wait for the earlier, and the
// race is reported once the driver has accepted the call. Called without the guard's lock.
#pragma once

#include "shim/cuda/streams.h"

// The races that one call has met. Start it zeroed.
struct hazards {
    const struct stream_ref *stream;
    struct held_finding *findings;
    unsigned count;
};

// Has guard_begin_work cure the submission's races. `hazards` must last until the call has returned.
void hazards_watch(struct hazards *hazards, const struct stream_ref *stream, struct submission *submission);

// Keeps a finding until the driver has answered.
void hazards_hold(struct hazards *hazards, const struct finding *finding);

// Reports the findings if the call was accepted, and frees them.
void hazards_end(struct hazards *hazards, bool accepted);

// For an operation that does not go through guard_begin_work: cures its races now.
void hazards_cure(struct submission *submission);

// Waits until the place is complete, and tells the guard. It gives up at `wait_limit`, and then no longer waits at this
// site, since the work may be waiting for the host.
void hazards_finish(const struct submission *submission);
