// A model of where one managed allocation's pages are on a pre-Pascal GPU, and of what moving them costs.
// docs/profile.md states its rules.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shim/base/terms.h"
#include "shim/observers/entry.h"

enum { LARGEST_UPLOAD = 2 << 20 };

enum page_state {
    PAGE_ON_DEVICE,
    PAGE_UNREAD, // came along with a page that was written, and has not been touched itself
    PAGE_CLEAN,
    PAGE_WRITTEN,
};

struct traffic {
    size_t size, page_size;
    size_t low, high; // the pages on the host lie in [low, high)
    uint8_t pages[];
};

struct flow {
    uint64_t bytes, transfers;
    uint64_t again; // of the bytes, those that have gone this way before
};

struct cost {
    struct flow to_host, to_device;
    uint64_t faults;
    uint64_t overwritten; // bytes that were fetched, now or earlier, and are now known not to have been needed
};

// An extent here counts from the allocation's start, and has at least one byte.

enum page_use {
    USE_READ,
    USE_STORE,      // may read too, and how far it reaches is not known
    USE_INITIALIZE, // a store, while the device cannot have put anything in the allocation
    USE_OVERWRITE,  // writes every byte, and reads none
};

// How much zeroed memory traffic_init needs. `page_size` is a power of two, up to LARGEST_FETCH.
size_t traffic_footprint(size_t size, size_t page_size);

// Everything starts on the device.
void traffic_init(struct traffic *traffic, size_t size, size_t page_size);

// These three add to `cost`.
void traffic_touch(struct traffic *traffic, struct extent extent, enum page_use use, struct cost *cost);
void traffic_to_host(struct traffic *traffic, struct extent extent, struct cost *cost);
void traffic_to_device(struct traffic *traffic, struct extent extent, struct cost *cost);

static inline struct extent traffic_whole(const struct traffic *traffic)
{
    return (struct extent){0, traffic->size};
}

enum page_state traffic_state(const struct traffic *traffic, size_t offset);

// Counts no byte past the allocation's end.
size_t traffic_bytes_on_host(const struct traffic *traffic);

void cost_add(struct cost *sum, const struct cost *cost);
