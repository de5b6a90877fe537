// The device functions that NVIDIA's Sanitizer API calls before each instruction that uses global memory, with
// kernels=1. Their parameters are that API's, and each returns 0 to let the kernel go on. shim/cuda/patches.c names
// them.
#include "kernels/tensor_map.h"

#define PATCH extern "C" __device__ __noinline__ int

static __device__ footprint_maker maker_of(uint64_t data)
{
    uint64_t grid;
    asm("mov.u64 %0, %%gridid;" : "=l"(grid));
    return footprint_maker_of(data, grid);
}

// Every active thread of a warp is called for an instruction that the warp runs just once.
static __device__ bool is_first_thread()
{
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane == __ffs(__activemask()) - 1;
}

// For a load, `used` may point to a mask of the bytes that the kernel needs.
PATCH umguard_access(uint64_t data, uint64_t, uint64_t address, uint32_t size, uint32_t flags, const uint32_t *used)
{
    if (data)
        footprint_access(maker_of(data), address, size, flags, flags == ACCESS_FLAG_READ && used ? *used : UINT32_MAX);
    return 0;
}

// The last `zeros` bytes are not read. Before version 13.5 the API does not set that parameter.
PATCH umguard_copy_to_shared(uint64_t data, uint64_t, uint64_t source, uint32_t, uint32_t size, uint32_t zeros)
{
    if (source)
        footprint_note(maker_of(data), source, zeros < size ? size - zeros : size, 0);
    return 0;
}

// The low half of `blocks` counts blocks of 16 bytes.
PATCH umguard_bulk_load(uint64_t data, uint64_t, uint64_t source, uint32_t, uint32_t, uint32_t blocks, uint32_t)
{
    if (is_first_thread())
        footprint_note(maker_of(data), source, 16 * (blocks & 0xffff), 0);
    return 0;
}

// If it is `masked`, the high half of `blocks` says which bytes of each block are written.
PATCH umguard_bulk_store(uint64_t data, uint64_t, uint64_t target, uint32_t, uint32_t blocks, uint32_t masked)
{
    uint32_t size = 16 * (blocks & 0xffff);
    if (!is_first_thread())
        return 0;
    for (uint32_t offset = 0, step = masked ? 1 : size; offset < size; offset += step)
        if (!masked || blocks >> (16 + offset % 16) & 1)
            footprint_note(maker_of(data), target + offset, step, FOOTPRINT_WRITES);
    return 0;
}

// A kernel's malloc() may return what another has freed, and the heap's own locking orders the two. That is not
// patched, so the call is noted as a wait for a flag.
PATCH umguard_allocate(uint64_t data, uint64_t, uint64_t address, uint64_t)
{
    if (address)
        footprint_note(maker_of(data), address, 1, FOOTPRINT_STRONG);
    return 0;
}

// Mode 0 loads a plain box.
PATCH umguard_tensor_load(uint64_t data, uint64_t, const uint32_t *map, uint32_t, uint32_t, int32_t x0, int32_t x1,
                          int32_t x2, int32_t x3, int32_t x4, uint32_t, uint32_t, uint32_t, uint32_t mode)
{
    footprint_table *table = maker_of(data).table;
    if (!table || !is_first_thread())
        return 0;
    tensor read;
    const int32_t corner[] = {x0, x1, x2, x3, x4};
    if (table->reads_maps && mode == 0 && tensor_read_map(map, &read))
        tensor_note_box(maker_of(data), &read, corner, 0);
    else
        table->head.unread = 1;
    return 0;
}
