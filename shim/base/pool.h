// Memory for umguard's own records. It comes from mmap, because it is used in signal handlers, and because the
// program's malloc may itself hand out managed memory. The caller provides the locking.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { POOL_GRAIN = 16, POOL_CLASSES = 64 };

struct pool {
    void *spare[POOL_CLASSES];
    char *next, *end;
    bool exhausted; // set when a request fails; whoever tells the user clears it
};

// Zeroed memory, or NULL.
void *pool_take(struct pool *pool, size_t size);

// `size` is what was asked for. `memory` may be NULL.
void pool_give(struct pool *pool, void *memory, size_t size);
