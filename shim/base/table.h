// A hash table that only grows, keyed by an array of words. Lock-free, so it may be used in a signal handler and across
// fork. A zeroed table is empty.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TABLE_BUCKET_BITS = 12 };

struct table {
    struct table_entry *_Atomic buckets[1 << TABLE_BUCKET_BITS];
    _Atomic size_t bytes; // taken by its entries
};

// The value stored for the key, or NULL.
void *table_find(const struct table *table, const uintptr_t *key, size_t words);

// The value stored for the key, which starts as `value_size` zero bytes. Of the threads that race to add a key, just
// one gets `*added`. NULL when there is no memory left.
void *table_add(struct table *table, const uintptr_t *key, size_t words, size_t value_size, bool *added);

// The table's own copy of the key under which `value` is stored.
const uintptr_t *table_key(const void *value);

// Folds a string, which may be NULL, or a number into a hash that is the same on every machine.
uint64_t hash_string(uint64_t hash, const char *string);

static inline uint64_t hash_number(uint64_t hash, uint64_t number)
{
    hash = (hash ^ number) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}
