// The addresses at which umguard has cut a mapping in two, by giving its parts different rights. Each cut uses up one
// of the process's mappings. The kernel joins ordinary memory again when the rights agree, but not the managed memory
// of NVIDIA's driver, nor, by their source, the pinned memory of a Jetson (nvmap) or of WSL2 (dxg). So every cut counts
// until the kernel is seen to have dropped it.
//
// A zeroed set is empty. The caller provides the locking; all of it may run in a signal handler.
#pragma once

#include "shim/base/pool.h"
#include "shim/base/ranges.h"
#include "shim/base/system.h"

struct cuts {
    struct ranges set;
    size_t count;
    uint64_t next_recount; // the earliest time
};

// Whether there is a cut at the address, or room for one among `most`. It then counts.
bool cuts_admit(struct cuts *cuts, struct pool *pool, uintptr_t address, size_t most);

// Forgets the cuts from `start` to `end`, both included, where nothing is mapped any more.
void cuts_sweep(struct cuts *cuts, struct pool *pool, uintptr_t start, uintptr_t end);
