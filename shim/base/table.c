#include "shim/base/table.h"

#include <stdatomic.h>

#include "shim/base/lasting.h"

// The key lies just before the entry, and the value just after it.
struct table_entry {
    struct table_entry *next;
    size_t words;
};

uint64_t hash_string(uint64_t hash, const char *string)
{
    for (; string && *string; string++)
        hash = hash_number(hash, (unsigned char)*string);
    return hash_number(hash, 0x100);
}

// Every launch comes through here, so the loop has no multiplication to wait for.
static size_t bucket_of(const uintptr_t *key, size_t words)
{
    uint64_t hash = words;
    for (size_t i = 0; i < words; i++)
        hash = (hash << 7 | hash >> 57) + key[i];
    return hash_number(0, hash) >> (64 - TABLE_BUCKET_BITS);
}

const uintptr_t *table_key(const void *value)
{
    const struct table_entry *entry = (const struct table_entry *)value - 1;
    return (const uintptr_t *)entry - entry->words;
}

static void *chain_find(struct table_entry *entry, const uintptr_t *key, size_t words)
{
    for (; entry; entry = entry->next) {
        if (entry->words != words)
            continue;
        const uintptr_t *stored = (const uintptr_t *)entry - words;
        size_t same = 0;
        while (same < words && stored[same] == key[same])
            same++;
        if (same == words)
            return entry + 1;
    }
    return NULL;
}

void *table_find(const struct table *table, const uintptr_t *key, size_t words)
{
    return chain_find(table->buckets[bucket_of(key, words)], key, words);
}

void *table_add(struct table *table, const uintptr_t *key, size_t words, size_t value_size, bool *added)
{
    struct table_entry *_Atomic *bucket = &table->buckets[bucket_of(key, words)];
    struct table_entry *head = *bucket;
    *added = false;
    void *value = chain_find(head, key, words);
    if (value)
        return value;

    size_t size = words * sizeof *key + sizeof(struct table_entry) + value_size;
    uintptr_t *stored = lasting_allocate(size);
    if (!stored)
        return NULL;
    table->bytes += size;
    for (size_t i = 0; i < words; i++)
        stored[i] = key[i];
    struct table_entry *entry = (struct table_entry *)(stored + words);
    entry->words = words;
    do {
        entry->next = head;
        if (atomic_compare_exchange_strong(bucket, &head, entry)) {
            *added = true;
            return entry + 1;
        }
        value = chain_find(head, key, words);
    } while (!value);
    return value;
}
