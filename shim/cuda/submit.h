// The one way in which launches, copies, fills and graphs reach the driver.
#pragma once

#include "shim/cuda/streams.h"

// Makes the call as work in the stream. `submission` needs its work, its sync and its operands.
cu_result submit(const struct driver_call *call, const struct stream_ref *stream, struct submission *submission);

// After work has gone into the stream. A capture may have put the legacy stream out of use, and then only a marker lets
// other threads ask about a per-thread stream.
void mark_if_capturing(const struct driver_call *call, const struct stream_ref *stream);
