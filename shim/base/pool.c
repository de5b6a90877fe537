#include "shim/base/pool.h"

#include <string.h>
#include <sys/mman.h>

enum { CHUNK = 256 << 10 };

static size_t class_of(size_t size)
{
    return (size - 1) / POOL_GRAIN;
}

static void *map(struct pool *pool, size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory != MAP_FAILED)
        return memory;
    pool->exhausted = true;
    return NULL;
}

void *pool_take(struct pool *pool, size_t size)
{
    size_t class = class_of(size);
    if (class >= POOL_CLASSES)
        return map(pool, size);

    size = (class + 1) * POOL_GRAIN;
    void *memory = pool->spare[class];
    if (memory) {
        pool->spare[class] = *(void **)memory;
        return memset(memory, 0, size);
    }
    if ((size_t)(pool->end - pool->next) < size) {
        char *chunk = map(pool, CHUNK);
        if (!chunk)
            return NULL;
        pool->next = chunk;
        pool->end = chunk + CHUNK;
    }
    memory = pool->next;
    pool->next += size;
    return memory;
}

void pool_give(struct pool *pool, void *memory, size_t size)
{
    if (!memory)
        return;
    size_t class = class_of(size);
    if (class >= POOL_CLASSES) {
        munmap(memory, size);
        return;
    }
    *(void **)memory = pool->spare[class];
    pool->spare[class] = memory;
}
