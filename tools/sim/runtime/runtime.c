#include "tools/sim/runtime/runtime.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/sim/errors.h"
#include "tools/sim/runtime/image.h"

enum { MAX_DEVICES = 8, FIRST_PER_THREAD_VERSION = 7000 };

struct runtime runtime;

static cudaError_t start_result;
static pthread_mutex_t primary_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    _Atomic CUcontext handle;
    atomic_bool active;
} primaries[MAX_DEVICES];
static _Thread_local cudaError_t last_error;

cudaError_t runtime_note(cudaError_t error)
{
    if (error && error != cudaErrorNotReady)
        last_error = error;
    return error;
}

static void *find(const struct finder *finder, const char *name, const char *symbol, int version, bool per_thread)
{
    cuuint64_t flags = per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : CU_GET_PROC_ADDRESS_DEFAULT;
    void *function = NULL;
    if (version > runtime_version)
        return NULL;
    if (per_thread && version < FIRST_PER_THREAD_VERSION)
        version = FIRST_PER_THREAD_VERSION;
    if (finder->by_v2)
        finder->by_v2(name, &function, version, flags, NULL);
    else if (finder->by_v1)
        finder->by_v1(name, &function, version, flags);
    else
        function = dlsym(finder->library, symbol);
    return function;
}

static void find_calls(const struct finder *finder)
{
#define FIND(member, name, symbol, version, form)                       \
    runtime.legacy.member = find(finder, name, symbol, version, false); \
    runtime.per_thread.member = *form ? find(finder, name, symbol form, version, true) : (void *)runtime.legacy.member;
#define CALL(name, suffix, version, form) FIND(to_##name, #name, #name #suffix, version, #form)
#define OTHER_CALL(member, parameters, name, suffix, version, form) \
    FIND(to_##member, #name, #name #suffix, version, #form)
#include "tools/sim/runtime/driver_calls.h"
}

// NVIDIA's runtime asks cuGetProcAddress for itself, and goes on with the answer.
static void find_finder(struct finder *finder)
{
    if (runtime_version >= 12000)
        finder->by_v2 = dlsym(finder->library, "cuGetProcAddress_v2");
    if (runtime_version >= 11030 && !finder->by_v2)
        finder->by_v1 = dlsym(finder->library, "cuGetProcAddress");
    if (finder->by_v2)
        finder->by_v2 = find(finder, "cuGetProcAddress", NULL, 12000, false);
    else if (finder->by_v1)
        finder->by_v1 = find(finder, "cuGetProcAddress", NULL, 11030, false);
}

static cudaError_t load_driver(void)
{
    struct finder finder = {.library = dlopen("libcuda.so.1", RTLD_NOW)};
    runtime.register_kernel = finder.library ? dlsym(finder.library, "umguard_sim_register_kernel") : NULL;
    if (!runtime.register_kernel) {
        fputs("simulated CUDA runtime: the simulated driver is not in place. Use `umguard simulate`, or put this "
              "library's folder first in LD_LIBRARY_PATH.\n",
              stderr);
        return cudaErrorInsufficientDriver;
    }
    runtime.register_variable = dlsym(finder.library, "umguard_sim_register_variable");

    const char *lookup = getenv("UMGUARD_SIM_LOOKUP");
    if (!lookup || !*lookup || !strcasecmp(lookup, "cuGetProcAddress")) {
        find_finder(&finder);
    } else if (strcasecmp(lookup, "dlsym") != 0) {
        fprintf(stderr, "simulated CUDA runtime: UMGUARD_SIM_LOOKUP is '%.60s'; expected cuGetProcAddress or dlsym\n",
                lookup);
        return cudaErrorInvalidValue;
    }
    find_calls(&finder);
    dlerror();
    runtime.finder = finder;
    runtime.uses_libraries = finder.by_v2 != NULL;
    if (!finder.by_v2 && !finder.by_v1)
        runtime.legacy.to_sync_context = NULL;
    return DRIVER(cuInit, 0);
}

static void start(void)
{
    start_result = load_driver();
}

cudaError_t runtime_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return start_result;
}

cudaError_t runtime_context(int device, CUcontext *context)
{
    TRY(runtime_start());
    TRY(device >= 0 && device < MAX_DEVICES ? cudaSuccess : cudaErrorInvalidDevice);
    pthread_mutex_lock(&primary_lock);
    *context = primaries[device].handle;
    cudaError_t result = primaries[device].active ? cudaSuccess : DRIVER(cuDevicePrimaryCtxRetain, context, device);
    primaries[device].handle = *context;
    primaries[device].active = !result;
    pthread_mutex_unlock(&primary_lock);
    return result;
}

cudaError_t cudaSetDevice(int device)
{
    CUcontext context;
    TRY(runtime_context(device, &context));
    TRY(DRIVER(cuCtxSetCurrent, context));
    return image_restore(context);
}

cudaError_t runtime_enter(void)
{
    TRY(runtime_start());
    CUcontext current;
    TRY(DRIVER(cuCtxGetCurrent, &current));
    if (!current)
        return cudaSetDevice(0);
    for (int device = 0; device < MAX_DEVICES; device++)
        if (primaries[device].handle == current && !primaries[device].active)
            return cudaSetDevice(device);
    return cudaSuccess;
}

cudaError_t cudaGetDevice(int *device)
{
    TRY(runtime_start());
    REQUIRE(device);
    CUcontext current;
    TRY(DRIVER(cuCtxGetCurrent, &current));
    *device = 0;
    return current ? DRIVER(cuCtxGetDevice, device) : cudaSuccess;
}

cudaError_t cudaDeviceReset(void)
{
    int device;
    TRY(cudaGetDevice(&device));
    pthread_mutex_lock(&primary_lock);
    cudaError_t result = DRIVER(cuDevicePrimaryCtxReset, device);
    if (!result && atomic_exchange(&primaries[device].active, false))
        result = DRIVER(cuDevicePrimaryCtxRelease, device);
    pthread_mutex_unlock(&primary_lock);
    image_forget(primaries[device].handle);
    return result;
}

cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

static const char *describe_error(cudaError_t error, bool by_name)
{
#define DESCRIBE(driver_name, name, text) \
    case cudaError##name:                 \
        return by_name ? "cudaError" #name : text;

    switch (error) {
    case cudaSuccess:
        return by_name ? "cudaSuccess" : "no error";
        SIM_ERRORS(DESCRIBE)
        DESCRIBE(, InvalidConfiguration, "invalid configuration argument")
        DESCRIBE(, InvalidSymbol, "invalid device symbol")
        DESCRIBE(, InvalidTexture, "invalid texture reference")
        DESCRIBE(, InvalidSurface, "invalid surface reference")
        DESCRIBE(, InvalidChannelDescriptor, "invalid channel descriptor")
        DESCRIBE(, InvalidMemcpyDirection, "invalid copy direction")
        DESCRIBE(, InsufficientDriver, "no driver that the runtime can use")
        DESCRIBE(, CallRequiresNewerDriver, "the call needs a newer driver")
        DESCRIBE(, MissingConfiguration, "a kernel was called with no launch configuration")
        DESCRIBE(, InvalidDeviceFunction, "invalid device function")
    default:
        return "unrecognized error code";
    }
}

const char *cudaGetErrorName(cudaError_t error)
{
    return describe_error(error, true);
}

const char *cudaGetErrorString(cudaError_t error)
{
    return describe_error(error, false);
}
