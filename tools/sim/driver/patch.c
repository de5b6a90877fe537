#include "tools/sim/driver/patch.h"

#include <stdio.h>
#include <stdlib.h>

#include "tools/sim/driver/loaded.h"
#include "tools/sim/driver/module.h"
#include "tools/sim/driver/order.h"
#include "tools/sim/driver/subscriber.h"

static _Thread_local const struct san_launch *announced; // the launch whose callback this thread is in
static uint64_t last_grid;

static void announce(struct kernel_task *kernel, const struct function *function, const struct loaded *loaded,
                     struct stream *stream, struct san_node *node)
{
    const CUDA_KERNEL_NODE_PARAMS *shape = &kernel->shape;
    node->launch = (struct san_launch){
        .context = stream->context->handle,
        .stream = stream->handle,
        .stream_handle = stream,
        .module = loaded->handle,
        .function = function->handle,
        .name = function->name,
        .shape = {shape->gridDimX, shape->gridDimY, shape->gridDimZ, shape->blockDimX, shape->blockDimY,
                  shape->blockDimZ},
        .grid = kernel->patch.grid = ++last_grid,
        .handle = &kernel->patch,
        .device = stream->context->device,
        .api_context = stream->context->handle,
        .api_stream = stream->handle,
        .api_stream_handle = stream,
    };
    const struct san_launch *outer = announced;
    announced = &node->launch;
    if (node->exec)
        subscriber_call(SAN_DOMAIN_GRAPHS, SAN_GRAPHS_NODE_LAUNCH_BEGIN, node);
    else
        subscriber_call(SAN_DOMAIN_LAUNCH, SAN_LAUNCH_BEGIN, &node->launch);
    announced = outer;
}

// A graph's kernel has none once its module is unloaded.
static const struct function *function_of(const struct kernel_task *kernel)
{
    return module_find_function(kernel->shape.func ? (void *)kernel->shape.func : (void *)kernel->shape.kern);
}

void patch_launch(struct task *task, struct stream *stream, CUgraphExec executable, CUgraphNode node)
{
    struct kernel_task *kernel = &task->kernel;
    const struct function *function = function_of(kernel);
    if (function && function->in_library) {
        loaded_add_library(function->owner, stream->context);
        function = function_of(kernel);
    }
    if (!function || stream->capture)
        return;
    const struct loaded *loaded =
        function->in_library ? loaded_find(function->owner, stream->context) : loaded_find_handle(function->owner);
    if (!loaded)
        return;
    kernel->patch.present = loaded->patched && loaded->accesses_chosen;
    announce(kernel, function, loaded, stream,
             &(struct san_node){.exec = executable, .node = node, .type = CU_GRAPH_NODE_TYPE_KERNEL});
}

san_result umguard_sim_san_set_launch_data(const void *handle, cu_function function, const void *stream_handle,
                                           const void *data)
{
    if (!announced || handle != announced->handle || function != announced->function ||
        stream_handle != announced->stream_handle)
        return SAN_ERROR_INVALID_PARAMETER;
    struct patch *patch = announced->handle;
    patch->has_data = true;
    patch->data = (uintptr_t)data;
    return SAN_SUCCESS;
}

san_result umguard_sim_san_add_patches(const void *image, cu_context handle)
{
    LOCK();
    struct context *context;
    if (!image)
        return SAN_ERROR_INVALID_PARAMETER;
    if (context_find(handle, &context))
        return SAN_ERROR_INVALID_CONTEXT;
    context->has_patches = true;
    return SAN_SUCCESS;
}

san_result umguard_sim_san_choose_patch(int instruction, cu_module module, const char *name)
{
    LOCK();
    struct loaded *loaded = loaded_find_handle(module);
    if (!loaded || instruction <= 0 || !name || !loaded->context->has_patches)
        return SAN_ERROR_INVALID_PARAMETER;
    if (instruction == SAN_INSTRUCTION_GLOBAL_MEMORY_ACCESS)
        loaded->accesses_chosen = true;
    return SAN_SUCCESS;
}

san_result umguard_sim_san_set_patched(cu_module module, bool patched)
{
    if (announced) {
        fprintf(stderr, "simulated CUDA driver: %s was called inside a launch's callback, which hangs on a real GPU\n",
                patched ? "sanitizerPatchModule" : "sanitizerUnpatchModule");
        abort();
    }
    LOCK();
    if (base_usable())
        return SAN_ERROR_INVALID_OPERATION;
    struct loaded *loaded = loaded_find_handle(module);
    if (loaded) {
        context_wait(loaded->context, false);
        loaded = loaded_find_handle(module); // it may have been unloaded meanwhile
    }
    if (!loaded)
        return SAN_ERROR_INVALID_PARAMETER;
    loaded->patched = patched;
    return SAN_SUCCESS;
}
