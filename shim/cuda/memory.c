// Managed allocations, pools and variables. Under keys and pinned, umguard answers an allocation itself; what the
// driver allocates is guarded where it lies.
#include "shim/cuda/memory.h"

#include "shim/base/own_stack.h"
#include "shim/base/table.h"
#include "shim/cuda/calls.h"
#include "shim/cuda/hints.h"
#include "shim/cuda/kernels.h"
#include "shim/cuda/served.h"
#include "shim/cuda/unwatched.h"
#include "shim/gate/choice.h"
#include "shim/gate/filter.h"
#include "shim/guard/hearsay.h"
#include "shim/guard/luck.h"
#include "shim/report/counts.h"
#include "shim/report/report.h"
#include "shim/report/turn.h"
#include "shim/touch/touch.h"

// Makes a call that frees memory, and tells the guard what that means for the streams.
typedef cu_result freeing(const struct driver_call *call, cu_pointer pointer, cu_stream handle);

// Under the guard's lock.
static struct map managed_pools;
static struct extent variables = {UINTPTR_MAX, 0}; // they all lie within this

static enum attachment attachment_of(unsigned flags)
{
    return flags == DRV_ATTACH_HOST ? ATTACH_HOST : ATTACH_GLOBAL;
}

static void say_unguarded(const struct buffer_kind *kind)
{
    const char *gate = gate_name(guard_status.gate);
    const char *verb = policy.reports ? "checked" : "cured";
    if (kind->closed == CLOSED_AS_PINNED)
        report_lost_coverage("this GPU uses the host's page tables, so closing pinned memory would fault it too: only "
                             "libc calls on that memory are checked");
    else if (kind->variable)
        report_lost_coverage("gate=%s cannot guard __managed__ variables on this device: loads and stores of them are "
                             "not %s, only libc calls",
                             gate, verb);
    else if (kind->closed == CLOSED_AS_MANAGED)
        report_lost_coverage("gate=%s cannot guard memory that the driver allocates on this device: loads and stores "
                             "of it are not %s, only libc calls",
                             gate, verb);
}

bool memory_add(struct buffer_facts *buffer)
{
    touch_start_faults(buffer->kind);
    unwatched_forget();
    if (!buffer->kind->pooled && !buffer->context)
        buffer->context = context_find(NULL);
    bool gateless = kind_gate(buffer->kind) == GATE_NONE && buffer->kind->rule != RULE_NONE;
    if (gateless && (!buffer->kind->pinned || policy.pinned_in_full))
        say_unguarded(buffer->kind);
    if (gateless)
        counts_add_gap(GAP_NO_GATE, buffer->stack);
    counts_add(COUNTER_ALLOCATIONS, buffer->kind->rule != RULE_NONE);
    return guard_add_buffer(buffer);
}

// Guards memory that the driver has allocated, with all the pages that it lies on.
static void track(struct buffer_facts buffer, uintptr_t start, size_t size)
{
    buffer.bytes = (struct extent){start, start + size};
    buffer.pages = (struct extent){page_floor(start), page_ceiling(start + size)};
    if (policy.watches_managed || buffer.kind->pinned)
        memory_add(&buffer);
    else
        counts_add_gap(GAP_UNWATCHED_MANAGED, buffer.stack);
}

struct match {
    const struct stack *stack;
    bool found;
};

static void match_pin(void *argument)
{
    struct match *match = argument;
    turn_frames_of(match->stack);
    match->found = stack_matches(match->stack, options.pin);
}

static bool pinned_by_option(const struct stack *stack)
{
    enum { UNKNOWN, NO, YES };
    static struct table answers;
    bool added;
    _Atomic int *answer =
        options.pin[0] && stack ? table_add(&answers, &(uintptr_t){(uintptr_t)stack}, 1, sizeof *answer, &added) : NULL;
    if (answer && *answer == UNKNOWN) {
        struct match match = {stack, false};
        own_stack_run(match_pin, &match);
        *answer = match.found ? YES : NO;
    }
    return answer && *answer == YES;
}

static const struct buffer_kind *kind_for(const struct stack *stack)
{
    if (pinned_by_option(stack))
        return &kinds.unguarded;
    if (policy.shares)
        return &kinds.shared;
    if (guard_status.gate == GATE_PINNED && kind_gate(&kinds.imitated) == GATE_NONE)
        say_unguarded(&kinds.imitated);
    else if (guard_status.gate == GATE_PINNED)
        return &kinds.imitated;
    return guard_status.gate == GATE_KEYS ? &kinds.keyed : &kinds.managed;
}

// Whatever umguard cannot serve goes to the driver, which knows the right error.
cu_result allocate_managed(const struct driver_call *call, cu_pointer **answer, size_t size, unsigned flags)
{
    cu_pointer *wanted = *answer;
    if (!wanted)
        return call_make(call);

    struct buffer_facts buffer = {.attachment = attachment_of(flags), .stack = call_stack(call)};
    buffer.kind = policy.watches_managed ? kind_for(buffer.stack) : &kinds.managed;
    bool valid = size && size <= PTRDIFF_MAX && (flags == DRV_ATTACH_GLOBAL || flags == DRV_ATTACH_HOST);
    cu_pointer address = buffer.kind->served && valid ? served_allocate(buffer, size) : 0;
    if (!address) {
        *answer = &address;
        cu_result result = call_make(call);
        *answer = wanted;
        if (result != DRV_SUCCESS)
            return result;
        if (buffer.kind == &kinds.shared)
            report_notice("pinned memory has run out: an allocation of %zu bytes, and any other that cannot be pinned, "
                          "is treated as in sync mode",
                          size);
        buffer.kind = &kinds.managed;
        track(buffer, address, size);
    }
    *wanted = address;
    return DRV_SUCCESS;
}

// Runs the body for a copy of each buffer in the range.
#define EACH_BUFFER(buffer, range)                                  \
    for (struct buffer_facts buffer = {.bytes.end = (range).start}; \
         guard_find_buffer(buffer.bytes.end, (range).end, &buffer);)

static void forget(const struct buffer_facts *buffer, const struct stack *freed)
{
    hints_forget(buffer);
    guard_remove_buffer(buffer, freed);
}

// The driver may unmap the pages, and another thread map something else there, before its call returns.
static void keep_open(struct extent pages)
{
    if (span_first(&guard.gate, pages.start, pages.end))
        open_for_frame(pages, OPEN_TO_ALL);
}

static cu_result release(const struct driver_call *call, const struct buffer_facts *buffer, cu_stream handle,
                         freeing *make)
{
    struct call_frame frame;
    frame_enter(&frame, FRAME_PLAIN, guard_end_openings);
    guard_lock();
    keep_open(buffer->pages);
    guard_unlock();
    cu_result result = make(call, buffer->bytes.start, handle);
    if (result == DRV_SUCCESS)
        forget(buffer, buffer->kind->pinned ? NULL : call_stack(call));
    frame_leave(&frame);
    return result;
}

// A free may wait for the context, but never for pool memory.
static cu_result free_and_wait(const struct driver_call *call, cu_pointer pointer, cu_stream handle)
{
    bool waits = pointer && !driver_pointer_attribute(pointer, DRV_POINTER_POOL);
    struct mark everything = guard_now(waits ? context_id(stream_find(call, handle).context) : 0);
    everything.doubtful = true;
    cu_result result = release_device(call, pointer, 1);
    guard_sync(everything, driver_progress(result), SYNC_NONE, &call->caller);
    return result;
}

static cu_result free_at_once(const struct driver_call *call, cu_pointer pointer, cu_stream handle)
{
    (void)pointer, (void)handle;
    return call_make(call);
}

static cu_result free_any(const struct driver_call *call, cu_pointer pointer, cu_stream handle, freeing *make)
{
    struct buffer_facts buffer;
    if (!guard_buffer_at(pointer, &buffer))
        return filter_holds(pointer) && served_holds(pointer) ? DRV_ERROR_INVALID_VALUE : make(call, pointer, handle);
    if (buffer.kind->served) {
        cu_result result =
            buffer.bytes.start == pointer ? served_free(&buffer, call_stack(call)) : DRV_ERROR_INVALID_VALUE;
        if (result == DRV_SUCCESS)
            hints_forget(&buffer);
        return result;
    }
    if (buffer.bytes.start != pointer || buffer.kind->variable)
        return make(call, pointer, handle);
    // A free of pinned memory counts as a write of all of it, unless it takes its turn in a stream. Today's drivers
    // wait for the GPU there, although NVIDIA does not promise that. So it is left out by default.
    if (buffer.kind->pinned && make != release_in_stream && policy.pinned_in_full)
        touch_range(&(struct touch){pointer, buffer.bytes.end - pointer, ACCESS_WRITE, call->caller.name,
                                    call->caller.address, .frees = true},
                    NULL);
    return release(call, &buffer, handle, make);
}

cu_result free_memory(const struct driver_call *call, cu_pointer pointer)
{
    return free_any(call, pointer, DRV_STREAM_LEGACY, free_and_wait);
}

cu_result free_in_stream(const struct driver_call *call, cu_pointer pointer, cu_stream handle)
{
    return free_any(call, pointer, handle, release_in_stream);
}

cu_result free_pinned(const struct driver_call *call, const void *start)
{
    struct buffer_facts buffer;
    bool pinned = guard_buffer_at((uintptr_t)start, &buffer) && buffer.kind->pinned;
    if (!pinned)
        return call_make(call);
    // Today's drivers wait for the context here, and programs rely on that.
    struct mark everything = guard_now(context_id(buffer.context));
    cu_result result = free_any(call, (uintptr_t)start, NULL, free_at_once);
    if (result == DRV_SUCCESS)
        (policy.pinned_in_full ? guard_note_told : guard_note_known_place)(everything);
    return result;
}

cu_result learn_pool(const struct driver_call *call, const cu_pool *pool, int type)
{
    cu_result result = call_make(call);
    if (result != DRV_SUCCESS)
        return result;
    uintptr_t key = (uintptr_t)*pool;
    guard_lock();
    if (type == DRV_POOL_MANAGED)
        map_put(&managed_pools, &guard.pool, key, &managed_pools);
    else
        map_remove(&managed_pools, key);
    guard_unlock();
    return result;
}

cu_result allocate_from_pool(const struct driver_call *call, const cu_pointer *pointer, size_t size, cu_pool pool,
                             cu_stream handle)
{
    cu_result result = allocate_in_stream(call, pointer, size, handle);
    guard_lock();
    bool managed = map_get(&managed_pools, (uintptr_t)pool);
    guard_unlock();
    if (result == DRV_SUCCESS && managed && size)
        track((struct buffer_facts){.kind = &kinds.managed_pool, .stack = call_stack(call)}, *pointer, size);
    else if (result == DRV_SUCCESS && policy.watches_pinned && size &&
             driver_pointer_attribute(*pointer, DRV_POINTER_MEMORY_TYPE) == DRV_MEMORY_HOST)
        track((struct buffer_facts){.kind = &kinds.pinned_pool, .stack = call_stack(call)}, *pointer, size);
    return result;
}

cu_result find_variable(const struct driver_call *call, const cu_pointer *pointer, size_t **size, const char *name)
{
    size_t own_size = 0;
    size_t *wanted = *size;
    *size = wanted ? wanted : &own_size;
    cu_result result = call_make(call);
    *size = wanted;
    if (result != DRV_SUCCESS || !pointer || !driver_pointer_attribute(*pointer, DRV_POINTER_IS_MANAGED))
        return result;
    struct extent bytes = {*pointer, *pointer + (wanted ? *wanted : own_size)};
    struct buffer_facts known;
    if (bytes.start == bytes.end ||
        (guard_buffer_at(bytes.start, &known) && known.bytes.start == bytes.start && known.bytes.end >= bytes.end))
        return result;
    guard_lock();
    variables = (struct extent){smaller(variables.start, bytes.start), larger(variables.end, bytes.end)};
    guard_unlock();
    track((struct buffer_facts){.kind = &kinds.variable, .variable = kernel_keep_name(name)}, bytes.start,
          bytes.end - bytes.start);
    return result;
}

// The driver does not say which variables a module has, so it is asked afterwards which have survived.
cu_result unload_module(const struct driver_call *call)
{
    struct call_frame frame;
    frame_enter(&frame, FRAME_PLAIN, guard_end_openings);
    guard_lock();
    struct extent range = variables;
    RANGES_EACH(const struct buffer_record, buffer, &guard.buffers, range.start, range.end)
        if (buffer->kind->variable)
            keep_open(buffer->pages);
    guard_unlock();

    cu_result result = call_make_unloading(call);
    EACH_BUFFER(buffer, range)
        if (buffer.kind->variable && result == DRV_SUCCESS &&
            !driver_pointer_attribute(buffer.bytes.start, DRV_POINTER_IS_MANAGED))
            forget(&buffer, call_stack(call));
    frame_leave(&frame);
    return result;
}

void memory_keep_open(const struct context_record *context)
{
    served_keep_open(context);
    BUFFERS_EACH(buffer)
        if (buffer->context == context && !buffer->kind->served)
            keep_open(buffer->pages);
}

void memory_forget(const struct context_record *context, const struct stack *freed)
{
    const struct extent everywhere = {0, UINTPTR_MAX};
    EACH_BUFFER(buffer, everywhere)
        if (buffer.context == context)
            forget(&buffer, freed);
    served_forget(context);
}
