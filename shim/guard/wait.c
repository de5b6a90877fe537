#include "shim/guard/wait.h"

#include <sched.h>

#include "shim/base/code.h"
#include "shim/base/own_stack.h"
#include "shim/guard/advice.h"
#include "shim/guard/edges.h"
#include "shim/guard/hold.h"
#include "shim/model/steps.h"
#include "shim/report/report.h"
#include "shim/report/turn.h"
#include "shim/signal/masks.h"

// A wait spins, then yields, as the driver's own does unless it was asked to block. After that it sleeps for a
// sixteenth of its age, and so overshoots by no more than that.
#define SPIN_TIME (30 * MICROSECOND)
#define YIELD_TIME (1500 * MICROSECOND)
#define LONGEST_SLEEP (2 * MILLISECOND)

// The program's signals are let in only after this, so that a fast timer does not keep a cure from ending.
#define SIGNAL_DELAY (20 * MILLISECOND)

// How long the first report at a site waits to learn whether the sync that it advises would return.
#define LONGEST_TRIAL (2 * SECOND)

enum ending {
    ENDING_NONE,
    ENDING_CURED, // or the buffer was freed meanwhile
    ENDING_INTERRUPTED,
    ENDING_ABANDONED, // at wait_limit
    ENDING_IMPOSSIBLE,
};

// What outlives an interruption.
struct progress_so_far {
    uintptr_t address, pc;
    struct site *site;
    uint64_t horizon; // the wait is for work up to this time
    uint64_t waited;
    uint64_t launch, launch_met; // see note_step
    uint64_t expiry;             // the touch may not fault again, and a later one is not the same
    bool overdue;                // it has passed wait_limit, and said so
};

static THREAD_LOCAL struct progress_so_far interrupted;

struct wait {
    struct blocked_touch blocked;
    struct finding finding;
    struct fix *fix; // the finding's; too large for the stack that the rest is on
    struct progress_so_far so_far;
    bool resumed;
    bool behind_callback; // some of the work is, so that the memory will be open for a while before it is done
    bool can_open;        // whatever the GPU is doing
    bool in_order;        // it is closed, and yet no mistake
    bool maybe_known;     // the program may know that the copy is done, and the driver cannot be asked about that alone
    bool sleeps;
    enum cure cure;
};

// A driver frame under the program's code means a callback, and one that umguard has not wrapped is a graph's.
static enum place place_of(const struct trace *trace)
{
    if (self.in_driver || self.locks)
        return PLACE_DRIVER;
    bool only_libc = true;
    for (uint32_t i = 0; i < trace->depth; i++) {
        if (code_in_driver(trace->pc[i]))
            return only_libc ? PLACE_DRIVER : self.in_callback ? PLACE_CALLBACK : PLACE_GRAPH_HOST_NODE;
        only_libc &= code_in_libc(trace->pc[i]);
    }
    return self.in_callback ? PLACE_CALLBACK : PLACE_PROGRAM;
}

struct finding_touch touch_describe(const struct touch *touch)
{
    struct trace trace;
    trace_capture(&trace, touch->pc, !touch->call);
    return (struct finding_touch){
        .stack = stack_keep(&trace),
        .call = touch->call,
        .address = touch->address,
        .size = touch->call ? touch->size : 0,
        .access = touch->access,
        .frees = touch->frees,
        .place = place_of(&trace),
        .thread = thread_id(),
    };
}

// With the lock held. A buffer that has been freed is legal, and NULL.
static struct judgement judge(const struct wait *wait, struct buffer_record **buffer)
{
    *buffer = buffer_again(wait->blocked.base, wait->blocked.id);
    return *buffer ? buffer_judge(*buffer, wait->blocked.touch) : (struct judgement){.verdict = VERDICT_LEGAL};
}

// The driver tells of a whole graph, and of a stream up to its end or to a marker, which another stream's signal lacks.
static bool cannot_ask_about(const struct judgement *judgement)
{
    const struct claim *claim = judgement->claim;
    if (claim->work.kind == WORK_GRAPH)
        return claim->signalled || judgement->reason == REASON_DOUBTFUL_SYNC;
    return claim->signalled && !steps_end_at(claim->stream, claim->time);
}

// Fills in the finding. False when there is nothing left to do.
static bool examine(struct wait *wait)
{
    const struct touch *touch = wait->blocked.touch;
    struct finding *finding = &wait->finding;
    struct buffer_record *buffer;
    guard_lock();
    struct judgement judgement = judge(wait, &buffer);
    wait->blocked.disputed &= buffer && judgement.verdict == VERDICT_LEGAL;
    bool unwell = judgement.verdict != VERDICT_LEGAL || wait->blocked.disputed;
    wait->can_open = buffer && buffer->gate != GATE_NATIVE;
    // A graph's own edges order its host nodes against its copies and kernels.
    wait->in_order =
        judgement.claim && judgement.claim->work.kind == WORK_GRAPH && finding->touch.place == PLACE_GRAPH_HOST_NODE;
    wait->maybe_known = judgement.verdict == VERDICT_UNSPECIFIED && judgement.claim &&
                        buffer->model.rule == RULE_COPIES && cannot_ask_about(&judgement);
    if (unwell) {
        describe_touch(finding, buffer, &judgement);
        if (policy.reports || !wait->can_open)
            advice_for_touch(wait->fix, buffer, touch);
        finding->trapped = !wait->can_open && !touch->call;
        if (touch->for_copy)
            finding->reason = REASON_DRIVER_COPY;
        else if (finding->touch.place == PLACE_GRAPH_HOST_NODE && !wait->blocked.disputed)
            finding->reason = REASON_GRAPH_HOST_NODE;
    }
    guard_unlock();
    return unwell;
}

static struct question question_about(const struct stream *stream, uint64_t wanted)
{
    // With work that is only in flight, another thread's call must return first.
    if (stream->tail <= stream->done[VIEW_STRICT])
        return (struct question){0};
    return (struct question){stream->id, stream->context->whole.id, stream->blocking, stream->done[VIEW_STRICT],
                             wanted};
}

// A program that knows that its device is full may use managed memory while a kernel waits for it, and be correct.
static bool counts_on_full_device(const struct wait *wait)
{
    return guard_status.counts_on_full_device && !wait->finding.allocation.pinned;
}

static bool past_limit(uint64_t nanoseconds)
{
    return (double)nanoseconds >= options.wait_limit * (double)SECOND;
}

// Whether one launch, and not a queue of them, has been in such a program's way for all of wait_limit.
static bool stuck_on_one_launch(const struct wait *wait)
{
    return counts_on_full_device(wait) && wait->so_far.launch &&
           past_limit(wait->so_far.waited - wait->so_far.launch_met);
}

// Report mode stops waiting at wait_limit. Sync mode stops only if the program may be a correct one.
static bool may_go_on(const struct wait *wait)
{
    return policy.reports || wait->maybe_known || stuck_on_one_launch(wait);
}

// Remembers the step in the way if it is a single launch, and how long the wait had lasted when it came to that launch.
static void note_step(struct progress_so_far *so_far, const struct step *step)
{
    uint64_t launch = step && step->first == step->last ? step->first : 0;
    if (launch != so_far->launch)
        so_far->launch_met = so_far->waited;
    so_far->launch = launch;
}

// Says what to ask the driver next. If `overdue`, that is about the very work that is in the way, which goes into the
// finding.
static enum ending look(struct wait *wait, bool overdue, struct question *question)
{
    struct buffer_record *buffer;
    guard_lock();
    struct judgement judgement = judge(wait, &buffer);
    // Work behind a callback does not lock yet, but the sync that the program left out would have covered it.
    const struct stream *held = buffer ? buffer_held_stream(&guard.model, &buffer->model, wait->so_far.horizon) : NULL;
    const struct stream *stream = judgement.stream ? judgement.stream : held;
    wait->behind_callback = held;
    enum ending ending = !stream ? ENDING_CURED : ENDING_NONE;
    if (stream) {
        const struct stream *owner = buffer_settled(&buffer->model) ? buffer->model.owner.stream : NULL;
        // Any stream may copy to a page that several share.
        hold_begin(wait->blocked.on_edge ? 0 : judgement.claim ? stream->id : owner ? owner->id : 0);
        wait->sleeps = context_of(stream)->sleeps;
        bool narrow = judgement.claim && !(policy.reports && judgement.verdict == VERDICT_ILLEGAL);
        // A report's wait stands for the sync that it advises, so that one missing sync gives one report.
        *question = question_about(stream, narrow ? judgement.claim->time : UINT64_MAX);
        const struct step *step =
            overdue || (counts_on_full_device(wait) && !policy.reports) ? step_in_the_way(stream) : NULL;
        note_step(&wait->so_far, step);
        if (step) {
            *question = question_about(step->stream, step->last);
            wait->finding.work = describe_work(step->stream, &step->work);
            wait->finding.work.or_later = step->mixed;
        }
        if ((may_go_on(wait) || counts_on_full_device(wait)) &&
            record_of(stream)->abandoned > stream->done[VIEW_STRICT])
            ending = ENDING_ABANDONED;
    }
    guard_unlock();
    return ending;
}

static enum ending pass_limit(struct wait *wait)
{
    guard_lock();
    struct buffer_record *buffer = buffer_again(wait->blocked.base, wait->blocked.id);
    bool mailbox = buffer && buffer->model.rule == RULE_GIVEN;
    // Another thread's wait may have got there first.
    bool told = !buffer || buffer->model.rule == RULE_NONE;
    if (mailbox)
        buffer_unguard(buffer);
    guard_unlock();
    enum sequel sequel = mailbox                             ? SEQUEL_MAILBOX
                         : may_go_on(wait) && wait->can_open ? SEQUEL_GOING_ON
                                                             : SEQUEL_WAITING;
    wait->so_far.overdue = true;
    if (!told)
        report_long_wait(&wait->finding, sequel);
    return sequel == SEQUEL_GOING_ON ? ENDING_ABANDONED : ENDING_NONE;
}

static enum ending rest(const struct wait *wait)
{
    uint64_t age = wait->so_far.waited;
    if (age >= SPIN_TIME && age < YIELD_TIME && !wait->sleeps)
        sched_yield();
    else if (age >= SPIN_TIME)
        system_sleep(smaller(age / 16, LONGEST_SLEEP), NULL, 0);
    return age >= SIGNAL_DELAY && masks_signal_waiting(wait->blocked.touch->mask) ? ENDING_INTERRUPTED : ENDING_NONE;
}

// Every wait is this loop. It polls, so that wait_limit can fire and signals come in, and no wait queues behind
// another.
static enum ending wait_until_legal(struct wait *wait)
{
    uint64_t start = system_now() - wait->so_far.waited;
    if (wait->blocked.disputed)
        guard_status.machine.poll(&(struct question){0});
    for (;;) {
        bool overdue = !wait->so_far.overdue && !wait->blocked.patience && past_limit(wait->so_far.waited);
        struct question question = {0};
        enum ending ending = look(wait, overdue, &question);
        if (ending == ENDING_CURED)
            return ending;
        enum progress progress = question.stream ? guard_status.machine.poll(&question) : PROGRESS_NOT_READY;
        wait->so_far.waited = system_now() - start;
        if (progress == PROGRESS_REFUSED)
            return ENDING_IMPOSSIBLE;
        if (progress != PROGRESS_NOT_READY)
            continue;
        if (wait->blocked.patience && wait->so_far.waited >= wait->blocked.patience)
            return ENDING_IMPOSSIBLE;
        if (ending == ENDING_NONE)
            ending = overdue || (wait->so_far.overdue && stuck_on_one_launch(wait)) ? pass_limit(wait) : rest(wait);
        if (ending != ENDING_NONE)
            return ending;
    }
}

// The program may have seen a flag that was set behind the copy. It has not, if the copy is still under way.
static bool examine_signalled(struct wait *wait)
{
    for (bool unwell = examine(wait);; unwell = examine(wait)) {
        if (!unwell || wait->finding.reason != REASON_SIGNALLED || wait->finding.touch.place != PLACE_PROGRAM)
            return unwell;
        struct question question = {0};
        look(wait, false, &question);
        enum progress progress = question.stream ? guard_status.machine.poll(&question) : PROGRESS_DONE;
        if (progress == PROGRESS_NOT_READY && !wait->maybe_known)
            wait->finding.reason = REASON_ACTIVE;
        if (progress != PROGRESS_DONE)
            return true;
    }
}

static enum cure conclude(const struct wait *wait, enum ending ending)
{
    struct buffer_record *buffer;
    enum cure cure = ending == ENDING_CURED         ? CURE_DONE
                     : ending == ENDING_INTERRUPTED ? CURE_INTERRUPTED
                                                    : CURE_SKIPPED;
    guard_lock();
    if (cure == CURE_INTERRUPTED)
        hold_interrupt();
    else
        hold_end(cure == CURE_DONE ? wait->so_far.waited + 1 : 0);
    struct judgement judgement = cure == CURE_SKIPPED ? judge(wait, &buffer) : (struct judgement){0};
    if (judgement.stream && ending == ENDING_ABANDONED)
        record_of(judgement.stream)->abandoned = judgement.stream->tail;
    if (cure == CURE_SKIPPED && buffer && buffer_gated(buffer) &&
        !(wait->blocked.on_edge ? edges_end_wait(wait->blocked.touch, wait->so_far.waited)
                                : buffer_open_anyway(buffer, &judgement)))
        cure = CURE_HOPELESS;
    guard_unlock();
    return cure;
}

// The driver allocates, and so would hang the thread before its report is out.
static bool in_allocator(const struct stack *stack)
{
    turn_frames_of(stack);
    return stack_matches(stack, "malloc|calloc|realloc|free|memalign|posix_memalign|aligned_alloc");
}

static void try_sync(void *argument)
{
    struct wait *wait = argument;
    uint64_t patience = smaller(LONGEST_TRIAL, (uint64_t)(options.wait_limit * (double)SECOND));
    if (!patience || !policy.reports || policy.aborts || wait->finding.touch.place != PLACE_PROGRAM ||
        wait->blocked.disputed || in_allocator(wait->finding.touch.stack))
        return;
    wait->blocked.patience = patience;
    enum ending ending = wait_until_legal(wait);
    wait->blocked.patience = 0;
    wait->finding.work.stuck =
        ending == ENDING_ABANDONED || (ending != ENDING_CURED && wait->so_far.waited >= patience);
}

static void run(void *argument)
{
    struct wait *wait = argument;
    struct fix fix;
    fix.count = 0;
    wait->finding.fix = wait->fix = &fix;
    const struct touch *touch = wait->blocked.touch;
    wait->finding.touch = touch_describe(touch);
    enum place place = wait->finding.touch.place;

    // It may have become legal since it was judged, and yet work behind a callback still counts.
    bool unwell = examine_signalled(wait);
    // The driver's own touches are not the program's mistake. A hooked call that cannot be cured is about to fault.
    bool doomed = place != PLACE_PROGRAM && !wait->can_open;
    if (unwell && !wait->resumed && !wait->blocked.reported && place != PLACE_DRIVER && !wait->in_order &&
        !(doomed && touch->call))
        wait->so_far.site = report_finding_after(&wait->finding, try_sync, wait);

    enum ending ending = place == PLACE_PROGRAM ? wait_until_legal(wait) : unwell ? ENDING_IMPOSSIBLE : ENDING_CURED;
    wait->cure = conclude(wait, ending);
    if (ending == ENDING_CURED) {
        report_cure(wait->so_far.site, wait->so_far.waited);
    } else if (ending == ENDING_IMPOSSIBLE && wait->finding.trapped) {
        report_incurable(&wait->finding);
        wait->cure = CURE_HOPELESS;
    }
}

// A signal is best handled where the program was, before the touch is made again. But while a callback runs, that touch
// would not fault, and would get a stale value. Then the signal is handled here, or, as an alternate stack may have no
// room for it, is kept waiting up to wait_limit.
static bool stay_for_signals(const struct wait *wait)
{
    stack_t alternate;
    if (!wait->behind_callback || sigaltstack(NULL, &alternate) != 0)
        return false;
    if (alternate.ss_flags & SS_ONSTACK)
        return !wait->so_far.overdue;
    masks_restore(wait->blocked.touch->mask);
    masks_hold_off(NULL);
    return true;
}

enum cure wait_and_cure(const struct blocked_touch *blocked)
{
    const struct touch *touch = blocked->touch;
    struct wait wait = {.blocked = *blocked, .so_far = {touch->address, touch->pc, .horizon = guard_now(0).time}};
    if (interrupted.address == touch->address && interrupted.pc == touch->pc && system_now() < interrupted.expiry) {
        wait.resumed = true;
        wait.so_far = interrupted;
        interrupted = (struct progress_so_far){0};
    }
    do {
        own_stack_run(run, &wait);
        wait.resumed = true;
    } while (wait.cure == CURE_INTERRUPTED && stay_for_signals(&wait));
    if (wait.cure == CURE_INTERRUPTED) {
        interrupted = wait.so_far;
        interrupted.expiry = system_now() + SECOND;
    }
    return wait.cure;
}
