#include "tools/sim/driver/context.h"

#include <stdlib.h>

#include "tools/sim/driver/capture.h"
#include "tools/sim/driver/loaded.h"
#include "tools/sim/driver/machine.h"
#include "tools/sim/driver/pause.h"
#include "tools/sim/driver/schedule.h"
#include "tools/sim/driver/stream.h"

// The stack counts against the 1.6 KB of static thread-local storage that glibc has for all libraries that are loaded
// late, and umguard may be one of those.
enum { STACK_DEPTH = 32 };

static const struct handle_kind context_kind = {free};
static struct context *primaries[MACHINE_MAX_DEVICES];
static uint64_t last_id;

static _Thread_local CUcontext stack[STACK_DEPTH];
static _Thread_local size_t depth;

static CUcontext current(void)
{
    return depth ? stack[depth - 1] : NULL;
}

CUresult context_find(CUcontext handle, struct context **context)
{
    if (!handle && !current())
        return CUDA_ERROR_INVALID_CONTEXT;
    *context = handle_find(&context_kind, handle ? handle : current());
    return *context && (*context)->legacy ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult context_enter(struct context **context)
{
    TRY(context_find(NULL, context));
    return (*context)->error_seen ? (*context)->error : CUDA_SUCCESS;
}

CUresult context_report(struct context *context)
{
    context->error_seen = context->error != CUDA_SUCCESS;
    return context->error;
}

void context_wait(struct context *context, bool learn)
{
    struct points points = {0};
    points_add_context(&points, context);
    schedule_wait(&points);
    if (learn)
        order_learn(&points);
    points_clear(&points);
}

static struct context *create(CUdevice device)
{
    struct context *context = base_allocate(sizeof *context);
    context->device = device;
    context->handle = handle_create(&context_kind, context, NULL);
    return context;
}

static void activate(struct context *context)
{
    schedule_start();
    context->id = ++last_id;
    context->legacy = stream_create(context, CU_STREAM_DEFAULT);
    context->legacy->handle = CU_STREAM_LEGACY;
}

static void deactivate(struct context *context)
{
    loaded_announce_end(NULL, context);
    if (!context->legacy)
        return;
    while (!LIST_EMPTY(&context->unknown))
        context_wait(context, true);
    loaded_remove(NULL, context);
    handle_destroy_owned(context);
    memory_free_owned(context);
    stream_release(context->legacy);
    stream_release(context->barrier);
    context->legacy = context->barrier = NULL;
    context->error = CUDA_SUCCESS;
    context->error_seen = false;
    context->has_patches = false;
    context->peers = 0;
}

CUresult cuCtxPushCurrent(CUcontext handle)
{
    ENTER();
    if (!handle_find(&context_kind, handle))
        return CUDA_ERROR_INVALID_CONTEXT;
    if (depth == STACK_DEPTH)
        return CUDA_ERROR_OUT_OF_MEMORY;
    stack[depth++] = handle;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *popped)
{
    ENTER();
    if (!depth)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (popped)
        *popped = current();
    depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext handle)
{
    ENTER();
    if (handle && !handle_find(&context_kind, handle))
        return CUDA_ERROR_INVALID_CONTEXT;
    depth -= depth > 0;
    if (handle)
        stack[depth++] = handle;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *handle)
{
    pause_at(UMGUARD_SIM_CONTEXT_ASKED);
    ENTER();
    REQUIRE(handle);
    *handle = current();
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate(CUcontext *handle, CUctxCreateParams *parameters, unsigned flags, CUdevice device)
{
    ENTER();
    REQUIRE(handle);
    TRY(machine_check_device(device));
    if (depth == STACK_DEPTH)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct context *context = create(device);
    context->flags = flags;
    context->for_graphics = parameters && parameters->cigParams;
    activate(context);
    *handle = stack[depth++] = context->handle;
    return CUDA_SUCCESS;
}

CUresult cuCtxDestroy(CUcontext handle)
{
    ENTER();
    struct context *context = handle_find(&context_kind, handle);
    if (!context || context->primary)
        return CUDA_ERROR_INVALID_CONTEXT;
    deactivate(context);
    depth -= current() == handle;
    return handle_destroy(&context_kind, handle);
}

static CUresult find_primary(CUdevice device, struct context **context)
{
    TRY(machine_check_device(device));
    if (!primaries[device]) {
        primaries[device] = create(device);
        primaries[device]->primary = true;
    }
    *context = primaries[device];
    return CUDA_SUCCESS;
}

#define ENTER_PRIMARY(context, device) \
    ENTER();                           \
    struct context *context;           \
    TRY(find_primary(device, &context))

CUresult cuDevicePrimaryCtxRetain(CUcontext *handle, CUdevice device)
{
    ENTER_PRIMARY(context, device);
    REQUIRE(handle);
    if (!context->legacy)
        activate(context);
    context->retains++;
    *handle = context->handle;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    ENTER_PRIMARY(context, device);
    if (!context->retains)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (--context->retains == 0)
        deactivate(context);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device)
{
    ENTER_PRIMARY(context, device);
    deactivate(context);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags)
{
    ENTER_PRIMARY(context, device);
    context->flags = flags;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    ENTER_PRIMARY(context, device);
    REQUIRE(flags && active);
    *flags = context->flags;
    *active = context->legacy != NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext handle)
{
    ENTER();
    REQUIRE(device);
    // A primary context still names its device after a reset.
    const struct context *context = handle_find(&context_kind, handle ? handle : current());
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    *device = context->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    return cuCtxGetDevice_v2(device, NULL);
}

CUresult cuCtxGetFlags(unsigned *flags)
{
    ENTER_CONTEXT(context, NULL);
    REQUIRE(flags);
    *flags = context->flags;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext handle, unsigned long long *id)
{
    ENTER_CONTEXT(context, handle);
    REQUIRE(id);
    *id = context->id;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    ENTER_CONTEXT(context, NULL);
    if (least)
        *least = 0;
    if (greatest)
        *greatest = STREAM_GREATEST_PRIORITY;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize_v2(CUcontext handle)
{
    PAUSE_AROUND(SYNC);
    ENTER_CONTEXT(context, handle);
    TRY(capture_check_context(context));
    context_wait(context, true);
    return context_report(context);
}

CUresult cuCtxSynchronize(void)
{
    return cuCtxSynchronize_v2(NULL);
}

static CUresult set_peer_access(CUcontext handle, bool enabled)
{
    ENTER_CONTEXT(context, NULL);
    struct context *peer;
    TRY(context_find(handle, &peer));
    if (peer->device == context->device)
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    unsigned bit = 1U << peer->device;
    if (enabled == !!(context->peers & bit))
        return enabled ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
    context->peers ^= bit;
    return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    REQUIRE(!flags);
    return set_peer_access(peer, true);
}

CUresult cuCtxDisablePeerAccess(CUcontext peer)
{
    return set_peer_access(peer, false);
}
