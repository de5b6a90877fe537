// The controls of the simulated driver. A program finds each with dlsym, so it still links and runs with a real driver,
// where the look-up gives NULL:
//
//     static int add_one(const struct umguard_sim_launch *launch)
//     {
//         int *counter = *(int **)launch->arguments[0];
//         launch->access(counter, sizeof *counter, true);
//         ++*counter;
//         return 0;
//     }
//
//     void *driver = dlopen("libcuda.so.1", RTLD_NOW);
//     umguard_sim_register_kernel_fn *add = dlsym(driver, "umguard_sim_register_kernel");
//     add("add_one", add_one, (size_t[]){sizeof(int *)}, 1, NULL);
//     cuModuleLoadData(&module, "any image");
//     cuModuleGetFunction(&function, module, "add_one");
//
// The environment, read when the driver is loaded, chooses the machine. A bad value fails cuInit with a message.
//
//     UMGUARD_SIM_DEVICE   full (default), jetson, kepler; hmm and ats (full, for all memory); none (no managed
//                          memory); or a list with one name for each device, such as full,jetson
//     UMGUARD_SIM_DEVICES  how many devices, 0 to 8; the last name repeats. Default: one for each name
//     UMGUARD_SIM_VERSION  the driver's version, 10020 to 13990; default 13000. Later entry points are absent, from
//                          dlsym too; one that a program imports names itself and fails, unless the loader bound it
//                          at start-up. From 13010 there are two that no toolkit declares, both with cuLaunchKernel's
//                          parameters: cuLaunchKernel at version 13010 (symbol cuLaunchKernel_v2), and
//                          cuLaunchKernelNext
//     UMGUARD_SIM_LOOKUP   dlsym makes the runtime act as those before 11.3 do: dlsym for each entry point, modules in
//                          place of libraries. Default: cuGetProcAddress, where the driver and the runtime have it
//     UMGUARD_SIM_PAGES    plain (default), or uvm: unless a device is limited, managed memory comes from NVIDIA's
//                          nvidia-uvm module, as in tools/guest
//     UMGUARD_SIM_PINNED_MIB  how much memory can be pinned or registered at once. Default: no limit
//     UMGUARD_SIM_SANITIZER   new (default), or old: the Sanitizer API is one before 13.2, in which dlsym does not find
//                          sanitizerIsInsideRecursiveCallback
//     UMGUARD_SIM_SEED     a number that fixes the schedule. Device work then advances only inside launches, copies,
//                          fills, syncs and queries, and callbacks only inside calls that wait or query. After a second
//                          in which nothing has moved, work goes on by itself, as the program may be waiting for it.
//                          The seed `lazy` runs only what a sync needs, and one operation of that for each query; its
//                          work goes on by itself only after a kernel or callback has run for a second
//
// With no seed, work starts when the program waits, queries or queues a callback, or else after 10 ms. Under any seed,
// a sync or query that meets a wait for a value runs other streams' work until the value is there.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define UMGUARD_SIM_ACCESS // a launch has `access` and `atomic_access`

#ifdef __cplusplus
extern "C" {
#endif

struct umguard_sim_launch {
    // As given to cuLaunchKernel, but copied, and with every pointer in them (inside structs too) passed through reach.
    void **arguments;
    unsigned grid[3];
    unsigned block[3];
    void *user; // as given at registration

    // The address at which the device reaches the same byte, whether or not its page is closed to the host. A body must
    // use it on each pointer that it loads from memory or from a global. Other addresses come back unchanged.
    void *(*reach)(const void *pointer);

    // Reads a texture object as tex2D does, into the `size` bytes at `texel`. False if there is no such texture.
    bool (*sample)(unsigned long long texture, float x, float y, void *texel, size_t size);

    // A body says with these which bytes it uses, by the pointers that it has: the second is for an atomic or volatile
    // access. They do nothing unless a tool has patched the kernel's module. Call them on the body's own thread.
    void (*access)(const void *address, size_t size, bool write);
    void (*atomic_access)(const void *address, size_t size, bool write);
};

// Runs once for each launch, for the whole grid. It may sleep, or spin until the host or another stream acts. It
// returns 0, or a CUresult such as 700 to fail: the context keeps that error, and runs no more kernels or host
// functions.
typedef int umguard_sim_body(const struct umguard_sim_launch *launch);

// Gives a body (NULL for none) and parameters to the kernel that cuModuleGetFunction or cuLibraryGetKernel next finds
// under `name`, in any image. A name that was never registered is a kernel that does nothing, and for which the
// GetParamInfo calls return CUDA_ERROR_NOT_SUPPORTED. The first launch of any such kernel prints a message.
typedef void umguard_sim_register_kernel_fn(const char *name, umguard_sim_body *body, const size_t *parameter_sizes,
                                            size_t parameter_count, void *user);

// Declares a __managed__ or __device__ variable, which each module or library gets when cuModuleGetGlobal,
// cuLibraryGetManaged or cuLibraryGetGlobal first asks it for `name`. It starts as a copy of `initial`, or as zeros for
// NULL. Small managed variables share a page unless a device is limited.
typedef void umguard_sim_register_variable_fn(const char *name, size_t size, const void *initial, bool managed);

// Returns once the CUstream's queued work and callbacks have run, with all that they depend on. It is not a sync: the
// work stays active, unless a callback says otherwise. The result is a CUresult.
typedef int umguard_sim_run_stream_fn(void *stream);

// Under a seed, the call that starts a callback waits until that has ended, or has been stuck for a second. A callback
// that is about to block until the program acts calls this first, and the call then returns at once.
typedef void umguard_sim_stand_aside_fn(void);

// Returns once every callback that stood aside has ended. It is not a sync.
typedef void umguard_sim_rejoin_fn(void);

// Where a test can hold a thread, to force an order. At BEGINS the call has not looked at its arguments. At ENDS it has
// had its whole effect, and only its return is left.
enum umguard_sim_point {
    UMGUARD_SIM_LAUNCH_BEGINS, // of a kernel or a graph
    UMGUARD_SIM_LAUNCH_ENDS,
    UMGUARD_SIM_SYNC_BEGINS, // of a stream, an event or a context
    UMGUARD_SIM_SYNC_ENDS,
    UMGUARD_SIM_QUERY_BEGINS, // of a stream or an event
    UMGUARD_SIM_QUERY_ENDS,
    UMGUARD_SIM_CONTEXT_ASKED, // as cuCtxGetCurrent begins
    UMGUARD_SIM_COPY_BEGINS,   // of a copy or fill, but not of a batch
    UMGUARD_SIM_COPY_ENDS,
    UMGUARD_SIM_FREE_BEGINS, // of cuMemFree, cuMemFreeHost or cuMemHostUnregister
    UMGUARD_SIM_FREE_ENDS,
    UMGUARD_SIM_UNLOAD_BEGINS, // of a module
    UMGUARD_SIM_UNLOAD_ENDS,
    UMGUARD_SIM_CALLBACK_RETURNED, // on the driver's thread, which still counts it as running
};

// Runs on each thread that reaches a point, in a preloaded library's calls too, and so perhaps in a signal handler. It
// may take as long as it likes: other threads' calls and the device go on.
typedef void umguard_sim_pause(enum umguard_sim_point point);

// NULL ends the pauses.
typedef void umguard_sim_set_pause_fn(umguard_sim_pause *pause);

// The one control that is in the simulated runtime and not the driver, for kernels/cpu_kernel.cuh: as
// umguard_sim_register_kernel, for the __global__ function whose host address is `kernel`.
typedef void umguard_sim_bind_kernel_fn(const void *kernel, umguard_sim_body *body, const size_t *parameter_sizes,
                                        size_t parameter_count, void *user);

#ifdef __cplusplus
}
#endif
