// Answers "may this range hold guarded memory?" with no lock, exactly to 4 KiB, in a few instructions for the
// ordinary memory that nearly every memcpy moves. Readers may run anywhere; writers hold the guard's lock.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shim/base/pool.h"

enum { FILTER_PAGE_BITS = 12, FILTER_LEAF_BITS = 30, FILTER_LEAVES = 1 << (48 - FILTER_LEAF_BITS) };

// One leaf for each GiB that ever held guarded memory, with one bit a page.
extern _Atomic(_Atomic uint64_t *) filter_leaves[FILTER_LEAVES] __attribute__((visibility("hidden")));
extern atomic_bool filter_used __attribute__((visibility("hidden")));

// Whether there has ever been guarded memory.
static inline bool filter_in_use(void)
{
    return atomic_load_explicit(&filter_used, memory_order_relaxed);
}

// False when there is no memory for it.
bool filter_set(struct pool *pool, uintptr_t start, uintptr_t end, bool guarded);

bool filter_search(uintptr_t start, size_t size);

// Zero for a range within one GiB that never held guarded memory. It has no branch, so that several can share one.
static inline uintptr_t filter_suspects(uintptr_t start, size_t size)
{
    return (start ^ (start + size)) >> FILTER_LEAF_BITS |
           (uintptr_t)atomic_load_explicit(&filter_leaves[start >> FILTER_LEAF_BITS & (FILTER_LEAVES - 1)],
                                           memory_order_relaxed);
}

static inline bool filter_hits(uintptr_t start, size_t size)
{
    return filter_suspects(start, size) && filter_search(start, size);
}

// The same for one byte, with no call: every word of a kernel's arguments comes through here.
static inline bool filter_holds(uintptr_t address)
{
    _Atomic uint64_t *leaf =
        atomic_load_explicit(&filter_leaves[(address >> FILTER_LEAF_BITS) % FILTER_LEAVES], memory_order_acquire);
    uintptr_t page = address % (1 << FILTER_LEAF_BITS) >> FILTER_PAGE_BITS;
    return leaf && atomic_load_explicit(&leaf[page / 64], memory_order_acquire) >> page % 64 & 1 &&
           address >> FILTER_LEAF_BITS < FILTER_LEAVES;
}
