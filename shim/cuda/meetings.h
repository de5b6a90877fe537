// Events that another process or API shares. To record one, or to wait for one, is a meeting: see guard/hearsay.h.
// Called without the guard's lock.
#pragma once

#include "shim/cuda/streams.h"

// The stream, or the context, has just recorded the event or begun to wait for it.
void meet_if_shared(cu_event event, stream_id stream);

// The event is being destroyed.
void meetings_forget(cu_event event);
