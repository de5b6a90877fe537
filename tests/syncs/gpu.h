// What this folder's programs share. They use the driver API, and run on the simulated driver or a GPU.
#pragma once

#include <cuda.h>
#include <stdint.h>

// Ends the process with status 2 if the call fails.
#define MUST(call) gpu_check((call), #call)
void gpu_check(CUresult result, const char *call);

#define ADDRESS(pointer) ((CUdeviceptr)(pointer))

// The kernel `gpu_mix` sets *to to this, so its result depends on the order of all that writes either.
static inline uint64_t mixed(uint64_t to, uint64_t from)
{
    return to * 31 + from + 1;
}

// `gpu_mix_through` does so through pointers that it loads, and `gpu_linger` takes `to` milliseconds. Both are for the
// simulated driver alone.
extern CUfunction gpu_mix, gpu_mix_through, gpu_linger;

// A macro, so that the launch is on its user's line.
#define LAUNCH(kernel, stream, to, from) \
    MUST(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&(void *){to}, &(void *){from}}, NULL))

// On each thread, the main one first.
void gpu_start(void);

uint64_t *gpu_managed(size_t size, CUmemAttach_flags flags);
uint64_t *gpu_pinned(size_t size);
uint64_t *gpu_device(size_t size);
CUstream gpu_stream(CUstream_flags flags);
CUevent gpu_event(void);
