#include "shim/base/map.h"

enum { FIRST_CAPACITY = 32 };

static size_t home(const struct map *map, uintptr_t key)
{
    return hash_word(key) & (map->capacity - 1);
}

// The key's slot, or the empty one where it would go.
static struct map_slot *probe(const struct map *map, uintptr_t key)
{
    size_t index = home(map, key);
    while (map->slots[index].key && map->slots[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->slots[index];
}

void *map_get(const struct map *map, uintptr_t key)
{
    return map->count ? probe(map, key)->value : NULL;
}

static bool grow(struct map *map, struct pool *pool)
{
    struct map larger = {.capacity = map->capacity ? 2 * map->capacity : FIRST_CAPACITY, .count = map->count};
    larger.slots = pool_take(pool, larger.capacity * sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].key)
            *probe(&larger, map->slots[i].key) = map->slots[i];
    map_clear(map, pool);
    *map = larger;
    return true;
}

bool map_put(struct map *map, struct pool *pool, uintptr_t key, void *value)
{
    if (2 * map->count >= map->capacity && !grow(map, pool))
        return false;
    struct map_slot *slot = probe(map, key);
    map->count += !slot->key;
    *slot = (struct map_slot){key, value};
    return true;
}

void *map_obtain(struct map *map, struct pool *pool, uintptr_t key, size_t size)
{
    void *record = map_get(map, key);
    if (record)
        return record;
    record = pool_take(pool, size);
    if (record && map_put(map, pool, key, record))
        return record;
    pool_give(pool, record, size);
    return NULL;
}

void *map_remove(struct map *map, uintptr_t key)
{
    struct map_slot *slot = map->count ? probe(map, key) : NULL;
    if (!slot || !slot->key)
        return NULL;
    void *value = slot->value;

    // Later keys move back into the hole, so that a table with much churn needs no tombstones.
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(slot - map->slots);
    for (size_t i = (hole + 1) & mask; map->slots[i].key; i = (i + 1) & mask) {
        if (((i - home(map, map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole] = (struct map_slot){0};
    map->count--;
    return value;
}

void map_clear(struct map *map, struct pool *pool)
{
    pool_give(pool, map->slots, map->capacity * sizeof *map->slots);
    *map = (struct map){0};
}
