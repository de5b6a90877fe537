#include "tools/sim/driver/uses.h"

#include "kernels/footprints.h"
#include "tools/sim/driver/memory.h"
#include "tools/sim/driver/task.h"

enum { ACCESS_FLAG_GPU_SCOPE = 0x40 };

// Of this model, so that a launch needs no memory on a thread of the device.
static _Thread_local __attribute__((tls_model("initial-exec"))) struct running {
    const struct kernel_task *kernel;
    CUresult error;
} running;

void uses_begin(const struct kernel_task *kernel)
{
    running = (struct running){kernel, CUDA_SUCCESS};
}

CUresult uses_end(void)
{
    running.kernel = NULL;
    return running.error;
}

// The table must be at the device's address, and the access at the program's.
static CUresult translate(struct footprint_maker *maker, const void **address)
{
    LOCK();
    const struct footprint_table *table = maker->table;
    const struct allocation *allocation = memory_find((CUdeviceptr)table);
    if (table && !(allocation && memory_holds(allocation, (CUdeviceptr)table, sizeof *table)))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    maker->table = pages_reach(table);
    *address = sight_program_address(&running.kernel->sight, *address);
    return CUDA_SUCCESS;
}

static void note(const void *address, size_t size, bool write, uint32_t scope)
{
    if (!running.kernel || !running.kernel->patch.present || running.error)
        return;
    struct footprint_maker maker = footprint_maker_of(running.kernel->patch.data, running.kernel->patch.grid);
    running.error = running.kernel->patch.has_data ? translate(&maker, &address) : CUDA_ERROR_ILLEGAL_ADDRESS;
    if (!running.error)
        footprint_access(maker, (uintptr_t)address, size, scope | (write ? ACCESS_FLAG_WRITE : ACCESS_FLAG_READ),
                         UINT32_MAX);
}

void uses_note(const void *address, size_t size, bool write)
{
    note(address, size, write, 0);
}

void uses_note_atomic(const void *address, size_t size, bool write)
{
    note(address, size, write, ACCESS_FLAG_GPU_SCOPE);
}
