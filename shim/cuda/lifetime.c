// The ends of streams and contexts.
#include <limits.h>

#include "shim/cuda/calls.h"
#include "shim/cuda/capture.h"
#include "shim/cuda/detour.h"
#include "shim/cuda/kernels.h"
#include "shim/cuda/memory.h"
#include "shim/cuda/poll.h"

// This thread's own visit to the stream keeps its entry.
static bool stream_in_use(stream_id id)
{
    const struct stream_entry *stream = stream_entry_of(id);
    return stream && stream->visitors > 1;
}

// The handle goes out of use before the call, since the driver may hand it to another thread at once.
cu_result end_stream(const struct driver_call *call, cu_stream handle)
{
    records_lock();
    struct stream_entry *stream = map_get(&records.streams_by_handle, (uintptr_t)handle);
    stream_id id = stream ? stream->id : 0;
    records_unlock();
    if (!id)
        return call_make(call);
    if (guard_stream_done(id) != ALL_DONE)
        stream_mark(id);
    records_lock();
    if ((stream = stream_entry_of(id))) {
        stream->visitors++;
        stream_entry_set_ended(stream, true);
    }
    records_unlock();
    records_wait(stream_in_use, id);

    cu_result result = call_make(call);
    bool ended = driver_progress(result) != PROGRESS_REFUSED;
    records_lock();
    if ((stream = stream_entry_of(id))) {
        stream->visitors--;
        if (ended)
            capture_leave(stream);
        else
            stream_entry_set_ended(stream, false);
    }
    records_unlock();
    if (ended)
        guard_end_stream(id);
    return result;
}

static bool context_in_use(stream_id id)
{
    const struct context_entry *context = context_entry_of(id);
    return context && context->visitors;
}

// Makes a call that may end the context. `ended` says afterwards whether a call that succeeded did.
static cu_result close_context(const struct driver_call *call, cu_context handle, bool (*ended)(cu_context, cu_device))
{
    records_lock();
    struct context_entry *context = handle && !self.in_callback ? context_entry_named(handle) : NULL;
    stream_id id = context ? context->id : 0;
    cu_device device = context ? context->device : 0;
    if (context) {
        context->closing++;
        records.generation++;
    }
    records_unlock();
    if (!id)
        return call_make(call);

    struct moment returned = {0};
    // A signal handler that exits may have interrupted a visit of this very thread.
    if (!self.in_driver)
        records_wait(context_in_use, id);
    memory_keep_open(id, &returned);
    cu_result result = call_make(call);
    bool gone = result == DRV_SUCCESS && (!ended || ended(handle, device));
    if (gone) {
        memory_forget(id, call_stack(call));
        guard_end_context(id);
        kernels_forget();
    }
    guard_release(&returned);

    records_lock();
    if ((context = context_entry_of(id)) && gone) {
        detour_forget(id);
        context_entry_drop(context);
    } else if (context) {
        context->closing--;
    }
    records_unlock();
    return result;
}

cu_result end_context(const struct driver_call *call, cu_context handle)
{
    return close_context(call, handle, NULL);
}

// A context can be detached only while it is current, and stops being so when that destroys it.
static bool no_longer_current(cu_context handle, cu_device device)
{
    cu_context current = NULL;
    driver.current_context(&current);
    return current != handle || driver.context_device(&device) != DRV_SUCCESS;
}

cu_result detach_context(const struct driver_call *call, cu_context handle)
{
    return close_context(call, handle, no_longer_current);
}

cu_context green_context(cu_green_context green)
{
    cu_context context = NULL;
    driver.green_as_context(&context, green);
    return context;
}

// The lock is held across the driver's call, or a retain could revive a primary context between its last release and
// the question whether that destroyed it. No fault handler takes it.
struct primary {
    pthread_mutex_t lock;
    int retains; // those seen; the driver may know of more
};

static struct primary primaries[64]; // glibc's PTHREAD_MUTEX_INITIALIZER is all zeros

// NULL in a callback, which the lock's holder may be waiting for, and in a handler that may have interrupted it.
static struct primary *primary_of(cu_device device)
{
    return (size_t)device < COUNT(primaries) && !self.in_callback && !self.in_driver ? &primaries[device] : NULL;
}

// Returns the count of retains.
static int lock_primary(cu_device device)
{
    struct primary *primary = primary_of(device);
    if (!primary)
        return 0;
    FIRST(pthread_mutex_lock)(&primary->lock);
    return primary->retains;
}

static cu_result unlock_primary(cu_device device, cu_result result, int change)
{
    struct primary *primary = primary_of(device);
    if (primary && result == DRV_SUCCESS)
        primary->retains = change < -primary->retains ? 0 : primary->retains + change;
    if (primary)
        pthread_mutex_unlock(&primary->lock);
    return result;
}

cu_result retain_primary(const struct driver_call *call, cu_device device)
{
    lock_primary(device);
    return unlock_primary(device, call_make(call), +1);
}

cu_result reset_primary(const struct driver_call *call, cu_device device)
{
    lock_primary(device);
    return unlock_primary(device, end_context(call, driver_primary_context(device)), INT_MIN);
}

static bool no_longer_active(cu_context handle, cu_device device)
{
    (void)handle;
    unsigned flags;
    int active = 1;
    driver.primary_state(device, &flags, &active);
    return !active;
}

cu_result release_primary(const struct driver_call *call, cu_device device)
{
    cu_context last = lock_primary(device) > 1 ? NULL : driver_primary_context(device);
    return unlock_primary(device, close_context(call, last, no_longer_active), -1);
}
