// Stream capture. What is sent to a capturing stream does not run, and asking the driver about such a stream, or
// about the legacy stream while a blocking one captures, spoils the capture. So the work from before gets markers.
#pragma once

#include "shim/cuda/streams.h"

// Makes a call by which the stream joins a capture. From then on, no thread of umguard's uses the handles that the
// capture forbids.
cu_result capture_join(const struct driver_call *call, const struct stream_ref *stream, uint64_t capture);

// Whether some stream is still part of that capture. False for 0.
bool capture_under_way(uint64_t capture);

// With the guard's lock held. `stream` may be NULL.
void capture_leave(struct stream_record *stream);
