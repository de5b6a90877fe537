// Does what cudnnCreate does: it makes a stream of its own, fills its own memory there, and never waits for that.
#include "tests/syncs/gpu.h"

int make_handle(uint64_t *memory)
{
    CUstream stream;
    return cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) || cuMemsetD32Async(ADDRESS(memory), 0, 1, stream);
}
