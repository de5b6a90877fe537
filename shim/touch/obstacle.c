#include "shim/touch/obstacle.h"

#include "shim/guard/advice.h"
#include "shim/guard/hold.h"
#include "shim/guard/pointers.h"
#include "shim/model/steps.h"

#define MOMENT (50 * MILLISECOND)
#define INSTANT MILLISECOND

// The pairs of a site and a kind of work where a touch has gone ahead of work that could not use its buffer. The same
// is likely to happen there again, so it waits less.
static struct map stuck_before;

// Some work that a touch needs, and how it stands.
struct standing {
    struct need need;
    const struct step *step; // the first on the way there; may be NULL
    struct stream *stream;   // of the step, or else of the need
    uint64_t end;            // of the step, or else of all that the stream has
    uint64_t stalled;        // how long it has made no progress; 0 until this wait has seen that for itself
};

static struct standing standing_of(const struct obstacle *obstacle, struct need need)
{
    const struct step *step = step_in_the_way(need.stream, need.time);
    struct standing standing = {need, step, step ? step->stream : stream_known(need.stream->id), 0, 0};
    standing.end = step ? step->last : need.stream->tail;
    const struct stall *stall = &record_of(standing.stream)->stall;
    if (stall->step == standing.end && stall->until >= obstacle->began)
        standing.stalled = stall->until - stall->since;
    return standing;
}

static void note_stall(struct obstacle *obstacle)
{
    struct stream_record *stream = obstacle->refuted ? record_of(stream_known(obstacle->step.stream)) : NULL;
    if (stream && stream->stall.step != obstacle->step.time)
        stream->stall = (struct stall){obstacle->step.time, obstacle->refuted, 0};
    if (stream)
        stream->stall.until = larger(stream->stall.until, obstacle->refuted);
    obstacle->refuted = 0;
}

static uintptr_t key_of(const struct obstacle *obstacle, const struct standing *standing)
{
    return hash_word((uintptr_t)obstacle->site) ^ (standing->step ? (uintptr_t)standing->step->work.name : 1);
}

// umguard does not see when a graph's host node runs. The driver runs one callback at a time, so one in any stream can
// hold up those in another. And another thread's per-thread stream may be known to be done only when all blocking
// streams are.
static bool on_running_callback(const struct standing *standing)
{
    const struct stream *stream =
        record_of(standing->stream)->thread ? standing->stream->context->legacy : standing->need.stream;
    return (standing->step && standing->step->has_host_node) ||
           (guard.running_callbacks && model_would_hold(&guard.model, stream));
}

// Whether the touch may give up on it, if no work can use the buffer.
static bool stuck_for_others(const struct obstacle *obstacle, const struct standing *standing)
{
    bool again = map_get(&stuck_before, key_of(obstacle, standing));
    uint64_t patience = on_running_callback(standing) ? (again ? INSTANT : MOMENT) : again ? MOMENT : policy.wait_limit;
    return standing->stalled > smaller(patience, policy.wait_limit);
}

// The same if some may. The driver shows no progress within a step, so each of its launches gets all of wait_limit.
static bool stuck_for_users(const struct obstacle *obstacle, const struct standing *standing)
{
    uint64_t launches = standing->step && standing->stalled > policy.wait_limit ? step_length(standing->step) : 1;
    return (!policy.waits_for_good || obstacle->may_be_correct) &&
           standing->stalled / larger(launches, 1) > policy.wait_limit;
}

// Under any other rule than a limited device's, all the work that locks a buffer may use it.
static bool stuck(const struct obstacle *obstacle, const struct standing *standing, const struct buffer_record *buffer)
{
    return (buffer->kind->rule == RULE_ATTACHMENT ? stuck_for_others : stuck_for_users)(obstacle, standing);
}

// Replaces `standing` with other work that the touch needs and that is not stuck, if there is any.
static bool find_moving(const struct obstacle *obstacle, struct standing *standing, const struct buffer_record *buffer,
                        const struct touch *touch)
{
    struct needs needs = {0};
    needs_of_touch(&needs, &buffer->model, touch);
    for (unsigned i = 0; i < needs.count; i++) {
        struct standing other = standing_of(obstacle, needs.list[i]);
        if (!stuck(obstacle, &other, buffer)) {
            *standing = other;
            return true;
        }
    }
    return false;
}

// Replaces `standing` with work that may use the buffer, if it is known which. The search reads memory, so its answer
// is kept until that work is done.
static bool find_user(struct obstacle *obstacle, struct standing *standing, const struct buffer_record *buffer)
{
    const struct stream *known = stream_known(obstacle->user.stream);
    if (!known || obstacle->user.time <= known->done[VIEW_STRICT]) {
        struct need user = {standing->stream, standing->end, NULL};
        if (!work_may_use(buffer, &user))
            return false;
        known = user.stream;
        obstacle->user = (struct mark){known->id, user.time, false};
    }
    *standing = standing_of(obstacle, (struct need){known, obstacle->user.time, NULL});
    return true;
}

static bool may_go_ahead(struct obstacle *obstacle, struct standing *standing, const struct buffer_record *buffer,
                         const struct touch *touch)
{
    if (!stuck(obstacle, standing, buffer) || find_moving(obstacle, standing, buffer, touch))
        return false;
    if (buffer->kind->rule != RULE_ATTACHMENT)
        return true;
    // What another thread is launching at this moment is not yet known.
    if (find_user(obstacle, standing, buffer) || !list_empty(&guard.model.flights))
        return stuck_for_users(obstacle, standing);
    map_put(&stuck_before, &guard.pool, key_of(obstacle, standing), &stuck_before);
    return true;
}

enum decision obstacle_find(struct obstacle *obstacle, struct buffer_record *buffer, const struct touch *touch,
                            bool on_edge)
{
    note_stall(obstacle);
    struct judgement judgement = buffer_judge(buffer, touch);
    // Work behind a callback does not lock yet, but the sync that the program left out would have covered it.
    const struct stream *held = buffer_held_stream(&guard.model, &buffer->model, obstacle->horizon);
    const struct stream *stream = judgement.stream ? judgement.stream : held;
    obstacle->behind_callback = held;
    if (!stream)
        return DECISION_LEGAL;

    // Any stream may copy to a page that several buffers share.
    const struct stream *owner = buffer_settled(&buffer->model) ? buffer->model.owner.stream : NULL;
    hold_begin(on_edge ? 0 : judgement.claim ? stream->id : owner ? owner->id : 0, held);

    // A report's wait stands for the sync that it advises, so that one missing sync gives one report.
    bool narrow = judgement.claim && !(policy.reports && judgement.verdict == VERDICT_ILLEGAL);
    struct standing standing =
        standing_of(obstacle, (struct need){stream, narrow ? judgement.claim->time : UINT64_MAX, NULL});
    bool gate_allows = buffer->gate != GATE_NATIVE || !judgement.stream;
    bool goes_ahead = gate_allows && may_go_ahead(obstacle, &standing, buffer, touch);

    obstacle->awaited = (struct mark){standing.need.stream->id, standing.need.time, false};
    obstacle->step = (struct mark){standing.stream->id, standing.end, false};
    obstacle->sleeps = context_of(stream)->sleeps;
    obstacle->past_limit = standing.stalled > policy.wait_limit;
    if (standing.step) {
        obstacle->work = describe_work(standing.stream, &standing.step->work);
        obstacle->work.or_later = standing.step->mixed;
    }
    return goes_ahead ? DECISION_GO_AHEAD : DECISION_WAIT;
}
