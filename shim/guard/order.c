// Contexts, streams, events, callbacks and syncs, by their ids.
#include "shim/guard/samples.h"
#include "shim/model/needs.h"
#include "shim/model/steps.h"
#include "shim/stack/recent.h"

// A program that destroys busy streams and never syncs keeps no more records than this in a context.
enum { RETIRED_LIMIT = 256 };

static uint64_t last_id;
static THREAD_LOCAL uint64_t started_callback;

static THREAD_LOCAL struct {
    struct finding_sync sync;
    uint64_t time;
} missed;

static bool enrol(struct stream *stream)
{
    stream->id = ++last_id;
    return map_put(&guard.streams, &guard.pool, stream->id, stream);
}

static void init_record(struct stream_record *stream, enum stream_kind kind, uintptr_t handle)
{
    stream->kind = kind;
    stream->handle = handle;
    list_init(&stream->link);
    list_init(&stream->buffers);
    group_init(&stream->group, true);
}

// A context's record is never freed, since events and other contexts' waits may refer to its streams.
stream_id guard_add_context(int device, bool locks, bool sleeps)
{
    guard_lock();
    struct context_record *context = pool_take(&guard.pool, sizeof *context);
    bool enrolled = context;
    if (context) {
        *context = (struct context_record){.device = device, .sleeps = sleeps};
        LIST_EACH(link, &guard.model.contexts)
            context->elsewhere |= OWNER(link, struct context_record, model.link)->device == device;
        model_add_context(&guard.model, &context->model, &context->legacy.model);
        context->model.locks = locks;
        init_record(&context->legacy, STREAM_LEGACY, 0);
        list_init(&context->streams);
        list_init(&context->retired);
        enrolled = enrol(&context->model.whole) && enrol(&context->legacy.model) && enrol(&context->model.entry);
        for (size_t blocking = 0; blocking < COUNT(context->merged); blocking++) {
            model_add_stream(&context->model, &context->merged[blocking].model, blocking);
            init_record(&context->merged[blocking], blocking ? STREAM_BLOCKING : STREAM_NON_BLOCKING, 0);
            context->merged[blocking].model.retired = true;
            enrolled &= enrol(&context->merged[blocking].model);
        }
    }
    stream_id id = enrolled ? context->model.whole.id : 0;
    guard_unlock();
    TELL(EVENT_STREAM, .stream = legacy_stream_of(id), .key = id);
    return id;
}

void guard_set_parent(stream_id green_context, stream_id context)
{
    guard_lock();
    struct stream *part = stream_known(green_context);
    struct stream *whole = stream_known(context);
    if (part && whole)
        part->context->parent = whole->context;
    guard_unlock();
    TELL(EVENT_UNKNOWN);
}

stream_id guard_add_stream(stream_id context, enum stream_kind kind, uintptr_t handle)
{
    guard_lock();
    struct stream *whole = stream_known(context);
    struct stream_record *stream = whole ? pool_take(&guard.pool, sizeof *stream) : NULL;
    stream_id id = stream && enrol(&stream->model) ? stream->model.id : 0;
    if (id) {
        model_add_stream(whole->context, &stream->model, kind != STREAM_NON_BLOCKING);
        init_record(stream, kind, handle);
        stream->thread = kind == STREAM_PER_THREAD ? thread_id() : 0;
        list_append(&context_of(whole)->streams, &stream->link);
    } else {
        pool_give(&guard.pool, stream, sizeof *stream);
    }
    guard_unlock();
    TELL(EVENT_STREAM, .stream = id, .key = context, .blocking = kind != STREAM_NON_BLOCKING);
    return id;
}

void stream_dispose(struct stream *stream)
{
    struct stream_record *record = record_of(stream);
    claims_drop_until(stream, UINT64_MAX);
    group_end(&guard.gate, &record->group);
    map_remove(&guard.streams, stream->id);
    context_of(stream)->retired_count--;
    list_remove(&record->link);
    pool_give(&guard.pool, record, sizeof *record);
}

static void thin_retired(struct context_record *context)
{
    for (int tries = 0; tries < 2 && context->retired_count > RETIRED_LIMIT; tries++) {
        struct stream_record *oldest = OWNER(context->retired.next, struct stream_record, link);
        list_append(&context->retired, &oldest->link);
        if (oldest->model.references == 1 && !list_empty(&oldest->model.busy))
            merge_destroyed_stream(&guard.model, &oldest->model, &context->merged[oldest->model.blocking].model);
    }
}

// Its buffers go back to the attachment that they were made with, once it has drained.
static void retire(struct stream_record *stream)
{
    struct context_record *context = context_of(&stream->model);
    stream->model.retired = true;
    guard.model.epoch++;
    guard.model.completions++;
    while (!list_empty(&stream->buffers))
        buffer_place(OWNER(stream->buffers.next, struct buffer_record, link));
    list_append(&context->retired, &stream->link);
    context->retired_count++;
    stream_release(&guard.model, &stream->model);
    thin_retired(context);
}

void guard_end_stream(stream_id id)
{
    guard_lock();
    struct stream *stream = stream_known(id);
    if (stream && !stream->retired)
        retire(record_of(stream));
    guard_unlock();
    TELL(EVENT_STREAM_END, .stream = id);
}

struct stream_name stream_name_of(const struct stream *stream)
{
    const struct stream_record *record = record_of(stream);
    return (struct stream_name){.kind = record ? record->kind : STREAM_LEGACY,
                                .handle = record ? record->handle : 0,
                                .thread = record ? record->thread : 0,
                                .device = context_of(stream)->device,
                                .destroyed = stream->retired,
                                .elsewhere = context_of(stream)->elsewhere,
                                .id = stream->id};
}

uint64_t guard_stream_done(stream_id id)
{
    guard_lock();
    const struct stream *stream = stream_known(id);
    uint64_t done = stream && !stream_complete(stream) ? stream->done[VIEW_STRICT] : ALL_DONE;
    guard_unlock();
    return done;
}

bool guard_needs_legacy_stream(stream_id context)
{
    bool needed = false;
    guard_lock();
    const struct stream *whole = stream_known(context);
    if (whole) {
        LIST_EACH(link, &whole->context->busy) {
            const struct stream_record *stream = record_of(OWNER(link, struct stream, busy));
            needed |= stream && !stream->handle && stream->kind != STREAM_NON_BLOCKING;
        }
    }
    guard_unlock();
    return needed;
}

struct mark guard_order(stream_id id)
{
    guard_lock();
    struct stream *stream = stream_known(id);
    struct mark mark = {id, stream ? model_order(&guard.model, stream) : 0, false};
    guard_unlock();
    return mark;
}

bool order_signal(struct stream *stream)
{
    if (!guard.locking_claims)
        return false;
    struct needs before = {0};
    needs_add(&before, (struct need){stream, guard.model.clock, NULL});
    if (stream->blocking)
        needs_add(&before, (struct need){stream->context->legacy, stream->context->legacy->tail, NULL});
    needs_follow(&before);
    for (const struct need *need = before.list; need < before.list + before.count; need++) {
        struct stream *earlier = stream_known(need->stream->id);
        if (earlier && earlier != stream)
            claims_signal(earlier, need->time);
    }
    stream->signalled = stream->tail;
    return stream->claim_count;
}

bool guard_signal(stream_id id)
{
    guard_lock();
    struct stream *stream = stream_known(id);
    bool matters = stream && order_signal(stream);
    guard_unlock();
    return matters;
}

static void end_callback(uint64_t id)
{
    struct point *callback = map_remove(&guard.callbacks, id);
    if (callback)
        model_finish_callback(&guard.model, callback);
    pool_give(&guard.pool, callback, sizeof *callback);
}

// The driver runs no host function after a failure, so these would hold back the work behind them for good.
static void drop_callbacks(const struct context *context)
{
    for (size_t i = 0; i < guard.callbacks.capacity;) {
        const struct map_slot *slot = &guard.callbacks.slots[i];
        if (slot->key && ((const struct point *)slot->value)->stream->context == context)
            end_callback(slot->key); // another may move into its slot
        else
            i++;
    }
}

static void complete(struct mark mark, enum progress progress)
{
    struct stream *stream = stream_known(mark.stream);
    if (!stream)
        return;
    stream_retain(stream);
    model_complete(&guard.model, &(struct point){stream, mark.time, NULL}, mark.doubtful ? VIEW_LENIENT : VIEW_STRICT);
    if (progress == PROGRESS_DEAD)
        drop_callbacks(stream->context);
    stream_release(&guard.model, stream);
}

void guard_end_context(stream_id id)
{
    guard_lock();
    struct stream *whole = stream_known(id);
    if (whole) {
        complete((struct mark){id, guard.model.clock, false}, PROGRESS_DEAD);
        while (!list_empty(&context_of(whole)->streams))
            retire(OWNER(context_of(whole)->streams.next, struct stream_record, link));
        list_remove(&whole->context->link);
    }
    guard_unlock();
}

void guard_sync(struct mark mark, enum progress progress, enum sync_kind kind, const struct caller *caller)
{
    if (progress == PROGRESS_NOT_READY || progress == PROGRESS_REFUSED)
        return;
    samples_check(caller);
    // Nothing says whether a sync that reports a kernel's death unlocks memory.
    mark.doubtful |= caller && progress == PROGRESS_DEAD;
    guard_lock();
    complete(mark, progress);
    bool fell_short = caller && !mark.doubtful && !list_empty(&guard.model.active[VIEW_LENIENT]) && policy.reports;
    if (fell_short) {
        const struct stream *stream = stream_known(mark.stream);
        missed.sync =
            (struct finding_sync){.kind = kind, .stream = stream ? stream_name_of(stream) : missed.sync.stream};
        missed.time = guard.model.clock;
    }
    guard_unlock();

    if (fell_short)
        missed.sync.stack = recent_stack(caller->address);
    if (caller)
        TELL(EVENT_SYNCED, caller, .sync = kind);
}

struct finding_sync order_missed_sync(uint64_t time)
{
    return missed.time >= time ? missed.sync : (struct finding_sync){.kind = SYNC_NONE};
}

static void set_event(uintptr_t key, struct mark mark, bool internal)
{
    guard_lock();
    struct stream *stream = stream_known(mark.stream);
    struct event_record *event = map_obtain(&guard.events, &guard.pool, key, sizeof *event);
    if (event) {
        struct point before = event->point;
        *event = (struct event_record){stream ? model_point(&guard.model, stream) : (struct point){0}, mark.doubtful,
                                       internal};
        event->point.time = mark.time;
        point_release(&guard.model, &before);
    }
    guard_unlock();
    TELL(EVENT_RECORD, .stream = mark.doubtful ? 0 : mark.stream, .key = key);
}

void guard_set_event(uintptr_t key, struct mark mark)
{
    set_event(key, mark, false);
}

void guard_keep_mark(uintptr_t key, struct mark mark)
{
    set_event(key, mark, true);
}

struct mark guard_event(uintptr_t key)
{
    guard_lock();
    const struct event_record *event = map_get(&guard.events, key);
    struct mark mark = {0};
    if (event && event->point.stream)
        mark = (struct mark){event->point.stream->id, event->point.time, event->doubtful};
    guard_unlock();
    return mark;
}

void guard_drop_event(uintptr_t key)
{
    guard_lock();
    struct event_record *event = map_remove(&guard.events, key);
    if (event)
        point_release(&guard.model, &event->point);
    pool_give(&guard.pool, event, sizeof *event);
    guard_unlock();
    TELL(EVENT_EVENT_END, .key = key);
}

void guard_wait(stream_id id, uintptr_t key, struct mark mark)
{
    guard_lock();
    struct stream *stream = stream_known(id);
    const struct event_record *event = map_get(&guard.events, key);
    struct point point = {mark.doubtful ? NULL : stream_known(mark.stream), mark.time, NULL};
    if (event && event->point.stream == point.stream && event->point.time == point.time)
        point.blocker = event->point.blocker;
    if (stream)
        model_wait(&guard.model, stream, &point);
    guard_unlock();
    TELL(EVENT_WAIT, .stream = id, .key = key);
}

uint64_t guard_add_callback(stream_id id, const struct work *call)
{
    guard_note_callback();
    guard_lock();
    struct stream *stream = stream_known(id);
    uint64_t number = ++last_id;
    struct point *callback = stream ? map_obtain(&guard.callbacks, &guard.pool, number, sizeof *callback) : NULL;
    if (callback) {
        *callback = model_add_callback(&guard.model, stream);
        step_add(&guard.model, stream, call, 0, false);
    }
    guard_unlock();
    return number;
}

const struct point *order_running_callback(void)
{
    return self.in_callback ? map_get(&guard.callbacks, started_callback) : NULL;
}

void guard_start_callback(uint64_t id)
{
    started_callback = id;
    key_rights_apply(); // the driver may have made this thread past the hooks
    guard_lock();
    const struct point *callback = map_get(&guard.callbacks, id);
    if (callback)
        model_complete(&guard.model, callback, VIEW_STRICT);
    guard_unlock();
}

void guard_end_callback(uint64_t id)
{
    guard_lock();
    end_callback(id);
    guard_unlock();
    TELL(EVENT_CALLBACK_END);
    guard_after_call();
}
