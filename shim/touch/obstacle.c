#include "shim/touch/obstacle.h"

#include "shim/guard/advice.h"
#include "shim/guard/hold.h"
#include "shim/guard/pointers.h"
#include "shim/guard/rations.h"
#include "shim/guard/work.h"
#include "shim/model/steps.h"

#define MOMENT (50 * MILLISECOND)
#define INSTANT MILLISECOND
#define LONG_MOMENT SECOND

// The pairs of a site and a kind of work where a touch has gone ahead. The same is likely to happen there again, so it
// waits less. A kernel that may use the buffer is noted only if it may be holding back a copy: it may have been only
// slow.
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
    struct stream_record *stream = obstacle->unfinished_at ? record_of(stream_known(obstacle->step.stream)) : NULL;
    // A launch that is still in flight has no time of its own, and goes by that of the finished work before it.
    if (stream && (stream->stall.step != obstacle->step.time ||
                   (obstacle->step.time <= stream->model.done[VIEW_STRICT] && stream->stall.until < obstacle->began)))
        stream->stall = (struct stall){obstacle->step.time, obstacle->unfinished_at, 0};
    if (stream)
        stream->stall.until = larger(stream->stall.until, obstacle->unfinished_at);
    obstacle->unfinished_at = 0;
}

static uintptr_t key_of(const struct obstacle *obstacle, const struct standing *standing, bool used)
{
    return hash_word((uintptr_t)obstacle->site + used) ^ (standing->step ? (uintptr_t)standing->step->work.name : 1);
}

static bool on_running_callback(const struct standing *standing)
{
    // umguard does not see when a graph's host node runs.
    if (standing->step && standing->step->has_host_node)
        return true;
    // A per-thread stream may have to be queried through the legacy stream, and so wait for its callbacks.
    const struct stream *stream =
        record_of(standing->stream)->thread ? standing->stream->context->legacy : standing->need.stream;
    // The driver runs one callback at a time, so any that is running can hold up the stream's own.
    return guard.running_callbacks && model_would_hold(&guard.model, stream);
}

// A callback that returns meanwhile blocks on the guard's lock, which does not count.
static bool on_blocked_callback(const struct standing *standing, uint64_t patience)
{
    pid_t thread = guard.callback_thread;
    return standing->stalled > patience && thread && on_running_callback(standing) && system_thread_blocked(thread) &&
           thread == guard.callback_thread;
}

// The table's last column: whether a touch may go ahead of this work, if no work can use its buffer. umguard may have
// missed a pointer, so a callback that is only slow gets longer than one that waits for a lock.
static bool stuck_if_unused(const struct obstacle *obstacle, const struct standing *standing)
{
    bool again = map_get(&stuck_before, key_of(obstacle, standing, false));
    uint64_t patience = on_running_callback(standing) ? (again ? INSTANT : LONG_MOMENT)
                        : again                       ? MOMENT
                                                      : policy.wait_limit;
    return standing->stalled > smaller(patience, policy.wait_limit) || on_blocked_callback(standing, MOMENT);
}

// The middle column. The driver shows no progress within a step, so each of its launches gets all of wait_limit.
static bool stuck_if_used(const struct obstacle *obstacle, const struct standing *standing)
{
    bool again = map_get(&stuck_before, key_of(obstacle, standing, true));
    if (obstacle->held_back && standing->stalled > (again ? MOMENT : LONG_MOMENT))
        return true;
    if (policy.waits_for_good && !obstacle->may_be_correct)
        return false;
    uint64_t launches = standing->step && standing->stalled > policy.wait_limit ? step_length(standing->step) : 1;
    return standing->stalled / larger(launches, 1) > policy.wait_limit ||
           (again && on_blocked_callback(standing, MOMENT));
}

// Under any other rule than a limited device's, all the work that locks a buffer may use it.
static bool stuck(const struct obstacle *obstacle, const struct standing *standing, const struct buffer_record *buffer)
{
    return (buffer->kind->rule == RULE_ATTACHMENT ? stuck_if_unused : stuck_if_used)(obstacle, standing);
}

static uint64_t last_asked(const struct standing *standing)
{
    return record_of(standing->stream)->stall.until;
}

// Replaces `standing` with the work that the touch needs, is not stuck, and has gone longest without a question. So
// several stuck streams are found out side by side. False if all the work is stuck.
static bool take_turns(const struct obstacle *obstacle, struct standing *standing, const struct buffer_record *buffer,
                       const struct touch *touch)
{
    struct needs needs = {0};
    needs_of_touch(&needs, &buffer->model, touch);
    bool moving = !stuck(obstacle, standing, buffer);
    for (unsigned i = 0; i < needs.count; i++) {
        struct standing other = standing_of(obstacle, needs.list[i]);
        if (!stuck(obstacle, &other, buffer) && (!moving || last_asked(&other) < last_asked(standing))) {
            *standing = other;
            moving = true;
        }
    }
    return moving;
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

// What another thread is launching at this moment is not yet known.
static bool launch_under_way(void)
{
    LIST_EACH(link, &guard.model.flights)
        if (OWNER(link, struct stream, flight)->in_flight[VIEW_LENIENT])
            return true;
    return false;
}

static bool may_go_ahead(struct obstacle *obstacle, struct standing *standing, const struct buffer_record *buffer,
                         const struct touch *touch)
{
    if (standing->stalled <= smaller(INSTANT, policy.wait_limit) || take_turns(obstacle, standing, buffer, touch))
        return false;
    bool used = buffer->kind->rule != RULE_ATTACHMENT || find_user(obstacle, standing, buffer) || launch_under_way();
    if (used && !stuck_if_used(obstacle, standing))
        return false;
    if (!used || obstacle->held_back || on_blocked_callback(standing, 0))
        map_put(&stuck_before, &guard.pool, key_of(obstacle, standing, used), &stuck_before);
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
    // The host may be taking turns with a kernel or a callback, through pinned memory. Where the touch is only a
    // warning, it is not held up at all.
    bool by_kernel = judgement.claim && judgement.claim->by_kernel;
    if (by_kernel)
        obstacle->may_be_correct = !standing.step || standing.step->signal || on_running_callback(&standing);
    if (by_kernel && !policy.waits_for_kernels)
        return DECISION_GO_AHEAD;
    bool goes_ahead = gate_allows && may_go_ahead(obstacle, &standing, buffer, touch);

    if (goes_ahead && obstacle->held_back && judgement.claim)
        rations_charge(OWNER(judgement.claim, struct claim_record, model), MOMENT);
    if (goes_ahead && standing.step)
        kernel_set_ordinary(&standing.step->work, false);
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
