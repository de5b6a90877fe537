// Every live allocation: device, pinned, registered and managed.
#pragma once

#include "tools/sim/driver/access.h"
#include "tools/sim/driver/pages.h"

// Kept for the whole allocation, whatever range the call named.
struct hints {
    bool read_mostly;
    unsigned accessed_by; // a bit for the CPU, then one for each device
    CUmemLocation preferred;
    CUmemLocation prefetched;
};

struct allocation {
    enum pages_kind kind;
    char *start;
    size_t size;
    uint64_t id;
    CUdevice device;
    struct context *context; // NULL for one that outlives contexts: from a pool, or of a library
    CUmemoryPool pool;
    bool internal; // an array or a variable, which the program cannot free by address
    struct access access;
    struct hints hints;
    LIST_ENTRY(allocation) link;
};

LIST_HEAD(allocations, allocation);
extern struct allocations memory_allocations;

// `wanted` gives the kind, size, device, owners and first attachment, and for registered memory the start.
CUresult memory_allocate(struct allocation wanted, struct allocation **made);
void memory_free(struct allocation *allocation);
void memory_free_owned(const struct context *context);
size_t memory_used(CUdevice device);

// Makes a new allocation of one that the program has freed, but that is still there.
void memory_renew(struct allocation *allocation);

// Moves managed pages that are nvidia-uvm's. Any others have no place to move to.
void memory_move(CUdeviceptr address, size_t size, bool to_host);

// NULL for pageable memory.
struct allocation *memory_find(CUdeviceptr address);

static inline bool memory_is_managed(const struct allocation *allocation)
{
    return allocation && (allocation->kind == PAGES_MANAGED || allocation->kind == PAGES_VARIABLE);
}

static inline bool memory_holds(const struct allocation *allocation, CUdeviceptr address, size_t size)
{
    return size <= allocation->size - (address - (CUdeviceptr)allocation->start);
}
