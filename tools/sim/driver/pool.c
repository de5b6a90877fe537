#include "tools/sim/driver/pool.h"

#include <stdlib.h>

#include "tools/sim/driver/capture.h"
#include "tools/sim/driver/hint.h"
#include "tools/sim/driver/machine.h"
#include "tools/sim/driver/schedule.h"

struct pool {
    enum pages_kind kind;
    struct choice *choice;
    uint64_t release_threshold;
};

// The pools that serve one type of memory in one location.
struct choice {
    CUmemoryPool initial, current;
};

static const struct handle_kind pool_kind = {free};
static struct choice choices[2][MACHINE_MAX_DEVICES + 1];

static CUresult describe(const CUmemLocation *location, CUmemAllocationType type, struct pool *pool)
{
    bool managed = type == CU_MEM_ALLOCATION_TYPE_MANAGED;
    REQUIRE(location && (managed ? machine.version >= 13000 : type == CU_MEM_ALLOCATION_TYPE_PINNED));
    REQUIRE(managed || location->type != CU_MEM_LOCATION_TYPE_INVALID);
    bool on_device = location->type == CU_MEM_LOCATION_TYPE_DEVICE;
    if (on_device)
        TRY(machine_check_device(location->id));
    *pool =
        (struct pool){on_device ? PAGES_DEVICE : PAGES_PINNED, &choices[managed][on_device ? location->id + 1 : 0], 0};
    if (managed)
        pool->kind = PAGES_MANAGED;
    return CUDA_SUCCESS;
}

static CUmemoryPool create(const struct pool *pool)
{
    return handle_create(&pool_kind, base_duplicate(pool, sizeof *pool), NULL);
}

static CUresult get(CUmemoryPool *handle, const CUmemLocation *location, CUmemAllocationType type, bool current)
{
    struct pool pool;
    REQUIRE(handle);
    TRY(describe(location, type, &pool));
    if (current && pool.choice->current) {
        *handle = pool.choice->current;
        return CUDA_SUCCESS;
    }
    // As reported from WSL2, where a managed pool can still be created.
    if (pool.kind == PAGES_MANAGED && machine.fault)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (!pool.choice->initial)
        pool.choice->initial = create(&pool);
    *handle = pool.choice->initial;
    return CUDA_SUCCESS;
}

// Device memory whose free is still queued in the stream is safe for the stream's later work. NULL if there is none.
static struct allocation *cancel_free(struct stream *stream, CUmemoryPool pool, size_t size)
{
    struct task *latest = NULL;
    struct operation *operation;
    STAILQ_FOREACH(operation, &stream->queue, link) {
        const struct allocation *freed = operation->task.kind == TASK_FREE ? operation->task.freed : NULL;
        if (freed && freed->kind == PAGES_DEVICE && freed->pool == pool && freed->size == size)
            latest = &operation->task;
    }
    if (!latest)
        return NULL;
    latest->kind = TASK_EMPTY;
    return latest->freed;
}

CUresult pool_allocate(CUdeviceptr *address, size_t size, CUmemoryPool handle, struct stream *stream)
{
    CUmemLocation here = hint_location(stream->context->device);
    REQUIRE(address);
    TRY(capture_refuse(stream));
    if (!handle)
        TRY(get(&handle, &here, CU_MEM_ALLOCATION_TYPE_PINNED, true));
    FIND(pool, pool, handle);
    *address = 0;
    if (!size)
        return CUDA_SUCCESS;
    struct allocation *made = cancel_free(stream, handle, size);
    if (made)
        memory_renew(made);
    else
        TRY(memory_allocate((struct allocation){pool->kind, .size = size, .device = here.id, .pool = handle,
                                                .access.first = CU_MEM_ATTACH_GLOBAL},
                            &made));
    schedule_add(stream, &(struct task){.kind = TASK_EMPTY}, NULL);
    *address = (CUdeviceptr)made->start;
    return CUDA_SUCCESS;
}

CUresult pool_free(CUdeviceptr address, struct stream *stream)
{
    TRY(capture_refuse(stream));
    if (!address)
        return CUDA_SUCCESS;
    struct allocation *allocation = memory_find(address);
    REQUIRE(allocation && address == (CUdeviceptr)allocation->start && !allocation->internal);
    if (!allocation->pool && allocation->kind != PAGES_DEVICE)
        return CUDA_ERROR_NOT_SUPPORTED;
    allocation->internal = true;
    allocation->context = NULL;
    schedule_add(stream, &(struct task){TASK_FREE, .freed = allocation}, NULL);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *handle, const CUmemPoolProps *properties)
{
    ENTER();
    REQUIRE(handle && properties);
    struct pool pool;
    TRY(describe(&properties->location, properties->allocType, &pool));
    *handle = create(&pool);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool handle)
{
    ENTER();
    FIND(pool, pool, handle);
    REQUIRE(pool->choice->initial != handle);
    if (pool->choice->current == handle)
        pool->choice->current = NULL;
    return handle_destroy(&pool_kind, handle);
}

// Every device reaches every pool already.
CUresult cuMemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc *grants, size_t count)
{
    ENTER();
    FIND(pool, pool, handle);
    REQUIRE(grants);
    for (size_t i = 0; i < count; i++)
        if (grants[i].location.type == CU_MEM_LOCATION_TYPE_DEVICE)
            TRY(machine_check_device(grants[i].location.id));
    return CUDA_SUCCESS;
}

// What a pool keeps for reuse does not count as used memory, so there is nothing to trim.
CUresult cuMemPoolTrimTo(CUmemoryPool handle, size_t kept)
{
    (void)kept;
    ENTER();
    FIND(pool, pool, handle);
    return CUDA_SUCCESS;
}

CUresult cuMemGetDefaultMemPool(CUmemoryPool *pool, CUmemLocation *location, CUmemAllocationType type)
{
    ENTER();
    return get(pool, location, type, false);
}

CUresult cuMemGetMemPool(CUmemoryPool *pool, CUmemLocation *location, CUmemAllocationType type)
{
    ENTER();
    return get(pool, location, type, true);
}

CUresult cuMemSetMemPool(CUmemLocation *location, CUmemAllocationType type, CUmemoryPool handle)
{
    ENTER();
    FIND(pool, pool, handle);
    struct pool wanted;
    TRY(describe(location, type, &wanted));
    REQUIRE(wanted.choice == pool->choice);
    pool->choice->current = handle;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    return cuMemGetDefaultMemPool(pool, &(CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, device},
                                  CU_MEM_ALLOCATION_TYPE_PINNED);
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device)
{
    return cuMemGetMemPool(pool, &(CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, device}, CU_MEM_ALLOCATION_TYPE_PINNED);
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool)
{
    return cuMemSetMemPool(&(CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, device}, CU_MEM_ALLOCATION_TYPE_PINNED, pool);
}

static CUresult find_threshold(CUmemoryPool handle, CUmemPool_attribute attribute, const void *value,
                               uint64_t **threshold)
{
    FIND(pool, pool, handle);
    REQUIRE(value);
    *threshold = &pool->release_threshold;
    return attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ? CUDA_SUCCESS : base_lacks("this pool attribute");
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER();
    uint64_t *threshold;
    TRY(find_threshold(pool, attribute, value, &threshold));
    *threshold = *(uint64_t *)value;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER();
    uint64_t *threshold;
    TRY(find_threshold(pool, attribute, value, &threshold));
    *(uint64_t *)value = *threshold;
    return CUDA_SUCCESS;
}
