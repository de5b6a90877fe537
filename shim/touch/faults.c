// Touches that come as faults.
#include <sys/mman.h>

#include "shim/base/code.h"
#include "shim/base/own_stack.h"
#include "shim/gate/filter.h"
#include "shim/guard/freed.h"
#include "shim/report/report.h"
#include "shim/touch/edge_touch.h"
#include "shim/touch/overreads.h"
#include "shim/touch/place.h"

// One look at a fault.
struct trap {
    const struct fault *fault;
    struct touch *touch;
    struct ruling ruling;
    struct finding_allocation freed; // that it is a touch of, if that has a base
};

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

static enum outcome resume_if(bool opened)
{
    return opened ? OUTCOME_RESUME : OUTCOME_FORWARD;
}

// The rest of a managed allocation's last page is closed with it. Beside a variable, or pinned memory, lie others.
static struct buffer_record *buffer_touched(uintptr_t address)
{
    struct buffer_record *buffer = buffer_at(address);
    if (buffer || !(buffer = buffer_on_page(address)))
        return buffer;
    return buffer->gate == GATE_NATIVE || (!buffer->kind->pinned && !buffer->kind->variable) ? buffer : NULL;
}

// A limited device's driver has the last word. If it faults twice where the model sees no work, the cure syncs all.
static enum outcome closed_by_driver(struct trap *trap, struct buffer_record *buffer)
{
    if (trap->ruling.reported) {
        rule_legal(&trap->ruling, buffer);
        return OUTCOME_RESUME;
    }
    bool legal = buffer_judge(buffer, trap->touch).verdict == VERDICT_LEGAL;
    unsigned repeats = legal ? count_repeats(trap->fault, guard.model.epoch) : 0;
    trap->ruling.disputed = repeats == 1;
    if (!legal || trap->ruling.disputed)
        rule_waiting(&trap->ruling, buffer);
    return resume_if(repeats < 2);
}

static enum outcome closed_by_gate(struct trap *trap, struct buffer_record *buffer, const struct span *span,
                                   unsigned repeats)
{
    const struct touch *touch = trap->touch;
    struct judgement judgement = buffer ? buffer_judge(buffer, touch) : (struct judgement){.verdict = VERDICT_LEGAL};
    if (judgement.verdict != VERDICT_LEGAL && (self.in_driver || code_in_driver(touch->pc)))
        return resume_if(open_anyway(buffer, &judgement));
    if (judgement.verdict != VERDICT_LEGAL) {
        rule_waiting(&trap->ruling, buffer);
        return OUTCOME_RESUME;
    }

    rule_legal(&trap->ruling, buffer);
    if (span_locked(span) || !span->group)
        return edges_pass(trap->fault, span, &trap->ruling);
    // The thread has lost a key that it should hold, and gets it back as it resumes.
    bool lacked_key = !repeats && span->keyed && span->state != guard.gate.keys.shut;
    return resume_if(lacked_key || open_free(span, buffer, touch));
}

// Finds out who has closed the page.
static enum outcome decide(struct trap *trap)
{
    const struct fault *fault = trap->fault;
    struct touch *touch = trap->touch;
    if (policy.watches_pinned && policy.reports && fault->access == ACCESS_READ && code_in_libc(fault->pc))
        touch->address = overread_meant_address(fault);
    struct buffer_record *buffer = buffer_touched(touch->address);
    if (buffer && buffer->gate == GATE_NATIVE)
        return closed_by_driver(trap, buffer);

    const struct span *span = span_first(&guard.gate, touch->address, touch->address + 1);
    bool closed = span && span->state && fault->kind == (span->keyed ? FAULT_KEY : FAULT_RIGHTS);
    if (!buffer_on_page(touch->address) &&
        freed_find(touch->address, !closed && fault->kind != FAULT_UNMAPPED, &trap->freed))
        return OUTCOME_FORWARD;

    // A fault on a closed page is no reason to forward the next, which may find the page just opened.
    unsigned repeats = trap->ruling.reported ? 0 : count_repeats(fault, guard.gate.closings * 2 + closed);
    // Emulators may call a write a read. So if a read of a readable page repeats, it is taken for a write.
    if (closed && !span->keyed && span->state == RIGHTS_READ && touch->access == ACCESS_READ) {
        closed = repeats;
        touch->access = repeats ? ACCESS_WRITE : ACCESS_READ;
    }
    if (closed)
        return closed_by_gate(trap, buffer, span, repeats);
    rule_legal(&trap->ruling, trap->ruling.reported ? buffer : NULL);
    return resume_if(!repeats && (fault->kind == FAULT_KEY || fault->kind == FAULT_RIGHTS));
}

// The report maps memory. None of it may land where the instruction is about to fault again.
static void report_freed(void *argument)
{
    const struct trap *trap = argument;
    void *plug =
        mmap((void *)page_floor(trap->touch->address), page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    report_finding(&(struct finding){
        .kind = FINDING_FREED_TOUCH, .touch = touch_describe(trap->touch), .allocation = trap->freed});
    if (plug != MAP_FAILED)
        munmap(plug, page_size());
}

static enum outcome resolve(const struct fault *fault)
{
    struct touch touch = {fault->address, 1, fault->access, .pc = fault->pc, .mask = &fault->context->uc_sigmask};
    for (bool reported = false;; reported = true) {
        struct trap trap = {fault, &touch, .ruling = {&touch, .reported = reported}};
        guard_lock();
        enum outcome outcome = decide(&trap);
        guard_unlock();
        if (trap.freed.base && !fault->may_fail)
            own_stack_run(report_freed, &trap);
        enum cure cure = guard_carry_out(&trap.ruling);
        if (cure != CURE_DONE)
            return cure == CURE_HOPELESS ? OUTCOME_FORWARD : outcome;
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

static enum outcome touch_fault(const struct fault *fault)
{
    // A fault that is not ours never waits for the lock, whose holder the program may have stopped.
    struct finding_allocation freed;
    bool guarded = filter_holds(fault->address);
    if (!guarded && may_be_outdated(fault))
        return OUTCOME_RESUME;
    if (!guarded && !freed_find(fault->address, fault->kind != FAULT_UNMAPPED, &freed))
        return OUTCOME_FORWARD;
    if (self.locks & LOCK_GUARD || !guard_running())
        return guarded && open_blindly(fault) ? OUTCOME_RESUME : OUTCOME_FORWARD;
    return resolve(fault);
}

void touch_start_faults(const struct buffer_kind *kind)
{
    faults_start(touch_fault);
    if (policy.reports && (kind->rule == RULE_COPIES || (kind->variable && kind_gate(kind) == GATE_KEYS)))
        faults_allow_steps(edges_end_step);
}
