// The one way in which launches, copies, fills and graphs reach the driver.
#pragma once

#include "shim/cuda/streams.h"

// Makes the call as work in the stream. `submission` needs its work, its sync and its operands.
cu_result submit(const struct driver_call *call, const struct stream_ref *stream, struct submission *submission);
