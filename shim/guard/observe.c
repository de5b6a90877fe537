#include "shim/guard/observe.h"

_Atomic(enum attention) observers_attention;

static observer *_Atomic observers[3];

void guard_observe(observer *function, enum attention attention)
{
    guard_load();
    if (guard_status.phase == PHASE_OFF)
        return;
    guard_lock();
    size_t slot = 0;
    while (observers[slot] && observers[slot] != function && slot + 1 < COUNT(observers))
        slot++;
    observers[slot] = function;
    observers_attention = larger(attention, observers_attention);
    guard_unlock();
}

void event_tell(const struct event *event)
{
    for (size_t i = 0; i < COUNT(observers) && observers[i] && !(self.locks & LOCK_OBSERVER); i++)
        observers[i](event);
}

bool guard_gpu_active(void)
{
    guard_lock();
    bool active = model_active_stream(&guard.model, VIEW_LENIENT);
    guard_unlock();
    return active;
}

void guard_close_free_pages(void)
{
    guard_lock();
    pages_close_free(&guard.gate, 0, UINTPTR_MAX);
    guard_unlock();
}

bool guard_inspect(uintptr_t address, struct inspection *inspection)
{
    guard_lock();
    struct buffer_record *buffer = buffer_at(address);
    if (buffer) {
        struct shape bytes = shape_of_bytes(address, 1);
        struct judgement judgement = judge_touch(&guard.model, &buffer->model, &bytes, ACCESS_WRITE, self.in_callback);
        const struct stream *owner = buffer_latest_owner(&buffer->model).stream;
        const struct span *span = span_first(&guard.gate, address, address + 1);
        *inspection = (struct inspection){
            .buffer = buffer_facts_of(buffer),
            .attached_to = owner ? stream_name_of(owner) : (struct stream_name){0},
            .verdict = judgement.verdict,
            .touches_seen = guard.gate.closes_free_pages && span && span->group && span->group->observable,
        };
        describe_touch(&inspection->finding, buffer, &judgement);
    }
    guard_unlock();
    return buffer;
}
