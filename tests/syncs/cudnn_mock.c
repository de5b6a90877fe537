// Does what cudnnCreate does: it makes a stream of its own, fills its own memory there, and never waits for that.
#include "tests/syncs/gpu.h"

static CUstream stream;

int cudnnCreate(uint64_t *memory)
{
    return cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) || cuMemsetD32Async(ADDRESS(memory), 0, 1, stream);
}

// Uses the program's memory in that stream, so the program must have synced.
int cudnnTransform(uint64_t *memory)
{
    return cuMemsetD32Async(ADDRESS(memory), 0, 1, stream);
}

// Stands for PyTorch's function of this name, which fills a block that its allocator has just handed out.
int pin_memory(uint64_t *memory)
{
    *memory = 1;
    return 0;
}
