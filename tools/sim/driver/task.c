#include "tools/sim/driver/task.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/sim/driver/array.h"
#include "tools/sim/driver/edges.h"
#include "tools/sim/driver/machine.h"
#include "tools/sim/driver/memory.h"
#include "tools/sim/driver/module.h"
#include "tools/sim/driver/pause.h"
#include "tools/sim/driver/transfer.h"
#include "tools/sim/driver/uses.h"
#include "tools/sim/driver/uvm.h"

enum { VALUE_ALIGNMENT = 16 };

// That of the kernel which this thread runs. A thread that a body starts has an empty one.
// Of this model, so that a launch needs no memory on a thread of the device.
static _Thread_local __attribute__((tls_model("initial-exec"))) struct sight running_sight;

static size_t aligned(size_t size)
{
    return (size + VALUE_ALIGNMENT - 1) / VALUE_ALIGNMENT * VALUE_ALIGNMENT;
}

// The other way to pass arguments: one buffer, laid out as the kernel's parameters are.
static CUresult find_buffer(void **extra, const struct function *function, const char **buffer)
{
    const size_t *size = NULL;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        REQUIRE(extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER || extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE);
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            *buffer = extra[1];
        else
            size = extra[1];
    }
    size_t count = function->parameter_count;
    REQUIRE(!count || (size && *size >= function->parameters[count - 1].offset + function->parameters[count - 1].size));
    return CUDA_SUCCESS;
}

static void tell_of_missing_body(const struct function *function)
{
    static bool told;
    if (!told)
        fprintf(stderr,
                "simulated CUDA driver: no GPU code runs here, so a kernel with no CPU body counts as work but does "
                "nothing, and the program's results mean nothing. The first such kernel is %.100s%s\n",
                function->name, strlen(function->name) > 100 ? "..." : "");
    told = true;
}

CUresult task_from_launch(struct task *task, const CUDA_KERNEL_NODE_PARAMS *launch)
{
    REQUIRE(launch);
    const struct function *function = module_find_function(launch->func ? (void *)launch->func : (void *)launch->kern);
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    uint64_t threads = (uint64_t)launch->blockDimX * launch->blockDimY * launch->blockDimZ;
    REQUIRE(launch->gridDimX && launch->gridDimY && launch->gridDimZ && threads && threads <= MACHINE_BLOCK_THREADS);
    REQUIRE(!launch->kernelParams || !launch->extra);
    const char *buffer = NULL;
    if (launch->extra)
        TRY(find_buffer(launch->extra, function, &buffer));
    size_t count = function->parameter_count;
    REQUIRE(!count || launch->kernelParams || buffer);
    if (!function->registered)
        tell_of_missing_body(function);

    size_t size = aligned(count * sizeof(void *));
    for (size_t i = 0; i < count; i++)
        size += aligned(function->parameters[i].size);
    void **block = count ? base_allocate(size) : NULL;
    for (size_t i = 0, at = aligned(count * sizeof(void *)); i < count; i++) {
        const struct parameter *parameter = &function->parameters[i];
        const void *value = buffer ? buffer + parameter->offset : launch->kernelParams[i];
        block[i] = memcpy((char *)block + at, value, parameter->size);
        at += aligned(parameter->size);
    }

    *task = (struct task){TASK_KERNEL, true, .kernel = {*launch, count, size, function->body, .user = function->user}};
    task->kernel.shape.kernelParams = block;
    task->kernel.shape.extra = NULL;
    return CUDA_SUCCESS;
}

void task_bind_kernel(struct task *task, const struct stream *stream)
{
    struct kernel_task *kernel = &task->kernel;
    void **words = kernel->shape.kernelParams;
    for (size_t i = kernel->parameter_count; i < kernel->block_size / sizeof *words; i++) {
        sight_note(&kernel->sight, words[i], stream);
        host_tables_note_argument(&task->host_ranges, stream, (uintptr_t)words[i]);
    }
}

struct task task_clone(const struct task *task)
{
    struct task clone = *task;
    if (task->kind == TASK_KERNEL) {
        void **old = task->kernel.shape.kernelParams;
        void **new = base_duplicate(old, task->kernel.block_size);
        for (size_t i = 0; i < task->kernel.parameter_count; i++)
            new[i] = (char *)new + ((char *)old[i] - (char *)old);
        clone.kernel.shape.kernelParams = new;
    }
    return clone;
}

void task_clear(struct task *task)
{
    if (task->kind == TASK_KERNEL) {
        free(task->kernel.shape.kernelParams);
        sight_clear(&task->kernel.sight);
    }
    if (task->kind == TASK_COPY)
        free(task->copy.staging);
    host_tables_clear(&task->host_ranges);
    task->kind = TASK_EMPTY;
}

static void *reach(const void *pointer)
{
    LOCK();
    void *reached = sight_reach(&running_sight, pointer);
    edges_use(reached);
    return reached;
}

void task_prepare(struct task *task)
{
    if (task->kind == TASK_KERNEL) {
        sight_open(&task->kernel.sight);
        void **words = task->kernel.shape.kernelParams;
        for (size_t i = task->kernel.parameter_count; i < task->kernel.block_size / sizeof *words; i++) {
            words[i] = sight_reach(&task->kernel.sight, words[i]);
            edges_use(words[i]);
        }
    } else if (task->kind == TASK_COPY) {
        edges_use(task->copy.from.start);
        edges_use(task->copy.to.start);
    } else if (task->kind == TASK_FILL) {
        edges_use(task->fill.to);
    }
}

// A GPU keeps the pages that it used. Which those were is not known, so it keeps every allocation that it was given.
static void keep_operands(const struct kernel_task *kernel)
{
    LOCK();
    void **words = kernel->shape.kernelParams;
    for (size_t i = kernel->parameter_count; i < kernel->block_size / sizeof *words; i++) {
        const struct allocation *allocation = memory_find((CUdeviceptr)words[i]);
        if (allocation)
            memory_move((CUdeviceptr)allocation->start, allocation->size, false);
    }
}

static CUresult run_kernel(const struct kernel_task *kernel)
{
    const CUDA_KERNEL_NODE_PARAMS *shape = &kernel->shape;
    struct umguard_sim_launch launch = {
        .arguments = shape->kernelParams,
        .grid = {shape->gridDimX, shape->gridDimY, shape->gridDimZ},
        .block = {shape->blockDimX, shape->blockDimY, shape->blockDimZ},
        .user = kernel->user,
        .reach = reach,
        .sample = texture_sample,
        .access = uses_note,
        .atomic_access = uses_note_atomic,
    };
    running_sight = kernel->sight;
    uses_begin(kernel);
    unsigned rights = uvm_grant_keys();
    CUresult result = kernel->body ? (CUresult)kernel->body(&launch) : CUDA_SUCCESS;
    uvm_restore_keys(rights);
    CUresult fault = uses_end();
    running_sight = (struct sight){0};
    if (machine.uvm)
        keep_operands(kernel);
    return fault ? fault : result;
}

CUresult task_run(const struct task *task, CUresult status)
{
    if (status && task->kind != TASK_CALLBACK)
        return CUDA_SUCCESS;
    TRY(host_tables_check(&task->host_ranges));
    if (task->kind == TASK_KERNEL)
        TRY(run_kernel(&task->kernel));
    if (task->kind == TASK_COPY)
        transfer_run_copy(&task->copy);
    if (task->kind == TASK_FILL)
        transfer_run_fill(&task->fill);
    if (task->kind == TASK_WRITE_VALUE)
        TRY(value_run_write(&task->value));
    if (task_is_on_host(task)) {
        base_in_callback = true;
        if (task->kind == TASK_CALLBACK)
            task->callback.function(task->callback.stream, status, task->callback.data);
        else
            task->host.fn(task->host.userData);
        base_in_callback = false;
        pause_at(UMGUARD_SIM_CALLBACK_RETURNED);
    }
    return host_tables_check(&task->host_ranges); // a page may have closed meanwhile
}
