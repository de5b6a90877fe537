// Stream callbacks and host functions. Each is wrapped, since its start is a sync and its end starts the work behind
// it.
#include "shim/cuda/calls.h"
#include "shim/cuda/records.h"

struct callback {
    cu_stream_callback stream_callback; // or
    cu_host_function host_function;
    void *data;
    uint64_t id;
};

static void run_stream_callback(cu_stream stream, cu_result status, void *data)
{
    records_lock();
    struct callback callback = *(struct callback *)data;
    pool_give(&records.pool, data, sizeof callback);
    records_unlock();
    guard_start_callback(callback.id);

    // A driver may run it from within another of its calls.
    unsigned in_driver = self.in_driver;
    self.in_driver = 0;
    self.in_callback = true;
    if (callback.host_function)
        callback.host_function(callback.data);
    else
        callback.stream_callback(stream, status, callback.data);
    self.in_callback = false;
    self.in_driver = in_driver;
    guard_end_callback(callback.id);
}

static void run_host_function(void *data)
{
    run_stream_callback(NULL, DRV_SUCCESS, data);
}

// A captured one is left alone: it becomes a node of a graph.
static struct callback *wrap(const struct driver_call *call, cu_stream handle, struct callback original)
{
    struct stream_ref stream = stream_find(call, handle);
    struct callback *callback = stream_runs(&stream) ? records_take(sizeof *callback) : NULL;
    if (callback) {
        struct work work = call_work(call, WORK_CALLBACK, WEIGHT_NONE);
        original.id = guard_add_callback(stream.id, &work);
        records_lock();
        *callback = original;
        records_unlock();
        TELL(EVENT_CALLBACK, &call->caller, stream.id);
    }
    return callback;
}

static cu_result queue(const struct driver_call *call, struct callback *callback, void **data)
{
    if (callback)
        *data = callback;
    cu_result result = call_make(call);
    if (callback && result != DRV_SUCCESS) {
        guard_end_callback(callback->id);
        records_give(callback, sizeof *callback);
    }
    return result;
}

cu_result add_callback(const struct driver_call *call, cu_stream handle, cu_stream_callback *function, void **data)
{
    struct callback *callback =
        *function ? wrap(call, handle, (struct callback){.stream_callback = *function, .data = *data}) : NULL;
    if (callback)
        *function = run_stream_callback;
    return queue(call, callback, data);
}

cu_result add_host_function(const struct driver_call *call, cu_stream handle, cu_host_function *function, void **data)
{
    struct callback *callback =
        *function ? wrap(call, handle, (struct callback){.host_function = *function, .data = *data}) : NULL;
    if (callback)
        *function = run_host_function;
    return queue(call, callback, data);
}
