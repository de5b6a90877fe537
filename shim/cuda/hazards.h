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

// Keeps a finding until the driver has answered.
void hazards_hold(struct hazards *hazards, const struct finding *finding);

// As submit, but it first cures the races of the submission's uses. Afterwards it reports them, and the findings that
// are held, if the call was accepted.
cu_result hazards_submit(struct hazards *hazards, const struct driver_call *call, const struct stream_ref *stream,
                         struct submission *submission);

// Waits until the place is complete, and tells the guard. It gives up at `wait_limit`, and then no longer waits at this
// site, since the work may be waiting for the host.
void hazards_finish(const struct submission *submission);
