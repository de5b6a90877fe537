#include "shim/cuda/poll.h"

#include "shim/model/steps.h"

struct marker {
    struct list link;
    cu_event event;
    uint64_t time;
};

// With the lock held: announces a visit, which enter then begins.
static struct visit announce(struct context_entry *context, struct stream_entry *stream, bool whole)
{
    context->visitors++;
    context->syncers += whole;
    if (stream)
        stream->visitors++;
    return (struct visit){context->id, stream ? stream->id : 0, whole, context->handle, {0}};
}

static void enter(struct visit *visit)
{
    self.in_driver++;
    visit->driver = driver_enter(visit->handle);
}

bool visit_begin(struct visit *visit, stream_id id)
{
    records_lock();
    struct context_entry *context = context_entry_of(id);
    bool open = context && !context->closing;
    if (open)
        *visit = announce(context, NULL, false);
    records_unlock();
    if (open)
        enter(visit);
    return open;
}

// Neither entry can have gone, since whoever ends one waits for its visitors.
void visit_end(const struct visit *visit)
{
    driver_leave(visit->driver);
    self.in_driver--;
    records_lock();
    struct context_entry *context = context_entry_of(visit->context);
    context->visitors--;
    context->syncers -= visit->whole;
    if (visit->stream)
        stream_entry_of(visit->stream)->visitors--;
    records_unlock();
}

cu_result context_sync(stream_id id, bool doubtful)
{
    struct visit visit;
    struct mark everything = guard_now(id);
    everything.doubtful = doubtful;
    records_lock();
    struct context_entry *context = context_entry_of(id);
    bool possible = context && !context->closing && !context->captures;
    if (possible)
        visit = announce(context, NULL, true);
    records_unlock();
    if (!possible)
        return DRV_ERROR_NOT_PERMITTED;
    enter(&visit);
    cu_result result = driver.sync_context();
    visit_end(&visit);
    // A failure is sticky, so the program still sees it.
    guard_sync(everything, driver_progress(result), SYNC_NONE, NULL);
    return result;
}

static void sync_every_context(void)
{
    for (stream_id id = 0;;) {
        stream_id next = 0;
        records_lock();
        LIST_EACH(link, &records.contexts) // which are in the order of their ids
            if (!next && OWNER(link, struct context_entry, link)->id > id)
                next = OWNER(link, struct context_entry, link)->id;
        records_unlock();
        if (!(id = next))
            return;
        context_sync(id, false);
    }
}

void markers_recycle(struct stream_entry *stream, uint64_t time)
{
    LIST_EACH(link, &stream->markers) {
        if (OWNER(link, struct marker, link)->time > time)
            break;
        list_append(&stream->context->spare_markers, link);
        stream->marker_count--;
    }
}

void markers_forget(struct context_entry *context)
{
    LIST_EACH(link, &context->spare_markers)
        pool_give(&records.pool, OWNER(link, struct marker, link), sizeof(struct marker));
}

// With the lock held. An event that may be in a query is recorded again only later in the same stream.
static struct marker *take_marker(struct stream_entry *stream)
{
    markers_recycle(stream, guard_stream_done(stream->id));
    bool full = stream->marker_count >= MOST_STEPS;
    const struct list *list = full ? &stream->markers : &stream->context->spare_markers;
    if (list_empty(list)) {
        struct marker *marker = pool_take(&records.pool, sizeof *marker);
        if (marker)
            list_init(&marker->link);
        return marker;
    }
    struct marker *marker = OWNER(list->previous, struct marker, link);
    list_remove(&marker->link);
    stream->marker_count -= full;
    return marker;
}

cu_result stream_mark(stream_id id)
{
    struct visit visit;
    records_lock();
    struct stream_entry *stream = stream_entry_of(id);
    bool usable = stream && !stream->ended && !stream->capture && !stream->context->closing &&
                  !(stream->kind == STREAM_LEGACY && stream->context->blocking_captures);
    struct marker *marker = usable ? take_marker(stream) : NULL;
    cu_stream handle = marker ? stream->handle : NULL;
    if (marker)
        visit = announce(stream->context, stream, false);
    records_unlock();
    if (!marker)
        return DRV_SUCCESS;

    enter(&visit);
    marker->time = guard_now(id).time;
    cu_result result = marker->event ? DRV_SUCCESS : driver.create_event(&marker->event, DRV_EVENT_NO_TIMING);
    if (result == DRV_SUCCESS)
        result = driver.record_event(marker->event, handle);
    records_lock();
    stream = stream_entry_of(id);
    list_append(result == DRV_SUCCESS ? &stream->markers : &stream->context->spare_markers, &marker->link);
    stream->marker_count += result == DRV_SUCCESS;
    records_unlock();
    visit_end(&visit);
    return result;
}

// How a stream can be asked now: by a handle, or by a marker.
struct route {
    struct stream_entry *stream;
    struct marker marker;
};

static bool handle_usable(const struct stream_entry *stream)
{
    if (stream->kind == STREAM_LEGACY)
        return !stream->context->blocking_captures;
    return !stream->ended && !stream->capture && (stream->kind != STREAM_PER_THREAD || stream->thread == &self);
}

cu_stream visit_stream(struct visit *visit, stream_id id)
{
    records_lock();
    struct stream_entry *stream = stream_entry_of(id);
    cu_stream handle = stream && !stream->context->closing && handle_usable(stream) ? stream->handle : NULL;
    if (handle)
        *visit = announce(stream->context, stream, false);
    records_unlock();
    if (handle)
        enter(visit);
    return handle;
}

// The first marker that covers what is wanted; else the handle; else the last marker, if it would tell something new.
static bool find_route(struct stream_entry *stream, const struct question *question, struct route *route)
{
    const struct marker *best = NULL;
    LIST_EACH(link, &stream->markers)
        if (!best || best->time < question->wanted)
            best = OWNER(link, struct marker, link);
    if (handle_usable(stream) && !(best && best->time >= question->wanted))
        *route = (struct route){.stream = stream};
    else if (best && best->time > question->known)
        *route = (struct route){.marker = *best};
    return route->stream || route->marker.event;
}

enum progress poll_driver(const struct question *question)
{
    if (!question->stream) {
        sync_every_context();
        return PROGRESS_DONE;
    }
    struct mark mark = guard_now(question->stream);
    struct route route = {0};
    struct visit visit;
    records_lock();
    struct context_entry *context = context_entry_of(question->context);
    struct stream_entry *stream = stream_entry_of(question->stream);
    bool closing = context && context->closing;
    // The legacy stream's wait is wider, but it is the only one for another thread's per-thread stream.
    bool routed = context && !closing &&
                  ((stream && find_route(stream, question, &route)) ||
                   (question->blocking && find_route(&context->legacy, question, &route)));
    cu_stream handle = route.stream ? route.stream->handle : NULL;
    if (routed)
        visit = announce(context, route.stream, false);
    records_unlock();
    if (closing)
        return PROGRESS_NOT_READY;
    // Another thread may have seen the work end since the question was put, and then nothing is left to ask by.
    if (context && !routed && guard_stream_done(question->stream) > question->known)
        return PROGRESS_DONE;
    if (context && !routed)
        return driver_progress(context_sync(question->context, false));

    enum progress progress = PROGRESS_DEAD;
    if (routed) {
        enter(&visit);
        progress = driver_progress(handle ? driver.query_stream(handle) : driver.query_event(route.marker.event));
        visit_end(&visit);
    }
    if (route.marker.event && progress == PROGRESS_DONE)
        mark.time = route.marker.time;
    guard_sync(mark, progress, SYNC_NONE, NULL);
    return progress;
}
