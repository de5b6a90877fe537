#include "tools/sim/driver/memory.h"

#include <stdlib.h>

#include "tools/sim/driver/machine.h"
#include "tools/sim/driver/uvm.h"

struct allocations memory_allocations;

static size_t used[MACHINE_MAX_DEVICES], pinned;
static uint64_t last_id;

static size_t device_bytes(const struct allocation *allocation)
{
    return allocation->kind == PAGES_PINNED || allocation->kind == PAGES_REGISTERED ? 0 : allocation->size;
}

CUresult memory_allocate(struct allocation wanted, struct allocation **made)
{
    REQUIRE(wanted.size);
    if (memory_is_managed(&wanted) && !machine.devices[wanted.device]->managed)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (wanted.size > MACHINE_MEMORY || used[wanted.device] + device_bytes(&wanted) > MACHINE_MEMORY ||
        pinned + wanted.size - device_bytes(&wanted) > machine.most_pinned)
        return CUDA_ERROR_OUT_OF_MEMORY;

    struct allocation *allocation = base_duplicate(&wanted, sizeof wanted);
    bool pooled = machine.uvm && wanted.pool && wanted.kind == PAGES_MANAGED;
    bool reusable = pooled || (wanted.pool && wanted.kind == PAGES_DEVICE);
    CUresult result = CUDA_SUCCESS;
    if (wanted.kind == PAGES_REGISTERED)
        result = pages_register(wanted.start, wanted.size, allocation);
    else if (!(allocation->start = pages_take(pooled ? PAGES_POOLED : wanted.kind, wanted.size, reusable, allocation)))
        result = CUDA_ERROR_OUT_OF_MEMORY;
    if (result) {
        free(allocation);
        return result;
    }
    allocation->id = ++last_id;
    used[allocation->device] += device_bytes(allocation);
    pinned += allocation->size - device_bytes(allocation);
    LIST_INSERT_HEAD(&memory_allocations, allocation, link);
    if (memory_is_managed(allocation))
        access_add(allocation);
    *made = allocation;
    return CUDA_SUCCESS;
}

void memory_renew(struct allocation *allocation)
{
    allocation->id = ++last_id;
    allocation->internal = false;
}

void memory_free(struct allocation *allocation)
{
    if (memory_is_managed(allocation))
        access_remove(allocation);
    pages_give_back(allocation->start);
    used[allocation->device] -= device_bytes(allocation);
    pinned -= allocation->size - device_bytes(allocation);
    LIST_REMOVE(allocation, link);
    free(allocation);
}

void memory_free_owned(const struct context *context)
{
    for (struct allocation *allocation = LIST_FIRST(&memory_allocations), *next; allocation; allocation = next) {
        next = LIST_NEXT(allocation, link);
        if (allocation->context == context)
            memory_free(allocation);
    }
}

size_t memory_used(CUdevice device)
{
    return used[device];
}

void memory_move(CUdeviceptr address, size_t size, bool to_host)
{
    const struct allocation *allocation = memory_find(address);
    if (machine.uvm && memory_is_managed(allocation) && memory_holds(allocation, address, size))
        (to_host ? uvm_bring_to_host : uvm_take_from_host)((char *)address, size);
}

struct allocation *memory_find(CUdeviceptr address)
{
    struct allocation *allocation = pages_owner((void *)address);
    return allocation && address - (CUdeviceptr)allocation->start < allocation->size ? allocation : NULL;
}
