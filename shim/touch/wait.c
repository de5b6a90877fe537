#include "shim/touch/wait.h"

#include <sched.h>

#include "shim/base/code.h"
#include "shim/base/own_stack.h"
#include "shim/guard/advice.h"
#include "shim/guard/hold.h"
#include "shim/guard/observe.h"
#include "shim/guard/pointers.h"
#include "shim/guard/rations.h"
#include "shim/model/steps.h"
#include "shim/report/report.h"
#include "shim/signal/masks.h"
#include "shim/touch/edge_touch.h"
#include "shim/touch/obstacle.h"
#include "shim/touch/place.h"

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
    ENDING_CURED, // or the buffer was freed meanwhile
    ENDING_INTERRUPTED,
    ENDING_GOING_AHEAD,
    ENDING_IMPOSSIBLE,
};

// The part of a wait that goes on after a signal has been let in.
struct wait_so_far {
    uintptr_t address, pc;
    struct site *site;
    uint64_t began, horizon, waited;
    struct mark user; // see struct obstacle
    uint64_t expiry;  // the touch may not fault again, and a later one is not the same
    bool past_limit;  // and it has said so
};

static THREAD_LOCAL struct wait_so_far interrupted;

struct wait {
    const struct ruling *ruling;
    const struct touch *touch;
    struct wait_so_far so_far;
    bool resumed;
    bool behind_callback;
    enum cure cure;
};

// The part that is too large for the stack of a signal handler.
struct attempt {
    struct wait *wait;
    struct finding finding;
    struct fix fix;
    struct obstacle obstacle;
    bool can_open; // whatever the GPU is doing
    bool can_wait;
    bool disputed;
    bool in_order; // its page is closed, and yet it is no mistake
};

void rule_legal(struct ruling *ruling, const struct buffer_record *buffer)
{
    ruling->observed = buffer && observing();
    if (ruling->observed)
        ruling->buffer = buffer_facts_of(buffer);
}

void rule_waiting(struct ruling *ruling, const struct buffer_record *buffer)
{
    contested_note_touch(buffer);
    ruling->waits = true;
    ruling->base = buffer->range.start;
    ruling->id = buffer->model.born;
}

bool open_anyway(const struct buffer_record *buffer, const struct judgement *judgement)
{
    if (!buffer->kind->pinned || !judgement->claim)
        return open_until_call(buffer->pages, OPEN_TO_ALL);
    const struct closure *closure = &OWNER(judgement->claim, const struct claim_record, model)->closure;
    return open_until_call((struct extent){closure->start, closure->end}, OPEN_TO_ALL);
}

// With the lock held. A buffer that has been freed is legal, and NULL.
static struct judgement judge(const struct wait *wait, struct buffer_record **buffer)
{
    *buffer = buffer_again(wait->ruling->base, wait->ruling->id);
    return *buffer ? buffer_judge(*buffer, wait->touch) : (struct judgement){.verdict = VERDICT_LEGAL};
}

// The program may have seen this copy finish, through a flag. We can query only a whole graph, a whole stream or one of
// our own markers. True if each of those would also wait for work that comes after the flag is set.
static bool cannot_ask_about(const struct judgement *judgement)
{
    const struct claim *claim = judgement->claim;
    if (claim->work.kind == WORK_GRAPH)
        return claim->signalled || judgement->reason == REASON_DOUBTFUL_SYNC;
    return (claim->signalled ? steps_hide_end : steps_hide_signal)(claim->stream, claim->time);
}

// With the lock held. Which pinned memory a kernel reaches through managed memory is found out only when it matters.
static struct judgement judge_with_hidden_flags(const struct wait *wait, struct buffer_record **buffer)
{
    struct judgement judgement = judge(wait, buffer);
    if (!policy.reports || judgement.verdict != VERDICT_ILLEGAL || !(*buffer)->kind->pinned ||
        judgement.claim->work.kind == WORK_KERNEL || !later_kernel_may_signal(judgement.claim))
        return judgement;
    claims_signal(judgement.claim->stream, judgement.claim->time);
    return judge(wait, buffer);
}

// Fills in the finding. False if the touch has become legal.
static bool examine(struct attempt *attempt)
{
    const struct touch *touch = attempt->wait->touch;
    struct finding *finding = &attempt->finding;
    struct buffer_record *buffer;
    guard_lock();
    struct judgement judgement = judge_with_hidden_flags(attempt->wait, &buffer);
    attempt->disputed = attempt->wait->ruling->disputed && buffer && judgement.verdict == VERDICT_LEGAL;
    attempt->can_open = buffer && buffer->gate != GATE_NATIVE;
    bool needs_cure = judgement.verdict != VERDICT_LEGAL || attempt->disputed;
    bool in_host_node = finding->touch.place == PLACE_GRAPH_HOST_NODE;
    // A graph's own edges order its host nodes against its copies and kernels.
    attempt->in_order = in_host_node && judgement.claim && judgement.claim->work.kind == WORK_GRAPH;
    attempt->obstacle.may_be_correct =
        buffer && buffer->kind->pinned
            ? judgement.claim && judgement.verdict == VERDICT_UNSPECIFIED && cannot_ask_about(&judgement)
            : guard_status.counts_on_full_device;
    if (needs_cure) {
        const struct claim *claim = buffer->kind->pinned ? judgement.claim : NULL;
        attempt->obstacle.held_back = policy.reports && claim && !claim->by_kernel && copy_may_be_held_back(claim);
        describe_touch(finding, buffer, &judgement);
        if (policy.reports || !attempt->can_open)
            advice_for_touch(&attempt->fix, buffer, touch);
        finding->trapped = !attempt->can_open && !touch->call;
        if (touch->for_copy)
            finding->reason = REASON_DRIVER_COPY;
        else if (in_host_node && !attempt->disputed)
            finding->reason = REASON_GRAPH_HOST_NODE;
    }
    guard_unlock();
    return needs_cure;
}

static enum decision look(struct attempt *attempt)
{
    struct wait *wait = attempt->wait;
    guard_lock();
    struct buffer_record *buffer = buffer_again(wait->ruling->base, wait->ruling->id);
    enum decision decision =
        buffer ? obstacle_find(&attempt->obstacle, buffer, wait->touch, wait->ruling->edge.size) : DECISION_LEGAL;
    guard_unlock();
    wait->behind_callback = attempt->obstacle.behind_callback;
    wait->so_far.user = attempt->obstacle.user;
    return decision;
}

// The second question only shows whether there is progress.
static enum progress ask(struct obstacle *obstacle)
{
    const struct mark *awaited = &obstacle->awaited, *step = &obstacle->step;
    uint64_t now = system_now();
    enum progress progress = guard_status.machine.poll(awaited->stream, awaited->time, false);
    if (progress == PROGRESS_NOT_READY && (step->stream != awaited->stream || step->time < awaited->time))
        progress = guard_status.machine.poll(step->stream, step->time, true);
    obstacle->unfinished_at = progress == PROGRESS_NOT_READY ? now : 0;
    return progress;
}

static void rest(const struct attempt *attempt)
{
    uint64_t age = attempt->wait->so_far.waited;
    if (age >= SPIN_TIME && age < YIELD_TIME && !attempt->obstacle.sleeps)
        sched_yield();
    else if (age >= SPIN_TIME)
        system_sleep(smaller(age / 16, LONGEST_SLEEP), NULL, 0);
}

static void tell_of_long_wait(struct attempt *attempt, bool going_ahead)
{
    if (attempt->wait->so_far.past_limit && !going_ahead)
        return;
    attempt->wait->so_far.past_limit = true;
    bool by_kernel = attempt->finding.work.by_kernel;
    if (attempt->obstacle.work.thread)
        attempt->finding.work = attempt->obstacle.work;
    attempt->finding.work.by_kernel = by_kernel;
    report_long_wait(&attempt->finding, going_ahead ? SEQUEL_GOING_ON : SEQUEL_WAITING);
}

// Every wait is this loop. It polls, so that it can see progress and let signals in, and no wait queues behind another.
// With a `patience` it gives up after that long, and says nothing.
static enum ending wait_until_legal(struct attempt *attempt, uint64_t patience)
{
    struct wait_so_far *so_far = &attempt->wait->so_far;
    uint64_t start = system_now() - so_far->waited;
    if (attempt->disputed)
        guard_status.machine.sync_all();
    for (bool rested = false;;) {
        enum decision decision = look(attempt);
        if (decision == DECISION_LEGAL)
            return ENDING_CURED;
        if (attempt->obstacle.past_limit && !patience)
            tell_of_long_wait(attempt, decision == DECISION_GO_AHEAD);
        if (decision == DECISION_GO_AHEAD)
            return ENDING_GOING_AHEAD;
        bool on_trial = patience && attempt->obstacle.held_back; // a signal would end that with no verdict
        if (rested && !on_trial && so_far->waited >= SIGNAL_DELAY && masks_signal_waiting(attempt->wait->touch->mask))
            return ENDING_INTERRUPTED;

        enum progress progress = ask(&attempt->obstacle);
        so_far->waited = system_now() - start;
        if (progress == PROGRESS_REFUSED || (progress == PROGRESS_NOT_READY && patience && so_far->waited >= patience))
            return ENDING_IMPOSSIBLE;
        rested = progress == PROGRESS_NOT_READY;
        if (rested)
            rest(attempt);
    }
}

// The program may have seen a flag that was set behind the copy, so this asks the driver. If the copy is done, the
// touch is legal. If it is still under way, the flag was not set, and the touch is an error.
static bool examine_signalled(struct attempt *attempt)
{
    while (examine(attempt)) {
        if (attempt->finding.reason != REASON_SIGNALLED || !attempt->can_wait)
            return true;
        const struct mark *copy = &attempt->obstacle.awaited;
        enum progress progress = look(attempt) == DECISION_LEGAL
                                     ? PROGRESS_DONE
                                     : guard_status.machine.poll(copy->stream, copy->time, false);
        if (progress == PROGRESS_NOT_READY && !attempt->obstacle.may_be_correct)
            attempt->finding.reason = REASON_ACTIVE;
        if (progress != PROGRESS_DONE)
            return true;
    }
    return false;
}

static enum cure conclude(const struct attempt *attempt, enum ending ending)
{
    const struct wait *wait = attempt->wait;
    enum cure cure = ending == ENDING_CURED         ? CURE_DONE
                     : ending == ENDING_INTERRUPTED ? CURE_INTERRUPTED
                                                    : CURE_SKIPPED;
    guard_lock();
    if (cure == CURE_INTERRUPTED)
        hold_interrupt();
    else
        hold_end(cure == CURE_DONE ? wait->so_far.waited + 1 : 0);

    struct buffer_record *buffer = NULL;
    struct judgement judgement = cure == CURE_SKIPPED ? judge(wait, &buffer) : (struct judgement){0};
    if (ending == ENDING_GOING_AHEAD && judgement.claim && judgement.claim->by_kernel)
        claims_drop_kernels(buffer, wait->so_far.past_limit ? attempt->obstacle.work.name : NULL);
    else if (buffer && buffer_gated(buffer) &&
             !(wait->ruling->edge.size ? edges_end_wait(wait->touch, wait->so_far.waited)
                                       : open_anyway(buffer, &judgement)))
        cure = CURE_HOPELESS;
    guard_unlock();
    return cure;
}

// Learns, for the report's Fix, whether a sync would return.
static void try_sync(void *argument)
{
    struct attempt *attempt = argument;
    uint64_t patience = smaller(LONGEST_TRIAL, policy.wait_limit);
    if (!patience || policy.aborts || !report_is_error(&attempt->finding) || !attempt->can_wait || attempt->disputed ||
        place_in_allocator(attempt->finding.touch.stack) != NOT_IN_ALLOCATOR)
        return;
    enum ending ending = wait_until_legal(attempt, patience);
    attempt->finding.work.stuck =
        ending == ENDING_GOING_AHEAD || (ending != ENDING_CURED && attempt->wait->so_far.waited >= patience);
}

// A copy that finishes while the touch waits was not being held back for that touch. Any other may have been.
static void try_held_back_copy(struct attempt *attempt)
{
    if (attempt->obstacle.held_back && report_is_error(&attempt->finding) &&
        (!attempt->can_wait || wait_until_legal(attempt, LONGEST_TRIAL) != ENDING_CURED))
        attempt->finding.reason = REASON_HELD_BACK;
}

static bool is_mistake(const struct attempt *attempt)
{
    const struct wait *wait = attempt->wait;
    enum place place = attempt->finding.touch.place;
    // A hooked call that can neither wait nor go ahead is about to fault, and is reported then.
    bool will_fault = place != PLACE_PROGRAM && !attempt->can_open && wait->touch->call;
    return !wait->resumed && !wait->ruling->reported && !wait->ruling->edge.size && place != PLACE_DRIVER &&
           !attempt->in_order && !will_fault;
}

static void make_attempt(void *argument)
{
    struct wait *wait = argument;
    struct attempt attempt = {.wait = wait, .finding = {.touch = touch_describe(wait->touch), .fix = &attempt.fix}};
    attempt.obstacle = (struct obstacle){attempt.finding.touch.stack, wait->so_far.began, wait->so_far.horizon,
                                         .user = wait->so_far.user};
    attempt.can_wait = attempt.finding.touch.place == PLACE_PROGRAM;
    // The driver may allocate, and would then hang. A limited device leaves no other choice than to try.
    bool under_malloc = place_in_allocator(attempt.finding.touch.stack) == INTERRUPTED_ALLOCATOR;
    attempt.can_wait &= !under_malloc || (guard_status.machine.limited && guard_status.gate == GATE_NATIVE);

    bool needs_cure = examine_signalled(&attempt);
    if (needs_cure && is_mistake(&attempt)) {
        try_held_back_copy(&attempt);
        if (attempt.finding.allocation.pinned && report_is_error(&attempt.finding))
            rations_note_error(attempt.finding.work.stack);
        wait->so_far.site = report_finding_after(&attempt.finding, try_sync, &attempt);
    }

    // Even if it has become legal, it waits for work behind a callback.
    enum ending ending = attempt.can_wait ? wait_until_legal(&attempt, wait->ruling->edge.size ? EDGE_PATIENCE : 0)
                         : needs_cure     ? ENDING_IMPOSSIBLE
                                          : ENDING_CURED;
    wait->cure = conclude(&attempt, ending);
    if (ending == ENDING_CURED) {
        report_cure(wait->so_far.site, wait->so_far.waited);
    } else if (ending == ENDING_IMPOSSIBLE && attempt.finding.trapped) {
        report_incurable(&attempt.finding);
        wait->cure = CURE_HOPELESS;
    }
}

// A signal is best handled where the program was, before the touch is made again. But while a callback runs, that touch
// would not fault, and would get a stale value. So then the signal is handled here. An alternate stack may have no room
// for that; there the signal is kept waiting, up to wait_limit.
static bool stay_for_signals(const struct wait *wait)
{
    stack_t alternate;
    if (!wait->behind_callback || sigaltstack(NULL, &alternate) != 0)
        return false;
    if (alternate.ss_flags & SS_ONSTACK)
        return wait->so_far.waited < policy.wait_limit;
    masks_restore(wait->touch->mask);
    masks_hold_off(NULL);
    return true;
}

static enum cure wait_and_cure(const struct ruling *ruling)
{
    const struct touch *touch = ruling->edge.size ? &ruling->edge : ruling->touch;
    struct wait wait = {ruling, touch,
                        .so_far = {touch->address, touch->pc, .began = system_now(), .horizon = guard_now(0).time}};
    if (interrupted.address == touch->address && interrupted.pc == touch->pc && system_now() < interrupted.expiry) {
        wait.resumed = true;
        wait.so_far = interrupted;
        interrupted = (struct wait_so_far){0};
    }
    do {
        own_stack_run(make_attempt, &wait);
        wait.resumed = true;
    } while (wait.cure == CURE_INTERRUPTED && stay_for_signals(&wait));
    if (wait.cure == CURE_INTERRUPTED) {
        interrupted = wait.so_far;
        interrupted.expiry = system_now() + SECOND;
    }
    return wait.cure;
}

enum cure guard_carry_out(const struct ruling *ruling)
{
    if (ruling->observed)
        TELL(EVENT_TOUCH, .buffer = &ruling->buffer, .touch = ruling->touch);
    enum cure cure = ruling->waits ? wait_and_cure(ruling) : CURE_NEEDLESS;
    guard_tell_losses();
    return cure;
}
