// Which pages of each managed allocation are on the host, for umguard_where. An allocation that has no record is on the
// device. The observers' lock protects the records. Every function but residence_start may run in a signal handler.
#pragma once

#include "shim/observers/journal.h"

// umguard_where needs to know only whether a page is on the device. The other states let a profile skip a touch that
// repeats an earlier one. A page that is prefetched, or comes along with one that is read, counts as read.
enum page_state { PAGE_ON_DEVICE, PAGE_UNTOUCHED, PAGE_READ, PAGE_WRITTEN };

struct residence {
    struct buffer_facts buffer;
    size_t host_bytes;
    uint8_t *pages;       // an enum page_state for each; NULL while the whole allocation is on one side
    struct extent bounds; // no page outside these offsets is on the host
    struct list link;     // among those that work may take to the device
};

// Becomes an observer. Does nothing in a profiled process, where the profile's observer keeps the records.
void residence_start(void);

size_t residence_host_bytes(uint64_t buffer);

// ---- With the lock held ----

// Here a touch counts for the whole allocation. Calls any `on_upload` for each buffer that work takes to the device.
void residence_follow(const struct event *event, void (*on_upload)(uint64_t buffer));

// The buffer's record, with its `pages`. NULL when there is no memory.
struct residence *residence_by_page(const struct buffer_facts *buffer);

// Raises the page to PAGE_READ or PAGE_WRITTEN, and brings its block to the host if the page is on the device.
void residence_touch(struct residence *record, size_t page, enum page_state state);

// The part of the buffer that a range covers, counted from its start. A fault in the padding counts for the last byte.
struct extent offsets_in(const struct buffer_facts *buffer, uintptr_t address, size_t size);

static inline size_t size_of(const struct buffer_facts *buffer)
{
    return buffer->bytes.end - buffer->bytes.start;
}

// As the program would write it: CU_STREAM_LEGACY, CU_STREAM_PER_THREAD, or a created stream's handle.
static inline uintptr_t handle_of(struct stream_name stream)
{
    return stream.kind == STREAM_LEGACY ? 1 : stream.kind == STREAM_PER_THREAD ? 2 : stream.handle;
}
