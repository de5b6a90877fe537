// Managed allocations, pools and variables. Under keys and pinned, umguard answers an allocation itself; what the
// driver allocates is guarded where it lies.
#include "shim/cuda/memory.h"

#include "shim/base/own_stack.h"
#include "shim/base/table.h"
#include "shim/cuda/calls.h"
#include "shim/cuda/hints.h"
#include "shim/cuda/kernels.h"
#include "shim/cuda/pinned.h"
#include "shim/cuda/served.h"
#include "shim/gate/choice.h"
#include "shim/gate/filter.h"
#include "shim/report/report.h"
#include "shim/report/turn.h"

// Under the records' lock.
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
    if (kind->variable)
        report_lost_coverage("gate=%s cannot guard __managed__ variables on this device: loads and stores of them are "
                             "not %s, only libc calls",
                             gate, verb);
    else
        report_lost_coverage("gate=%s cannot guard memory that the driver allocates on this device: loads and stores "
                             "of it are not %s, only libc calls",
                             gate, verb);
}

// Guards managed memory that the driver has allocated.
static void track(struct buffer_facts buffer, uintptr_t start, size_t size)
{
    if (!policy.watches_managed)
        return;
    buffer.bytes = (struct extent){start, start + size};
    buffer.pages = (struct extent){page_floor(start), page_ceiling(start + size)};
    buffer.gate = kind_gate(buffer.kind);
    buffer.context = buffer.kind->pooled ? 0 : context_find(NULL).id;
    guard_add_buffer(&buffer);
    if (buffer.gate == GATE_NONE)
        say_unguarded(buffer.kind);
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

// Whatever umguard cannot serve goes to the driver, which knows the right error.
cu_result allocate_managed(const struct driver_call *call, cu_pointer **answer, size_t size, unsigned flags)
{
    cu_pointer *wanted = *answer;
    if (!wanted || !policy.watches_managed)
        return call_make(call);
    struct buffer_facts kind = {.kind = guard_status.gate == GATE_KEYS ? &kinds.keyed : &kinds.imitated,
                                .gate = guard_status.gate,
                                .attachment = attachment_of(flags),
                                .stack = call_stack(call)};
    bool served = kind.gate == GATE_KEYS || kind.gate == GATE_PINNED;
    if (pinned_by_option(kind.stack)) {
        kind.gate = GATE_NONE;
        kind.kind = &kinds.unguarded;
        served = true;
    } else if (policy.shares) {
        kind = (struct buffer_facts){.gate = pinned_gate(), .kind = &kinds.shared, .stack = kind.stack};
        served = true;
    } else if (kind.gate == GATE_PINNED) {
        kind.gate = pinned_gate();
        served = kind.gate == GATE_PINNED;
    }
    bool valid = size && size <= PTRDIFF_MAX && (flags == DRV_ATTACH_GLOBAL || flags == DRV_ATTACH_HOST);
    cu_pointer address = served && valid ? served_allocate(kind, size) : 0;
    if (!address) {
        *answer = &address;
        cu_result result = call_make(call);
        *answer = wanted;
        if (result != DRV_SUCCESS)
            return result;
        if (kind.kind == &kinds.shared)
            report_notice("pinned memory has run out: an allocation of %zu bytes, and any other that cannot be pinned, "
                          "is treated as in sync mode",
                          size);
        kind.kind = &kinds.managed;
        kind.attachment = attachment_of(flags);
        track(kind, address, size);
    }
    *wanted = address;
    return DRV_SUCCESS;
}

static void forget(const struct buffer_facts *buffer, const struct stack *freed)
{
    hints_forget(buffer);
    guard_remove_buffer(buffer, freed);
}

static cu_result free_served(const struct driver_call *call, const struct buffer_facts *buffer, cu_pointer pointer)
{
    cu_result result = buffer->bytes.start == pointer ? served_free(buffer, call_stack(call)) : DRV_ERROR_INVALID_VALUE;
    if (result == DRV_SUCCESS)
        hints_forget(buffer);
    return result;
}

// A free may wait for the context, but never for pool memory.
static cu_result free_and_wait(const struct driver_call *call, cu_pointer pointer, cu_stream handle)
{
    bool waits = pointer && !driver_pointer_attribute(pointer, DRV_POINTER_POOL);
    struct mark everything = guard_now(waits ? stream_find(call, handle).context : 0);
    everything.doubtful = true;
    cu_result result = call_make(call);
    guard_sync(everything, driver_progress(result), SYNC_NONE, &call->caller);
    return result;
}

// `make` is the call, with what it means for the streams.
static cu_result free_any(const struct driver_call *call, cu_pointer pointer, cu_stream handle,
                          cu_result (*make)(const struct driver_call *, cu_pointer, cu_stream))
{
    struct buffer_facts buffer;
    bool guarded = filter_hits(pointer, 1);
    if (!guarded || !guard_buffer_at(pointer, &buffer))
        return guarded && served_holds(pointer) ? DRV_ERROR_INVALID_VALUE : make(call, pointer, handle);
    if (buffer.kind->served)
        return free_served(call, &buffer, pointer);
    if (buffer.bytes.start != pointer || buffer.kind->variable)
        return make(call, pointer, handle);
    if (buffer.kind->pinned && make == free_and_wait)
        pinned_check_free(call, &buffer);

    struct moment returned = {0};
    guard_keep_open(buffer.pages, &returned);
    cu_result result = make(call, pointer, handle);
    if (result == DRV_SUCCESS)
        forget(&buffer, call_stack(call));
    guard_release(&returned);
    return result;
}

static cu_result free_in_order(const struct driver_call *call, cu_pointer pointer, cu_stream handle)
{
    (void)pointer;
    return take_place(call, handle);
}

cu_result free_memory(const struct driver_call *call, cu_pointer pointer)
{
    return free_any(call, pointer, DRV_STREAM_LEGACY, free_and_wait);
}

cu_result free_in_stream(const struct driver_call *call, cu_pointer pointer, cu_stream handle)
{
    return free_any(call, pointer, handle, free_in_order);
}

cu_result learn_pool(const struct driver_call *call, const cu_pool *pool, int type)
{
    cu_result result = call_make(call);
    if (result != DRV_SUCCESS)
        return result;
    uintptr_t key = (uintptr_t)*pool;
    records_lock();
    if (type == DRV_POOL_MANAGED)
        map_put(&managed_pools, &records.pool, key, &managed_pools);
    else
        map_remove(&managed_pools, key);
    records_unlock();
    return result;
}

cu_result allocate_from_pool(const struct driver_call *call, const cu_pointer *pointer, size_t size, cu_pool pool,
                             cu_stream handle)
{
    cu_result result = take_place(call, handle);
    records_lock();
    bool managed = map_get(&managed_pools, (uintptr_t)pool);
    records_unlock();
    if (result == DRV_SUCCESS && managed && size)
        track((struct buffer_facts){.kind = &kinds.managed_pool, .stack = call_stack(call)}, *pointer, size);
    else if (result == DRV_SUCCESS && policy.watches_pinned &&
             driver_pointer_attribute(*pointer, DRV_POINTER_MEMORY_TYPE) == DRV_MEMORY_HOST)
        pinned_track_pooled(call, *pointer, size);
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
    records_lock();
    variables = (struct extent){smaller(variables.start, bytes.start), larger(variables.end, bytes.end)};
    records_unlock();
    track((struct buffer_facts){.kind = &kinds.variable, .variable = kernel_keep_name(name)}, bytes.start,
          bytes.end - bytes.start);
    return result;
}

// Runs the body for a copy of each buffer in the range.
#define EACH_BUFFER(buffer, range)                                  \
    for (struct buffer_facts buffer = {.bytes.end = (range).start}; \
         guard_find_buffer(buffer.bytes.end, (range).end, &buffer);)

// The driver does not say which variables a module has, so it is asked afterwards which have survived.
cu_result unload_module(const struct driver_call *call)
{
    records_lock();
    struct extent range = variables;
    records_unlock();
    struct moment returned = {0};
    EACH_BUFFER(buffer, range)
        if (buffer.kind->variable)
            guard_keep_open(buffer.pages, &returned);
    cu_result result = call_make(call);
    kernels_forget();
    EACH_BUFFER(buffer, range)
        if (buffer.kind->variable && result == DRV_SUCCESS &&
            !driver_pointer_attribute(buffer.bytes.start, DRV_POINTER_IS_MANAGED))
            forget(&buffer, call_stack(call));
    guard_release(&returned);
    return result;
}

static const struct extent everywhere = {0, UINTPTR_MAX};

void memory_keep_open(stream_id context, struct moment *until)
{
    served_keep_open(context, until);
    EACH_BUFFER(buffer, everywhere)
        if (buffer.context == context && !buffer.kind->served)
            guard_keep_open(buffer.pages, until);
}

void memory_forget(stream_id context, const struct stack *freed)
{
    EACH_BUFFER(buffer, everywhere)
        if (buffer.context == context)
            forget(&buffer, freed);
    served_forget(context);
}
