// The CUDA driver as the programs under test use it: found by name at run time, so that one binary serves the
// simulated driver and a real one, and so that a case decides what happens before CUDA is loaded.
#pragma once

#include <cuda.h>

#include "program.h"
#include "tools/sim/sim.h"

#ifdef __cplusplus
extern "C" {
#endif

#define DRIVER_CALLS(X)            \
    X(cuInit)                      \
    X(cuDeviceGetName)             \
    X(cuDevicePrimaryCtxRetain)    \
    X(cuDevicePrimaryCtxReset)     \
    X(cuCtxSetCurrent)             \
    X(cuCtxSynchronize)            \
    X(cuModuleLoadData)            \
    X(cuModuleGetFunction)         \
    X(cuLaunchKernel)              \
    X(cuLaunchHostFunc)            \
    X(cuMemAllocManaged)           \
    X(cuMemHostAlloc)              \
    X(cuMemHostRegister)           \
    X(cuMemHostUnregister)         \
    X(cuMemAlloc)                  \
    X(cuMemFree)                   \
    X(cuMemsetD8)                  \
    X(cuMemcpyAsync)               \
    X(cuMemcpyDtoHAsync)           \
    X(cuStreamCreate)              \
    X(cuStreamDestroy)             \
    X(cuStreamSynchronize)         \
    X(cuStreamWaitEvent)           \
    X(cuStreamAddCallback)         \
    X(cuStreamAttachMemAsync)      \
    X(cuStreamBeginCapture)        \
    X(cuStreamEndCapture)          \
    X(cuGraphInstantiateWithFlags) \
    X(cuGraphLaunch)               \
    X(cuEventCreate)               \
    X(cuEventDestroy)              \
    X(cuEventRecord)               \
    X(cuEventSynchronize)

struct driver {
#define DECLARE(name) __typeof__(name) *name;
    DRIVER_CALLS(DECLARE)
#undef DECLARE
};

extern struct driver driver;
extern CUfunction gpu_add_kernel;

#define CUDA(call) gpu_require(driver.call, __FILE__, __LINE__, #call)
// For the programs that link to the driver.
#define MUST(call) gpu_require(call, __FILE__, __LINE__, #call)
void gpu_require(CUresult result, const char *file, int line, const char *call);

typedef volatile unsigned word;

// Long enough that a host which does not wait sees the old value.
enum { SLOW_US = 20000 };

// Loads the driver and the kernels. Call it again after a reset.
void gpu_start(void);
// Makes the context current on another thread.
void gpu_join(void);

word *gpu_managed(size_t size);
word *gpu_managed_for_host(size_t size);
void *gpu_pinned(size_t size); // zeroed
word *gpu_pinned_word(void);
CUdeviceptr gpu_device(size_t size);
void gpu_free(word *memory);
// Non-blocking.
CUstream gpu_stream(void);
CUevent gpu_event(void);
// Attaches the memory to the stream alone, and waits for that.
void gpu_attach(word *memory, CUstream stream);

// Launches the kernel `add_one`, which waits, then increments the word.
void gpu_add(CUstream stream, word *counter, unsigned microseconds);
// Launches the kernel `await_flag`, which sets `seen` and ends once `flag` is set, or gives up after the limit.
// That is five times as long in tools/guest, where a report alone can take seconds.
void gpu_await(CUstream stream, word *flag, word *seen, unsigned limit_ms);
// Launches a kernel that ends in CUDA_ERROR_ILLEGAL_ADDRESS. Only the simulated driver has it.
void gpu_fail(CUstream stream);

// These are for the simulated driver too: one of its controls, and a launch of a kernel that is made on the spot.
void *gpu_control(const char *name);
void gpu_run(CUstream stream, const char *name, umguard_sim_body *body, size_t count, const size_t *sizes,
             void **arguments);

// Keeps the stream busy for SLOW_US, with no memory that the host can reach.
void gpu_delay(CUstream stream);

// Shows that the host has not waited. The kernel keeps the stream busy until gpu_release, which syncs and says
// "released 1", or "released 0" if the kernel had given up. It writes that number to `given`, which may be NULL.
void gpu_hold(CUstream stream, word *given);
void gpu_release(void);

void gpu_sync(void);

// Whether WITH_SYNC is in the environment: it turns a case into the correct program that the cured one must equal.
bool gpu_with_sync(void);
// The sync that a case leaves out, unless gpu_with_sync.
void gpu_missing_sync(void);

// The bug in short: launches a slow increment, reads the word without a sync, prints it, and then syncs.
void gpu_touch_early(word *counter);
// Starts the GPU and returns 256 managed bytes, whose first word gpu_touch_early has taken from 0 to 1.
word *gpu_start_and_touch(void);

#ifdef __cplusplus
}
#endif
