// A library that gives a program which knows nothing of CUDA locked managed memory and a download in flight. The
// program never touches either, and never syncs.
#include <stdlib.h>

#include "tests/support/programs/gpu.h"

void keep_gpu_busy(void);
void keep_gpu_busy(void)
{
    static bool busy;
    if (busy)
        return;
    busy = true;
    gpu_start();
    CUstream stream = gpu_stream();
    word *counter = gpu_managed(sizeof *counter);
    void *target = gpu_pinned(256);
    CUdeviceptr source = gpu_device(100);
    gpu_add(stream, counter, 0);
    CUDA(cuMemcpyDtoHAsync(target, source, 100, stream));
    say("the GPU is busy");
}

// For a program that does its work in forked children, where a parent's CUDA could not be used.
__attribute__((constructor)) static void at_load(void)
{
    if (getenv("BUSY_IN_CHILDREN"))
        pthread_atfork(NULL, NULL, keep_gpu_busy);
}
