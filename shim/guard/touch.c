#include "shim/guard/touch.h"

#include <errno.h>
#include <sys/mman.h>

#include "shim/base/code.h"
#include "shim/base/own_stack.h"
#include "shim/gate/filter.h"
#include "shim/guard/edges.h"
#include "shim/guard/freed.h"
#include "shim/guard/overreads.h"
#include "shim/guard/state.h"
#include "shim/guard/wait.h"
#include "shim/report/report.h"
#include "shim/signal/masks.h"

// A free page that is closed opens with this much around it. Less would cost the GPU its huge pages.
enum { PIECE = 2 << 20 };

enum answer { ANSWER_RESUME, ANSWER_STEP, ANSWER_FORWARD, ANSWER_WAIT, ANSWER_FREED };

// What is learnt under the lock, for use after it.
struct notes {
    struct blocked_touch blocked;
    struct touch page; // for a legal touch of an edge: what it waits for in its place
    bool observed;
    union {
        struct buffer_facts buffer;
        struct finding_allocation freed;
    };
};

static uintptr_t end_of(const struct touch *touch)
{
    return touch->address + smaller(touch->size, UINTPTR_MAX - touch->address);
}

struct judgement buffer_judge(struct buffer_record *buffer, const struct touch *touch)
{
    struct shape bytes = shape_of_bytes(touch->address, end_of(touch) - touch->address);
    return judge_touch(&guard.model, &buffer->model, &bytes, touch->access, self.in_callback);
}

struct buffer_record *buffer_in_the_way(const struct touch *touch)
{
    struct buffer_record *buffer = buffer_first(touch->address, end_of(touch));
    while (buffer && buffer_judge(buffer, touch).verdict == VERDICT_LEGAL)
        buffer = buffer_first(buffer->range.end, end_of(touch));
    return buffer;
}

bool open_until_call(struct extent pages, enum opening opening)
{
    guard_status.open_until_call = true;
    return pages.start == pages.end ||
           pages_except(&guard.gate,
                        (struct exception){
                            .start = pages.start, .end = pages.end, .opening = opening, .until = &guard.next_call});
}

bool buffer_open_anyway(const struct buffer_record *buffer, const struct judgement *judgement)
{
    if (buffer->model.rule != RULE_COPIES || !judgement->claim)
        return open_until_call(buffer->pages, OPEN_TO_ALL);
    const struct denial *denial = &OWNER(judgement->claim, const struct claim_record, model)->denial;
    return open_until_call((struct extent){denial->start, denial->end}, OPEN_TO_ALL);
}

// Opens what is closed although it is free: for an observer's sake, or to a thread that cannot be given its key.
static bool open_free(const struct span *span, const struct buffer_record *buffer, const struct touch *touch)
{
    struct exception piece = {
        .start = touch->address / PIECE * PIECE, .until = &span->group->next_lock, .for_free_pages = true};
    piece.end = piece.start + PIECE;
    if (guard.gate.lazy && buffer && observers_attention != ATTENTION_PAGES) {
        piece.start = buffer->pages.start;
        piece.end = buffer->pages.end;
    } else if (guard.gate.lazy) {
        piece.start = page_floor(touch->address);
        piece.end = page_ceiling(smaller(end_of(touch), span->range.end));
        piece.opening = opening_for(touch->access);
    }
    piece.start = larger(piece.start, span->range.start);
    piece.end = smaller(piece.end, span->range.end);
    return pages_except(&guard.gate, piece);
}

static void note_legal(struct notes *notes, const struct buffer_record *buffer)
{
    notes->observed = buffer && observing();
    if (notes->observed)
        notes->buffer = buffer_facts_of(buffer);
}

static enum answer note_blocked(struct notes *notes, const struct buffer_record *buffer, bool disputed)
{
    contested_note_touch(buffer);
    notes->blocked.base = buffer->range.start;
    notes->blocked.id = buffer_id(buffer);
    notes->blocked.disputed = disputed;
    return ANSWER_WAIT;
}

// How often this fault has come again, with no `change` in between that could have closed its page. Usually another
// thread got there first, and trying once more is all it takes.
static unsigned count_repeats(const struct fault *fault, uint64_t change)
{
    static THREAD_LOCAL struct {
        uint64_t registers, change;
        unsigned repeats;
    } last;
    last.repeats = last.registers == fault->registers && last.change == change ? last.repeats + 1 : 0;
    last.registers = fault->registers;
    last.change = change;
    return last.repeats;
}

// The rest of a managed allocation's last page is closed with it. Beside a variable, or pinned memory, lie others.
static struct buffer_record *buffer_touched(const struct touch *touch)
{
    struct buffer_record *buffer = buffer_at(touch->address);
    if (buffer)
        return buffer;
    buffer = buffer_on_page(touch->address);
    bool padded = buffer && buffer->model.rule != RULE_COPIES && !buffer->kind->variable;
    return padded || (buffer && buffer->gate == GATE_NATIVE) ? buffer : NULL;
}

// A limited device's driver has the last word. If it faults twice where the model sees no work, the cure syncs all.
static enum answer decide_native(const struct fault *fault, struct notes *notes, struct buffer_record *buffer)
{
    if (notes->blocked.reported) {
        note_legal(notes, buffer);
        return ANSWER_RESUME;
    }
    if (buffer_judge(buffer, notes->blocked.touch).verdict != VERDICT_LEGAL)
        return note_blocked(notes, buffer, false);
    unsigned repeats = count_repeats(fault, guard.model.epoch);
    return repeats == 0 ? ANSWER_RESUME : repeats == 1 ? note_blocked(notes, buffer, true) : ANSWER_FORWARD;
}

static enum answer decide(const struct fault *fault, struct touch *touch, struct notes *notes)
{
    if (policy.watches_pinned && policy.reports && fault->access == ACCESS_READ && code_in_libc(fault->pc))
        touch->address = overread_meant_address(fault);
    struct buffer_record *buffer = buffer_touched(touch);
    if (buffer && buffer->gate == GATE_NATIVE)
        return decide_native(fault, notes, buffer);
    const struct span *span = span_first(&guard.gate, touch->address, touch->address + 1);
    bool closed = span && span->state && fault->kind == (span->keyed ? FAULT_KEY : FAULT_RIGHTS);
    bool vacant = !buffer && !buffer_on_page(touch->address);
    if (vacant && freed_find(touch->address, !closed && fault->kind != FAULT_UNMAPPED, &notes->freed))
        return ANSWER_FREED;

    // A fault on a closed page is no reason to forward the next, which may find the page just opened.
    unsigned repeats = notes->blocked.reported ? 0 : count_repeats(fault, guard.gate.closings * 2 + closed);
    // Emulators may call a write a read. So if a read of a readable page repeats, treat it as a write.
    if (closed && !span->keyed && span->state == RIGHTS_READ && touch->access == ACCESS_READ) {
        closed = repeats;
        touch->access = repeats ? ACCESS_WRITE : ACCESS_READ;
    }
    if (!closed) {
        note_legal(notes, notes->blocked.reported ? buffer : NULL);
        return repeats == 0 && (fault->kind == FAULT_KEY || fault->kind == FAULT_RIGHTS) ? ANSWER_RESUME
                                                                                         : ANSWER_FORWARD;
    }

    struct judgement judgement = buffer ? buffer_judge(buffer, touch) : (struct judgement){.verdict = VERDICT_LEGAL};
    if (judgement.verdict != VERDICT_LEGAL) {
        if (!self.in_driver && !code_in_driver(touch->pc))
            return note_blocked(notes, buffer, false);
        return buffer_open_anyway(buffer, &judgement) ? ANSWER_RESUME : ANSWER_FORWARD;
    }
    note_legal(notes, buffer);
    if (span_locked(span) || !span->group) {
        static const enum answer answers[] = {[PASSAGE_OPEN] = ANSWER_RESUME,
                                              [PASSAGE_STEP] = ANSWER_STEP,
                                              [PASSAGE_WAIT] = ANSWER_WAIT,
                                              [PASSAGE_NONE] = ANSWER_FORWARD};
        return answers[edges_pass(fault, span, &notes->blocked, &notes->page)];
    }
    // The thread has lost a key that it should hold, and gets it back as it resumes.
    bool lacked_key = !repeats && span->keyed && span->state != guard.gate.keys.shut;
    return lacked_key || open_free(span, buffer, touch) ? ANSWER_RESUME : ANSWER_FORWARD;
}

static void report_freed(void *argument)
{
    const struct notes *notes = argument;
    report_finding(&(struct finding){
        .kind = FINDING_FREED_TOUCH, .touch = touch_describe(notes->blocked.touch), .allocation = notes->freed});
}

static void crash_on_freed(struct notes *notes)
{
    // The report maps memory. None of it may land where the instruction is about to fault again.
    void *page = (void *)page_floor(notes->blocked.touch->address);
    void *plug = mmap(page, page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    own_stack_run(report_freed, notes);
    if (plug != MAP_FAILED)
        munmap(plug, page_size());
}

static enum outcome resolve(const struct fault *fault)
{
    struct touch touch = {fault->address, 1, fault->access, .pc = fault->pc, .mask = &fault->context->uc_sigmask};
    for (bool reported = false;; reported = true) {
        struct notes notes = {.blocked = {&touch, .reported = reported}};
        guard_lock();
        enum answer answer = decide(fault, &touch, &notes);
        guard_unlock();
        if (notes.observed)
            TELL(EVENT_TOUCH, .buffer = &notes.buffer, .touch = &touch);
        if (answer == ANSWER_FREED)
            crash_on_freed(&notes);
        if (answer != ANSWER_WAIT)
            return answer == ANSWER_RESUME ? OUTCOME_RESUME : answer == ANSWER_STEP ? OUTCOME_STEP : OUTCOME_FORWARD;
        enum cure cure = wait_and_cure(&notes.blocked);
        if (cure != CURE_DONE)
            return cure == CURE_HOPELESS ? OUTCOME_FORWARD : OUTCOME_RESUME;
    }
}

// For a thread that cannot take the lock, and so cannot look the address up.
static bool open_blindly(const struct fault *fault)
{
    // A forked child has none of the pages that umguard serves, and may have mapped its own there.
    bool served = guard_running() && (guard_status.gate == GATE_PINNED || policy.shares);
    bool ours = fault->kind == FAULT_KEY || (fault->kind == FAULT_RIGHTS && (served || policy.watches_pinned));
    // A limited device's driver is not bound by the opening.
    return ours && count_repeats(fault, guard.gate.closings) < 2 &&
           guard_open_unlocked(fault->address, fault->kind == FAULT_KEY);
}

// Registered memory stays the program's when it leaves the filter, and may have done so since it faulted.
static bool may_be_outdated(const struct fault *fault)
{
    static THREAD_LOCAL uint64_t seen;
    uint64_t before = seen;
    seen = guard_status.unregistered;
    return fault->kind == FAULT_RIGHTS && seen != before;
}

enum outcome touch_fault(const struct fault *fault)
{
    // A fault that is not ours never waits for the lock, whose holder the program may have stopped.
    struct finding_allocation freed;
    bool guarded = filter_hits(fault->address, 1);
    if (!guarded && may_be_outdated(fault))
        return OUTCOME_RESUME;
    if (!guarded && !freed_find(fault->address, fault->kind != FAULT_UNMAPPED, &freed))
        return OUTCOME_FORWARD;
    if (self.locks & LOCK_GUARD || !guard_running())
        return guarded && open_blindly(fault) ? OUTCOME_RESUME : OUTCOME_FORWARD;
    return resolve(fault);
}

// The buffers that this thread last found legal, which they stay for as long as the guard's activity stays the same.
static THREAD_LOCAL struct {
    struct cleared {
        struct extent bytes;
        uint64_t activity;
    } buffers[4];
    unsigned next;
} cleared;

static bool known_legal(const struct touch *touch)
{
    uint64_t activity = atomic_load_explicit(&guard_status.activity, memory_order_relaxed);
    for (const struct cleared *known = cleared.buffers; activity && known < cleared.buffers + COUNT(cleared.buffers);
         known++)
        if (known->activity == activity && known->bytes.start <= touch->address && end_of(touch) <= known->bytes.end)
            return true;
    return !activity;
}

static enum opening opening_for_call(const struct buffer_record *buffer, struct extent pages, const struct touch *touch,
                                     const struct use *use)
{
    if (buffer->gate == GATE_KEYS)
        return pages_closed_for(&guard.gate, pages, ACCESS_WRITE) ? OPEN_TO_ALL : OPEN_TO_KEY_HOLDERS;
    return touch->unsure || use->opaque ? OPEN_TO_ALL : opening_for(touch->access);
}

// The call goes ahead on this buffer's part of its range.
static void let_in(struct buffer_record *buffer, const struct touch *touch, struct use *use)
{
    struct extent pages = {larger(page_floor(touch->address), buffer->pages.start),
                           smaller(page_ceiling(smaller(end_of(touch), buffer->range.end)), buffer->pages.end)};
    const struct span *span = span_first(&guard.gate, pages.start, pages.end);
    if (use) {
        use->guarded = true;
        use->by_driver |= buffer->gate == GATE_NATIVE;
    }
    // On an edge, each of memcpy's instructions would otherwise take a step. A curing mode lets it fault, and wait.
    if (use && buffer_gated(buffer) && pages.start < pages.end &&
        (use->by_kernel ||
         (policy.reports && buffer->model.rule == RULE_COPIES && pages_closed_for(&guard.gate, pages, touch->access))))
        pages_except(&guard.gate, (struct exception){.start = pages.start,
                                                     .end = pages.end,
                                                     .until = &use->end,
                                                     .opening = opening_for_call(buffer, pages, touch, use)});
    else if (guard.gate.lazy && span && span->state && span->group && !span_locked(span) &&
             touch->address >= span->range.start)
        open_free(span, buffer, touch);
}

// Checks the first buffer from `*next` on, and moves past it unless it has to be looked at again.
static enum answer check_next(uintptr_t *next, struct notes *notes, struct use *use, bool judged)
{
    const struct touch *touch = notes->blocked.touch;
    struct buffer_record *buffer = buffer_first(*next, end_of(touch));
    if (!buffer) {
        *next = end_of(touch);
        return ANSWER_RESUME;
    }
    bool legal = buffer_judge(buffer, touch).verdict == VERDICT_LEGAL;
    if (!legal && judged)
        return note_blocked(notes, buffer, false);
    if (legal && judged && use && use->by_kernel && edges_delay_call(&notes->blocked, &notes->page))
        return ANSWER_WAIT;
    if (legal && (buffer->model.rule == RULE_ATTACHMENT ||
                  (!buffer->model.claims.root && !pages_closed_for(&guard.gate, buffer->pages, ACCESS_WRITE))))
        cleared.buffers[cleared.next++ % COUNT(cleared.buffers)] =
            (struct cleared){{buffer->range.start, buffer->range.end}, guard.model.epoch};
    // The word may be no pointer. If it is one, the call fails with EFAULT, and is made again after a wait.
    if (!legal && use && use->opaque && touch->unsure && buffer->model.rule != RULE_COPIES)
        use->guarded = true;
    else
        let_in(buffer, touch, use);
    note_legal(notes, legal ? buffer : NULL);
    *next = buffer->range.end;
    return ANSWER_RESUME;
}

// Programs jump out of memcpy and read from signal handlers, which must not happen with the lock held.
static void check_range(struct touch touch, struct use *use, bool by_program, bool reported)
{
    int error = errno;
    sigset_t mask;
    masks_hold_off(&mask);
    touch.mask = &mask;
    enum cure cure = CURE_INTERRUPTED;
    for (uintptr_t next = touch.address; next < end_of(&touch);) {
        struct notes notes = {.blocked = {.touch = &touch, .reported = reported || cure == CURE_DONE}};
        guard_lock();
        enum answer answer =
            check_next(&next, &notes, use, by_program && (cure == CURE_INTERRUPTED || cure == CURE_DONE));
        guard_unlock();
        if (notes.observed)
            TELL(EVENT_TOUCH, .buffer = &notes.buffer, .touch = &touch);
        cure = answer == ANSWER_WAIT ? wait_and_cure(&notes.blocked) : CURE_INTERRUPTED;
        if (answer == ANSWER_WAIT && cure == CURE_INTERRUPTED) {
            masks_restore(&mask);
            masks_hold_off(&mask);
        }
    }
    masks_restore(&mask);
    errno = error;
}

void touch_range(const struct touch *touch, struct use *use)
{
    if (!filter_hits(touch->address, touch->size) || !guard_running())
        return;
    bool by_kernel = use && use->by_kernel;
    // A thread that has lost its keys gets them back at a fault, but the kernel raises none.
    if (by_kernel)
        key_rights_apply();
    // The driver's own touches are left to fault.
    bool by_program = !touch->unsure && !self.in_driver && !self.locks && !code_in_driver(touch->pc);
    if (!(self.locks & LOCK_GUARD) && (by_kernel || (by_program && (observing() || !known_legal(touch)))))
        check_range(*touch, use, by_program, false);
    if (use && use->sleeps && use->by_driver)
        report_notice("%s is used on managed memory. This device's driver closes that while the GPU is active, and "
                      "glibc then aborts: run with mode=share, or move the lock to ordinary memory",
                      touch->call);
}

bool touch_unknown_range(const struct touch *unknown, struct use *use)
{
    if (!guard_running() || self.locks || self.in_driver)
        return false;
    for (struct touch touch = *unknown;; touch.address += touch.size) {
        touch.size = SIZE_MAX;
        guard_lock();
        const struct buffer_record *buffer = buffer_in_the_way(&touch);
        bool managed = buffer && buffer->model.rule != RULE_COPIES;
        touch.address = buffer ? buffer->range.start : 0;
        touch.size = buffer ? buffer->range.end - buffer->range.start : 0;
        guard_unlock();
        if (!touch.size)
            break;
        if (managed)
            check_range(touch, use, true, true);
        use->waited |= managed;
    }

    // A page that is closed for other bytes' sake, or for an observer's, says nothing against the call.
    bool opened = false;
    guard_lock();
    struct exception closed = {.until = &use->end};
    for (const struct span *span; (span = span_first(&guard.gate, closed.end, UINTPTR_MAX));) {
        closed.start = larger(span->range.start, closed.end);
        closed.end = span->range.end;
        bool shut = span->state && (!span->keyed || span->state == guard.gate.keys.shut);
        closed.opening = shut ? OPEN_TO_ALL : OPEN_TO_KEY_HOLDERS;
        // Another thread's launch must not undo the wait.
        if (shut || (use->waited && span->keyed))
            opened |= pages_except(&guard.gate, closed);
    }
    guard_unlock();
    return use->waited || opened;
}

void touch_end(void *argument)
{
    struct use *use = argument;
    if (!use->end.exceptions || !guard_running())
        return;
    int error = errno;
    sigset_t mask;
    masks_hold_off(&mask);
    guard_release(&use->end);
    masks_restore(&mask);
    errno = error;
}
