// Operations that take a place in a stream and are no work, and what the program shares with other parties.
#include "shim/cuda/meetings.h"

#include "shim/cuda/calls.h"
#include "shim/cuda/events.h"
#include "shim/cuda/poll.h"
#include "shim/guard/hearsay.h"
#include "shim/guard/history.h"

static struct map shared_events; // under the guard's lock
static atomic_bool shares_events;

// With the lock held. The stream's latest operation is the meeting.
static void note_meeting(stream_id id, bool awaits_host)
{
    struct stream *stream = stream_known(id);
    if (!stream)
        return;
    hearsay_note_meeting((struct mark){id, guard.model.clock, false});
    if (record_of(stream))
        history_note_meeting(stream);
    if (record_of(stream) && awaits_host)
        record_of(stream)->awaits_host = stream->tail;
}

static cu_result operate(const struct driver_call *call, cu_stream handle, enum event_kind kind, bool meets)
{
    struct stream_ref stream = stream_find(call, handle);
    cu_result result = call_make(call);
    if (result != DRV_SUCCESS || !stream_runs(&stream))
        return result;
    guard_lock();
    if (stream_known(stream.id))
        model_order(&guard.model, stream_known(stream.id));
    if (meets)
        note_meeting(stream.id, kind == EVENT_SIGNAL);
    guard_unlock();
    TELL(kind, &call->caller, stream.id);
    return result;
}

cu_result take_place(const struct driver_call *call, cu_stream handle)
{
    return operate(call, handle, EVENT_OPERATION, false);
}

cu_result hand_over(const struct driver_call *call, cu_stream handle)
{
    return operate(call, handle, EVENT_OPERATION, true);
}

cu_result meet_other_party(const struct driver_call *call, cu_stream handle)
{
    return operate(call, handle, EVENT_SIGNAL, true);
}

cu_result signal_host(const struct driver_call *call, cu_stream handle)
{
    struct stream_ref stream = stream_find(call, handle);
    if (policy.watches_pinned && stream_runs(&stream)) {
        guard_lock();
        struct stream *known = stream_known(stream.id);
        bool matters = known && stream_signal(known);
        guard_unlock();
        if (matters)
            stream_mark(stream.id);
    }
    return meet_other_party(call, handle);
}

cu_result share(const struct driver_call *call, const cu_event *event)
{
    TELL(EVENT_SHARE, &call->caller);
    cu_result result = call_make(call);
    if (result == DRV_SUCCESS && !event)
        guard_status.shares_memory = true;
    if (result != DRV_SUCCESS || !event)
        return result;
    uintptr_t key = (uintptr_t)*event;
    struct mark recorded = event_get(key);
    guard_lock();
    map_put(&shared_events, &guard.pool, key, &shared_events);
    hearsay_note_told(recorded);
    shares_events = true;
    guard_unlock();
    return result;
}

void meet_if_shared(cu_event event, stream_id stream)
{
    if (LIKELY(!shares_events))
        return;
    guard_lock();
    if (map_get(&shared_events, (uintptr_t)event))
        note_meeting(stream, false);
    guard_unlock();
}

void meetings_forget(cu_event event)
{
    if (LIKELY(!shares_events))
        return;
    guard_lock();
    map_remove(&shared_events, (uintptr_t)event);
    guard_unlock();
}
