// Stream callbacks and host functions. Each is wrapped, since its start is a sync and its end starts the work behind
// it.
#include "shim/cuda/callbacks.h"

#include <sched.h>

#include "shim/cuda/calls.h"
#include "shim/cuda/poll.h"
#include "shim/guard/hold.h"
#include "shim/model/steps.h"
#include "shim/report/report.h"

struct callback {
    struct callback_record record;
    void *function;
    bool takes_status; // it is a cu_stream_callback, and otherwise a cu_host_function
    void *data;
    uint64_t started; // the time, if it is racy and running
};

// For each function that a cure has waited through: how long it may run while a launch is held behind it. That is NEVER
// once it has taken longer, since it may need something that the launching thread holds.
static struct map patiences;
enum { NEVER = 1 };

// For up to this long after a callback has returned, the driver may still count it as running.
#define DRIVER_LAG (100 * MILLISECOND)

// The last racy callback that has returned. Until DRIVER_LAG has passed, it still counts among guard.racy_callbacks.
static struct {
    stream_id stream;
    uint64_t end;   // on the model's clock
    uint64_t until; // 0 if there is none
} lagging;

static void expire_lag(void)
{
    if (lagging.until && system_now() > lagging.until) {
        lagging.until = 0;
        guard.racy_callbacks--;
    }
}

static bool behind_lagging(const struct stream *stream)
{
    expire_lag();
    const struct stream *other = lagging.until ? stream_known(lagging.stream) : NULL;
    // Once the driver has said that the stream is past the callback, the model has it complete beyond that place.
    if (!other || other->done[VIEW_STRICT] > lagging.end)
        return false;
    return stream == other || stream_covers(stream, other) || stream_covers(other, stream) ||
           !list_empty(&stream->edges);
}

static uint64_t patience_for(void *function)
{
    return (uintptr_t)map_get(&patiences, (uintptr_t)function);
}

// With the lock held.
static void finish(struct callback *callback)
{
    callback_end(&callback->record);
    pool_give(&guard.pool, callback, sizeof *callback);
}

static void end_running(struct call_frame *frame)
{
    struct callback *callback = frame->data;
    guard_lock();
    uint64_t waited = holds_behind_callback(), known = patience_for(callback->function);
    if (waited && known != NEVER)
        map_put(&patiences, &guard.pool, (uintptr_t)callback->function, (void *)larger(known, SECOND + 4 * waited));
    guard.running_callbacks--;
    if (callback->record.racy) {
        guard.racy_callbacks += !lagging.until;
        lagging.stream = callback->record.point.stream->id;
        lagging.end = callback->record.point.time + 1;
        lagging.until = system_now() + DRIVER_LAG;
    }
    finish(callback);
    guard_unlock();
}

static void run_stream_callback(cu_stream stream, cu_result status, void *data)
{
    struct call_frame frame = {.data = data};
    struct callback *running = data;
    key_rights_apply(); // the driver may have made this thread past the hooks
    guard_lock();
    running->started = running->record.racy ? system_now() : 0;
    const struct callback callback = *running;
    model_complete(&guard.model, &callback.record.point, VIEW_STRICT);
    guard.running_callbacks++;
    guard.callback_thread = thread_id();
    running_callback = &running->record;
    frame_enter(&frame, FRAME_CALLBACK, end_running);
    guard_unlock();

    if (callback.takes_status)
        ((cu_stream_callback)callback.function)(stream, status, callback.data);
    else
        ((cu_host_function)callback.function)(callback.data);

    atomic_compare_exchange_strong(&guard.callback_thread, &(pid_t){thread_id()}, 0);
    frame_leave(&frame);
    TELL(EVENT_CALLBACK_END);
    guard_after_call();
}

static void run_host_function(void *data)
{
    run_stream_callback(NULL, DRV_SUCCESS, data);
}

// It is added before the driver's call, since it may start before that returns.
static struct callback *add(const struct driver_call *call, stream_id id, struct callback original)
{
    struct work work = call_work(call, WORK_CALLBACK, WEIGHT_NONE);
    guard_note_callback();
    guard_lock();
    struct stream *stream = stream_known(id);
    struct callback *callback = stream ? pool_take(&guard.pool, sizeof *callback) : NULL;
    if (callback) {
        *callback = original;
        callback->record.point = model_add_callback(&guard.model, stream);
        list_init(&callback->record.link);
        list_append(&guard.callbacks, &callback->record.link);
        step_add(&guard.model, stream, &work, 0, 1);
        callback->record.racy = patience_for(original.function) > NEVER;
        guard.racy_callbacks += callback->record.racy;
    }
    guard_unlock();
    if (callback)
        TELL(EVENT_CALLBACK, &call->caller, id);
    return callback;
}

void callbacks_mark_earlier_work(stream_id id)
{
    if (!guard_status.has_callbacks)
        return;
    guard_lock();
    const struct stream *stream = stream_known(id);
    bool at_risk = stream && !list_empty(&guard.callbacks) && step_would_mix(stream, 0);
    guard_unlock();
    if (at_risk)
        stream_mark(id);
}

// A captured one is left alone: it becomes a node of a graph.
static cu_result queue(const struct driver_call *call, cu_stream handle, void **function, void **data,
                       bool takes_status)
{
    struct stream_ref stream = stream_find(call, handle);
    if (!*function || !stream_runs(&stream))
        return call_make(call);
    callbacks_mark_earlier_work(stream.id);
    struct callback *callback =
        add(call, stream.id, (struct callback){.function = *function, .takes_status = takes_status, .data = *data});
    if (callback) {
        *function = takes_status ? (void *)run_stream_callback : (void *)run_host_function;
        *data = callback;
    }
    cu_result result = call_make(call);
    if (callback && result != DRV_SUCCESS) {
        guard_lock();
        finish(callback);
        guard_unlock();
        TELL(EVENT_CALLBACK_END);
    }
    return result;
}

cu_result add_callback(const struct driver_call *call, cu_stream handle, cu_stream_callback *function, void **data)
{
    return queue(call, handle, (void **)function, data, true);
}

cu_result add_host_function(const struct driver_call *call, cu_stream handle, cu_host_function *function, void **data)
{
    return queue(call, handle, (void **)function, data, false);
}

// Stops holding launches behind the functions that have run out of patience, or with `all` behind any that is queued.
// True if there was one.
static bool give_up_holds(bool all)
{
    bool any = false;
    guard_lock();
    expire_lag();
    LIST_EACH(link, &guard.callbacks) {
        struct callback *callback = OWNER(link, struct callback, record.link);
        bool late = callback->started && system_now() - callback->started > patience_for(callback->function);
        if (callback->record.racy && (all || late)) {
            map_put(&patiences, &guard.pool, (uintptr_t)callback->function, (void *)NEVER);
            callback->record.racy = false;
            guard.racy_callbacks--;
            any = true;
        }
    }
    guard_unlock();
    return any;
}

void callbacks_hold_launch(stream_id id)
{
    if (self.in_driver || self.in_callback)
        return;
    // The launch may be behind a callback in another stream. Giving it a place in the order tells the model so.
    guard_lock();
    struct stream *stream = stream_known(id);
    bool behind = stream && (behind_lagging(stream) || model_would_hold(&guard.model, stream));
    uint64_t time = behind ? model_order(&guard.model, stream) : 0;
    guard_unlock();

    for (uint64_t start = system_now(); time && poll_stream(id, time, true) == PROGRESS_NOT_READY;) {
        uint64_t age = system_now() - start;
        if (age < MILLISECOND) {
            sched_yield();
        } else if (give_up_holds(age > policy.wait_limit)) {
            report_notice(
                "a launch was held behind a callback for too long, so such launches are held no more. A touch "
                "that falls inside that callback will not wait for the work behind it");
            return;
        } else if (!guard.racy_callbacks) {
            return;
        } else {
            system_sleep(smaller(age / 16, 2 * MILLISECOND), NULL, 0);
        }
    }
}
