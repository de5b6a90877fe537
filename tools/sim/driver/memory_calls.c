// The entry points that allocate, free and describe memory.
#include "tools/sim/driver/capture.h"
#include "tools/sim/driver/machine.h"
#include "tools/sim/driver/pause.h"

enum { PITCH_ALIGNMENT = 512 };

// `address` points to a CUdeviceptr or to a pointer.
static CUresult allocate(void *address, struct allocation wanted)
{
    ENTER();
    TRY(context_enter(&wanted.context));
    TRY(capture_check_unsafe_call());
    REQUIRE(address);
    wanted.device = wanted.context->device;
    struct allocation *made;
    TRY(memory_allocate(wanted, &made));
    __builtin_memcpy(address, &made->start, sizeof made->start);
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size)
{
    return allocate(address, (struct allocation){PAGES_DEVICE, .size = size});
}

CUresult cuMemAllocPitch(CUdeviceptr *address, size_t *pitch, size_t width, size_t height, unsigned element_size)
{
    REQUIRE(pitch && (element_size == 4 || element_size == 8 || element_size == 16));
    if (width > MACHINE_MEMORY || (width && height > MACHINE_MEMORY / width))
        return CUDA_ERROR_OUT_OF_MEMORY;
    *pitch = (width + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT;
    return cuMemAlloc(address, *pitch * height);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flag)
{
    REQUIRE(flag == CU_MEM_ATTACH_GLOBAL || flag == CU_MEM_ATTACH_HOST);
    return allocate(address, (struct allocation){PAGES_MANAGED, .size = size, .access.first = flag});
}

CUresult cuMemHostAlloc(void **address, size_t size, unsigned flags)
{
    REQUIRE(flags <= (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED));
    return allocate(address, (struct allocation){PAGES_PINNED, .size = size});
}

CUresult cuMemAllocHost(void **address, size_t size)
{
    return cuMemHostAlloc(address, size, 0);
}

CUresult cuMemHostRegister(void *start, size_t size, unsigned flags)
{
    REQUIRE(start && flags < 2 * CU_MEMHOSTREGISTER_READ_ONLY);
    return allocate(&start, (struct allocation){PAGES_REGISTERED, .start = start, .size = size});
}

static struct allocation *find_freeable(CUdeviceptr address, unsigned kinds)
{
    struct allocation *allocation = memory_find(address);
    if (!allocation || address != (CUdeviceptr)allocation->start || allocation->internal)
        return NULL;
    enum pages_kind freed_as = allocation->pool ? PAGES_DEVICE : allocation->kind;
    return kinds & 1U << freed_as ? allocation : NULL;
}

static CUresult release(CUdeviceptr address, unsigned kinds, bool is_sync, CUresult not_found)
{
    PAUSE_AROUND(FREE);
    ENTER();
    TRY(capture_check_unsafe_call());
    struct allocation *allocation = find_freeable(address, kinds);
    if (!allocation)
        return not_found;
    allocation->internal = true; // against a second free during the wait
    struct context *context;
    if (!allocation->pool && context_find(NULL, &context) == CUDA_SUCCESS)
        context_wait(context, is_sync);
    if (memory_find(address) == allocation)
        memory_free(allocation);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address)
{
    return release(address, 1U << PAGES_DEVICE | 1U << PAGES_MANAGED, true,
                   address ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS);
}

CUresult cuMemFreeHost(void *address)
{
    return release((CUdeviceptr)address, 1U << PAGES_PINNED, false, address ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS);
}

CUresult cuMemHostUnregister(void *address)
{
    return release((CUdeviceptr)address, 1U << PAGES_REGISTERED, false, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
}

static bool is_pinned(const struct allocation *allocation)
{
    return allocation && (allocation->kind == PAGES_PINNED || allocation->kind == PAGES_REGISTERED);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *host, unsigned flags)
{
    ENTER();
    REQUIRE(address && !flags && is_pinned(memory_find((CUdeviceptr)host)));
    *address = (CUdeviceptr)host;
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *available, size_t *total)
{
    ENTER();
    struct context *context;
    TRY(context_enter(&context));
    if (available)
        *available = MACHINE_MEMORY - memory_used(context->device);
    if (total)
        *total = MACHINE_MEMORY;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr *start, size_t *size, CUdeviceptr address)
{
    ENTER();
    const struct allocation *allocation = memory_find(address);
    if (!allocation)
        return CUDA_ERROR_NOT_FOUND;
    if (start)
        *start = (CUdeviceptr)allocation->start;
    if (size)
        *size = allocation->size;
    return CUDA_SUCCESS;
}

// For pageable memory, each attribute has its empty value.
static CUresult describe(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    static const struct allocation pageable = {.device = CU_DEVICE_INVALID};
    const struct allocation *found = memory_find(address), *allocation = found ? found : &pageable;
    REQUIRE(value);
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        *(CUcontext *)value = allocation->context ? allocation->context->handle : NULL;
        break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)value = is_pinned(found) ? CU_MEMORYTYPE_HOST : found ? CU_MEMORYTYPE_DEVICE : 0;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        *(CUdeviceptr *)value = found ? address : 0;
        break;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        *(void **)value = found && found->kind == PAGES_DEVICE ? NULL : (void *)address;
        break;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        *(unsigned long long *)value = allocation->id;
        break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *(unsigned *)value = memory_is_managed(found);
        break;
    case CU_POINTER_ATTRIBUTE_MAPPED:
        *(unsigned *)value = found != NULL;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)value = allocation->device;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        *(CUdeviceptr *)value = (CUdeviceptr)allocation->start;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        *(size_t *)value = allocation->size;
        break;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        *(CUmemoryPool *)value = allocation->pool;
        break;
    default:
        return base_lacks("this pointer attribute");
    }
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    ENTER();
    REQUIRE(memory_find(address));
    return describe(value, attribute, address);
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values, CUdeviceptr address)
{
    ENTER();
    REQUIRE(count && attributes && values);
    for (unsigned i = 0; i < count; i++)
        TRY(describe(values[i], attributes[i], address));
    return CUDA_SUCCESS;
}
