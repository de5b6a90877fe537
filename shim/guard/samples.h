// Where a page of an upload's source cannot be kept closed, a hash of its bytes still shows an overwrite at the next
// launch, copy or sync. A sample is kept only while nothing but the host could change those bytes. Unless it says
// otherwise, a function is called with the guard's lock held. All may run in a signal handler.
#pragma once

#include "shim/guard/buffers.h"

// Samples what uploads claim of one open page of the buffer.
void samples_take(struct buffer_record *buffer, uintptr_t page);

// Of the shape's bytes in that page. It is 0 if the page cannot be read.
uint64_t samples_hash(const struct shape *shape, uintptr_t page);

// Drops those of a claim, or of a buffer.
void samples_drop(const struct claim_record *claim, const struct buffer_record *buffer);

// Without the lock: reports, at the program's call, each sample that has changed.
void guard_compare_samples(const struct caller *caller);

static inline void guard_check_samples(const struct caller *caller)
{
    if (UNLIKELY(atomic_load_explicit(&guard.sample_count, memory_order_relaxed)) && caller)
        guard_compare_samples(caller);
}
