// Work on its way into a stream: launches, copies, fills and graphs all pass through here.
#include "shim/guard/hold.h"
#include "shim/guard/samples.h"
#include "shim/model/steps.h"

static uint64_t likeness_of(const struct submission *submission)
{
    uint64_t likeness = (uintptr_t)submission->work.name | 1;
    for (size_t i = 0; i < submission->operand_count; i++)
        likeness = likeness * 31 + submission->operands[i].shape.start;
    return likeness;
}

void guard_begin_work(struct submission *submission)
{
    struct work *work = &submission->work;
    work->thread = thread_id();
    submission->likeness = likeness_of(submission);
    samples_check(submission->caller);
    guard_lock();
    struct stream *stream = stream_known(submission->stream);
    for (struct turn turn = {0}; UNLIKELY(!list_empty(&guard.holds)) && stream && work->weight != WEIGHT_NONE &&
                                 holds_delay(submission->stream, stream->context->locks, &turn);) {
        guard_unlock();
        holds_sleep(&turn);
        guard_lock();
        stream = stream_known(submission->stream);
    }

    submission->begun = stream;
    if (stream) {
        stream_retain(stream);
        sight_examine(submission, stream);
        claims_announce(submission);
        submission->signals = submission->signals && order_signal(stream);
        submission->before =
            submission->sync != IMPLIES_NOTHING ? model_order(&guard.model, stream) : guard.model.clock;
        submission->legacy_tail = stream->context->legacy->tail;
        submission->follows_other_work =
            submission->sync == IMPLIES_NOTHING && step_would_follow(stream, submission->likeness);
        if (work->weight != WEIGHT_NONE) {
            uintptr_t site = (uintptr_t)work->name ^ (uintptr_t)work->stack;
            group_note_launch(&guard.gate, &guard.global, site);
            group_note_launch(&guard.gate, &record_of(stream)->group, site);
            model_take_off(&guard.model, stream, work);
        }
        // Until the work lands, a signal handler on this thread could not wait for it.
        self.in_driver++;
    }
    guard_unlock();
    if (UNLIKELY(submission->any_out_of_sight))
        sight_confirm(submission);
}

static void submit(struct stream *stream, struct submission *submission)
{
    struct work *work = &submission->work;
    if (submission->sync != IMPLIES_NOTHING && work->weight == WEIGHT_CERTAIN)
        work->weight = WEIGHT_DOUBTED;
    submission->time = model_submit(&guard.model, stream, work, submission->legacy_tail);
    if (work->weight == WEIGHT_NONE)
        return;
    step_add(&guard.model, stream, work, submission->likeness, submission->unmarked);
    claims_make(stream, submission);
}

void guard_end_work(struct submission *submission, enum progress progress)
{
    if (!submission->begun)
        return;
    bool observed = progress == PROGRESS_DONE && observing();
    struct event event = {.kind = EVENT_WORK};
    guard_lock();
    struct stream *stream = stream_known(submission->stream);
    model_land(&guard.model, stream, &submission->work);
    if (progress == PROGRESS_DONE && submission->sync != IMPLIES_ALL)
        submit(stream, submission);
    // Unless it is active now, what it locked in flight is free again.
    guard.model.completions += progress != PROGRESS_DONE || stream->last[VIEW_STRICT] != stream->tail;
    if (observed) {
        event.stream_name = stream_name_of(stream);
        event.locks = submission->work.weight >= WEIGHT_DOUBTED && stream->context->locks;
    }
    stream_release(&guard.model, stream);
    guard_unlock();
    self.in_driver--;

    if (observed) {
        event.caller = submission->caller;
        event.work = submission;
        event_tell(&event);
    }
    if (submission->sync != IMPLIES_NOTHING)
        guard_sync((struct mark){submission->stream, submission->before, submission->sync == IMPLIES_DOUBTFUL},
                   progress, SYNC_COPY, submission->caller);
}

void guard_unknown_call(void)
{
    guard_lock();
    guard.model.epoch++;
    guard_unlock();
    TELL(EVENT_UNKNOWN);
}
