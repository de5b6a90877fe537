#include "shim/guard/device_memory.h"

#include "shim/guard/uses.h"

static struct ranges blocks;

static void remove_blocks(struct extent bytes)
{
    for (struct range *old; (old = ranges_first(&blocks, bytes.start, bytes.end));) {
        uses_forget((struct extent){old->start, old->end});
        ranges_remove(&blocks, old);
        pool_give(&guard.pool, old, sizeof(struct device_block));
    }
}

void guard_add_device_block(struct extent bytes, const struct stack *stack, bool pooled)
{
    guard_lock();
    remove_blocks(bytes);
    struct device_block *block = pool_take(&guard.pool, sizeof *block);
    if (block) {
        *block = (struct device_block){{.start = bytes.start, .end = bytes.end}, stack, pooled};
        ranges_insert(&blocks, &block->range);
    }
    if (pooled)
        watch_arguments_in(bytes);
    guard_unlock();
}

void guard_remove_device_blocks(struct extent bytes)
{
    guard_lock();
    remove_blocks(bytes);
    guard_unlock();
}

const struct device_block *device_block_at(uintptr_t address)
{
    return (const struct device_block *)ranges_first(&blocks, address, address + 1);
}

bool guard_has_device_block_at(uintptr_t address)
{
    guard_lock_leaving_lanes();
    bool known = device_block_at(address);
    guard_unlock();
    return known;
}

struct finding_allocation describe_device_memory(uintptr_t address)
{
    const struct device_block *block = device_block_at(address);
    if (!block)
        return (struct finding_allocation){0};
    return (struct finding_allocation){.stack = block->stack,
                                       .base = block->range.start,
                                       .size = block->range.end - block->range.start,
                                       .device = true};
}

void watch_arguments_in(struct extent bytes)
{
    uintptr_t start = guard_status.watched_start, end = start + guard_status.watched_size;
    start = start == end ? bytes.start : smaller(start, bytes.start);
    guard_status.watched_size = larger(end, bytes.end) - start;
    guard_status.watched_start = start;
}
