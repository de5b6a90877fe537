// The one way in which launches, copies, fills and graphs reach the driver.
#pragma once

#include "shim/cuda/records.h"

// Makes the call as work in the stream. `submission` needs its work, its sync and its operands.
cu_result submit(const struct driver_call *call, const struct stream_ref *stream, struct submission *submission);

// Whether it matters what work is given: for reports, because that is what locks a buffer, or for sight.h.
static inline bool operands_matter(void)
{
    return !policy.waits_for_good || policy.watches_pinned ||
           (guard_status.machine.limited && atomic_load_explicit(&guard_status.has_attachments, memory_order_relaxed));
}
