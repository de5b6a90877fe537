// What one operation of a stream, or one node of a graph, does.
#pragma once

#include "tools/sim/driver/host_tables.h"
#include "tools/sim/driver/patch.h"
#include "tools/sim/driver/sight.h"
#include "tools/sim/driver/value.h"
#include "tools/sim/sim.h"

struct stream;

struct nodes {
    CUgraphNode *items;
    size_t count;
};

enum task_kind {
    TASK_EMPTY,
    TASK_RECORD,
    TASK_WAIT,
    TASK_WAIT_VALUE,
    TASK_FREE,
    TASK_PREFETCH,
    TASK_KERNEL, // the kinds before this one take no time
    TASK_COPY,
    TASK_FILL,
    TASK_WRITE_VALUE,
    TASK_HOST_NODE,
    TASK_HOST_FUNCTION,
    TASK_CALLBACK,
};

struct kernel_task {
    CUDA_KERNEL_NODE_PARAMS shape; // kernelParams is one block that the task owns: the pointers, then the values
    size_t parameter_count;
    size_t block_size;
    umguard_sim_body *body;
    void *user;
    struct sight sight;
    struct patch patch;
};

struct extent {
    char *start;
    size_t row_pitch, slice_pitch;
    bool by_host;    // the driver's own code touches it, and not the device
    uintptr_t given; // the program's address
    size_t span;
};

struct copy_task {
    CUDA_MEMCPY3D request;
    struct extent from, to;
    char *staging;
};

struct fill_task {
    CUDA_MEMSET_NODE_PARAMS request;
    char *to;
};

struct task {
    enum task_kind kind;
    bool work; // whether it makes its stream active
    union {
        struct kernel_task kernel;
        struct copy_task copy;
        struct fill_task fill;
        struct value_task value;
        CUDA_HOST_NODE_PARAMS host;
        struct {
            CUstreamCallback function;
            void *data;
            CUstream stream;
        } callback;
        CUevent event;
        struct allocation *freed;
        struct {
            CUdeviceptr start;
            size_t size;
            bool to_host;
        } prefetch;
    };
    struct host_ranges host_ranges; // empty until it is bound to a stream
};

static inline bool task_is_instant(const struct task *task)
{
    return task->kind < TASK_KERNEL;
}

// The host node of a graph is not one: the manuals promise it nothing.
static inline bool task_is_callback(const struct task *task)
{
    return task->kind == TASK_HOST_FUNCTION || task->kind == TASK_CALLBACK;
}

static inline bool task_is_on_host(const struct task *task)
{
    return task->kind >= TASK_HOST_NODE;
}

// Reads the arguments, as they are now.
CUresult task_from_launch(struct task *task, const CUDA_KERNEL_NODE_PARAMS *launch);

// Notes which of a kernel's arguments the stream cannot see, and which its device reaches through the host's tables.
void task_bind_kernel(struct task *task, const struct stream *stream);

// Of a task that is not bound yet.
struct task task_clone(const struct task *task);
void task_clear(struct task *task);

// Comes just before task_run, to show the device what the host has written, and to turn the program's addresses in a
// kernel's arguments into the device's.
void task_prepare(struct task *task);

// Runs without the lock. `status` is the context's error so far; the result is a new one.
CUresult task_run(const struct task *task, CUresult status);
