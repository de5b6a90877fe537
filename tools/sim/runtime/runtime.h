// The simulated runtime's way to the driver, which it finds as NVIDIA's does, and each thread's context and last error.
#pragma once

#include <cuda_runtime_api.h>
#include <interop.h>
#include <stdbool.h>

#include "tools/sim/sim.h"

struct driver_calls {
#define CALL(name, suffix, version, form) __typeof__(name) *to_##name;
#define OTHER_CALL(member, parameters, name, suffix, version, form) CUresult(*to_##member) parameters;
#include "tools/sim/runtime/driver_calls.h"
#undef CALL
#undef OTHER_CALL
};

// With neither form of cuGetProcAddress, calls are found with dlsym.
struct finder {
    void *library;
    __typeof__(cuGetProcAddress_v2) *by_v2;
    CUresult (*by_v1)(const char *name, void **function, int version, cuuint64_t flags);
};

// As CUDART_VERSION: the release that this library stands in for.
extern const int runtime_version;

// Written once, by the first runtime_start. A call that is newer than the driver or the runtime is NULL.
struct runtime {
    struct driver_calls legacy, per_thread;
    struct finder finder;
    bool uses_libraries; // and not modules
    umguard_sim_register_kernel_fn *register_kernel;
    umguard_sim_register_variable_fn *register_variable;
};

extern struct runtime runtime;

// The files of entry points that have a per-thread form are compiled twice, and the header renames what they define.
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define CALLS runtime.per_thread
#define PTSZ "_ptsz"
#else
#define CALLS runtime.legacy
#define PTSZ ""
#endif

#define DRIVER(name, ...) \
    runtime_note(CALLS.to_##name ? (cudaError_t)CALLS.to_##name(__VA_ARGS__) : cudaErrorCallRequiresNewerDriver)

#define TRY(call)                        \
    do {                                 \
        cudaError_t failed = (call);     \
        if (failed)                      \
            return runtime_note(failed); \
    } while (0)

#define REQUIRE(condition) TRY((condition) ? cudaSuccess : cudaErrorInvalidValue)

// The whole body of an entry point that is one call to the driver, in the thread's context.
#define FORWARD(name, ...) \
    TRY(runtime_enter());  \
    return runtime_note(CALLS.to_##name ? (cudaError_t)CALLS.to_##name(__VA_ARGS__) : cudaErrorCallRequiresNewerDriver)

// Defines an entry point that only nvcc's generated code declares, or a header that NVIDIA's wheels of nvcc lack.
#define UNDECLARED(type, name, parameters) \
    type name parameters;                  \
    type name parameters

// Defines an entry point whose parameters differ from those that CUDA 13's headers give to `symbol`, a string.
#define EXPORT_AS(symbol, function, parameters)      \
    cudaError_t function parameters __asm__(symbol); \
    cudaError_t function parameters

#define UNUSED __attribute__((unused))

// Keeps an error for cudaGetLastError, and returns it.
cudaError_t runtime_note(cudaError_t error);

cudaError_t runtime_start(void);

// Also makes a context current, if none is.
cudaError_t runtime_enter(void);

// Makes the device's primary context active.
cudaError_t runtime_context(int device, CUcontext *context);
