#include "shim/cuda/uploads.h"

#include "shim/gate/filter.h"
#include "shim/guard/pointers.h"

// A range stays here after it is freed, until other pinned memory takes its place.
static struct ranges unreadable;
static atomic_bool any_unreadable;

void uploads_note_pinned(uintptr_t start, size_t size, bool readable)
{
    if (readable && !any_unreadable)
        return;
    guard_lock();
    for (struct range *old; (old = ranges_first(&unreadable, start, start + size));) {
        ranges_remove(&unreadable, old);
        pool_give(&guard.pool, old, sizeof *old);
    }
    struct range *range = readable ? NULL : pool_take(&guard.pool, sizeof *range);
    if (range) {
        *range = (struct range){.start = start, .end = start + size};
        ranges_insert(&unreadable, range);
        any_unreadable = true;
    }
    guard_unlock();
}

static bool is_unreadable(uintptr_t address)
{
    guard_lock();
    const struct buffer_record *buffer = buffer_at(address);
    bool noted = ranges_first(&unreadable, address, address + 1) && (!buffer || buffer->kind->pinned);
    guard_unlock();
    return noted && driver_pointer_attribute(address, DRV_POINTER_MEMORY_TYPE) == DRV_MEMORY_HOST;
}

void upload_search(uintptr_t start, size_t size)
{
    if (filter_in_use() && size && !(any_unreadable && is_unreadable(start)))
        guard_note_upload(start, size);
}
