// A hash table from non-zero words to pointers. A zeroed map is empty. The caller provides the locking, and
// all of it may run in a signal handler.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shim/base/pool.h"

struct map_slot {
    uintptr_t key;
    void *value;
};

struct map {
    struct map_slot *slots;
    size_t capacity, count;
};

static inline uint64_t hash_word(uint64_t word)
{
    word = (word ^ (word >> 32)) * 0x9e3779b97f4a7c15U;
    word = (word ^ (word >> 29)) * 0xd6e8feb86659fd93U;
    return word ^ (word >> 32);
}

// A quick place in a small cache, whose size is a power of two.
static inline size_t hash_index(uint64_t word, size_t size)
{
    return word * 0x9e3779b97f4a7c15U / (UINT64_MAX / size + 1);
}

void *map_get(const struct map *map, uintptr_t key);

// False when there is no memory for it.
bool map_put(struct map *map, struct pool *pool, uintptr_t key, void *value);

// The key's record, which is made of `size` zeroed bytes if there is none. NULL when there is no memory for it.
void *map_obtain(struct map *map, struct pool *pool, uintptr_t key, size_t size);

// Returns what was there.
void *map_remove(struct map *map, uintptr_t key);

void map_clear(struct map *map, struct pool *pool);

// The body must not change the map.
#define MAP_EACH(slot, map)                                                                          \
    for (const struct map_slot *slot = (map)->slots; slot != (map)->slots + (map)->capacity; slot++) \
        if (slot->key)
