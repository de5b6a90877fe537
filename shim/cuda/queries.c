// What the program is told about devices and pointers: the device is as `present` says, and a served allocation is
// managed memory with its own base and size. A pinned allocation that umguard has padded keeps its size too.
#include "shim/cuda/calls.h"

// Whether the program itself asks for concurrentManagedAccess. The CUDA runtime reads every attribute as it starts,
// whatever the program goes on to use, and comes to the limits on textures before this one.
static bool asks_for_concurrency(int attribute)
{
    static THREAD_LOCAL bool reading_all;
    bool asks = attribute == DRV_ATTRIBUTE_CONCURRENT_ACCESS && !reading_all;
    if (attribute == DRV_ATTRIBUTE_TEXTURE_WIDTH || attribute == DRV_ATTRIBUTE_CONCURRENT_ACCESS)
        reading_all = attribute == DRV_ATTRIBUTE_TEXTURE_WIDTH;
    return asks;
}

cu_result ask_device(const struct driver_call *call, int *value, int attribute)
{
    cu_result result = call_make(call);
    if (result != DRV_SUCCESS || !policy.watches_managed)
        return result;
    if (policy.present == PRESENT_FULL && attribute == DRV_ATTRIBUTE_CONCURRENT_ACCESS)
        *value = 1;
    if (policy.present == PRESENT_LIMITED && guard_status.gate != GATE_NATIVE &&
        (attribute == DRV_ATTRIBUTE_CONCURRENT_ACCESS || attribute == DRV_ATTRIBUTE_PAGEABLE_ACCESS ||
         attribute == DRV_ATTRIBUTE_HOST_PAGE_TABLES || attribute == DRV_ATTRIBUTE_DIRECT_HOST_ACCESS))
        *value = 0;
    if (asks_for_concurrency(attribute) && *value)
        guard_status.counts_on_full_device = !guard_status.machine.limited;
    return result;
}

static bool find_resized(cu_pointer pointer, struct buffer_facts *buffer)
{
    return guard_buffer_at(pointer, buffer) && buffer->kind->padded;
}

cu_result ask_pointer(const struct driver_call *call, size_t count, const int *attributes, void *const *values,
                      cu_pointer pointer)
{
    struct buffer_facts buffer;
    cu_result result = call_make(call);
    if (result != DRV_SUCCESS || !find_resized(pointer, &buffer))
        return result;
    for (size_t i = 0; i < count; i++) {
        if (attributes[i] == DRV_POINTER_RANGE_SIZE)
            *(size_t *)values[i] = buffer.bytes.end - buffer.bytes.start;
        else if (!buffer.kind->served)
            continue;
        else if (attributes[i] == DRV_POINTER_IS_MANAGED)
            *(bool *)values[i] = true; // the driver has cleared however many bytes it takes this to have
        else if (attributes[i] == DRV_POINTER_MEMORY_TYPE)
            *(int *)values[i] = DRV_MEMORY_DEVICE;
        else if (attributes[i] == DRV_POINTER_RANGE_START)
            *(cu_pointer *)values[i] = buffer.bytes.start;
        else if (attributes[i] == DRV_POINTER_BUFFER_ID)
            *(uint64_t *)values[i] = buffer.id | UINT64_C(1) << 62; // apart from the driver's
    }
    return result;
}

cu_result ask_extent(const struct driver_call *call, cu_pointer *base, size_t *size, cu_pointer pointer)
{
    struct buffer_facts buffer;
    cu_result result = call_make(call);
    if (result != DRV_SUCCESS || !find_resized(pointer, &buffer))
        return result;
    if (base)
        *base = buffer.bytes.start;
    if (size)
        *size = buffer.bytes.end - buffer.bytes.start;
    return result;
}
