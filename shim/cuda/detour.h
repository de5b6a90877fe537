// The driver makes a copy between two host buffers on the calling thread, after all earlier work in its stream. Where
// pinned memory stands in for managed memory, that would block a call that should return at once. So such a copy goes
// through device memory, in two hops.
#pragma once

#include "shim/cuda/streams.h"
#include "shim/cuda/transfer.h"

// Queues the copy, whose ends are not arrays. With `through_device` false, or no device memory to be had, as one.
cu_result detour_copy(const struct stream_ref *stream, const struct transfer *transfer, bool through_device);

// The context has ended, and its device memory with it.
void detour_forget(const struct context_record *context);
