// A batch copy in stream order reads even a pageable source late. Such memory cannot be closed, so its bytes are hashed
// when the copy is queued, and again at the sync that completes it.
//
// As in records.h, a function needs the guard's lock unless its name begins with guard_.
#pragma once

#include "shim/guard/work.h"

// A use for each source, which holds its hash.
extern struct ranges sampled_sources;

// Call it once the driver has accepted the copy.
void guard_sample_source(const struct submission *submission, const struct shape *source);

// The GPU may write these bytes, so a change proves nothing.
void sources_forget(struct extent bytes);

// Before the model hears of a sync: reports each source that it completes, and that has changed.
void guard_compare_sources(struct mark mark);
