#include "shim/touch/kept.h"

#include "shim/gate/filter.h"
#include "shim/guard/edges.h"
#include "shim/guard/observe.h"
#include "shim/signal/stand_ins.h"
#include "shim/touch/touch.h"

static void open_all_edges(void)
{
    static bool done;
    if (done)
        return;
    guard.all_edges_open = done = true;
    BUFFERS_EACH(buffer)
        edges_open_for_good(buffer);
}

// A pool's allocation shares its pages with others, and with those still to come.
static void open_edges_of(struct buffer_record *buffer)
{
    if (buffer->kind->pooled && buffer->kind->pinned)
        open_all_edges();
    else
        edges_open_for_good(buffer);
}

// The threads that do this I/O inherit the keys of whichever thread submits it. So no thread may deny itself one.
void guard_note_async_io(void)
{
    guard_status.eager = true;
    if (!guard_can_lock()) {
        guard.all_edges_open = true;
        return;
    }
    guard_lock();
    open_all_edges();
    guard_unlock();
}

void guard_note_keyless_code(void)
{
    if (!guard_in_this_process() || !guard.gate.keys.shut || atomic_exchange(&guard_status.eager, true))
        return;
    // A thread that holds the lock is about to release it.
    if (!self.locks) {
        guard_lock();
        guard_unlock();
    }
}

void guard_note_stand_in(void)
{
    if (stand_ins_used_up())
        guard_note_keyless_code();
}

void guard_note_stack(uintptr_t address)
{
    if (!filter_holds(address) || !guard_can_lock())
        return;
    guard_lock();
    struct buffer_record *buffer = buffer_at(address);
    if (buffer && buffer->kind->rule == RULE_GIVEN)
        buffer_unguard(buffer);
    else if (buffer && buffer->kind->pinned)
        open_edges_of(buffer);
    else if (buffer && buffer->gate == GATE_KEYS)
        guard_status.eager = true;
    guard_unlock();
}

void guard_note_stdio_buffer(uintptr_t address)
{
    if (!filter_holds(address) || !guard_can_lock())
        return;
    guard_lock();
    struct buffer_record *buffer = buffer_at(address);
    if (buffer)
        open_edges_of(buffer);
    if (buffer && guard.gate.closes_free_pages)
        guard_status.eager = true; // which ends the closing of free pages for observers
    guard_unlock();
}

void guard_note_protection(uintptr_t start, size_t size)
{
    if (!filter_hits(start, size) || policy.pinned_in_full || !guard_can_lock())
        return;
    guard_lock();
    RANGES_EACH(struct buffer_record, buffer, &guard.buffers, start, page_ceiling(start + size)) {
        if (buffer->kind->pinned) {
            claims_drop_all(buffer);
            buffer->gate = GATE_NONE;
            // A forked child opens any page in the filter that faults.
            filter_set(&guard.pool, larger(start, buffer->range.start), smaller(start + size, buffer->range.end),
                       false);
        }
    }
    guard_unlock();
}

// Lets other processes read the pages that are closed only for an observer's sake.
static void open_free_pages(const struct buffer_record *buffer)
{
    struct opening piece = {.end = buffer->pages.start, .to = OPEN_TO_READ, .for_free_pages = true};
    for (const struct span *span; (span = span_first(&guard.gate, piece.end, buffer->pages.end));) {
        piece.start = larger(span->range.start, piece.end);
        piece.end = smaller(span->range.end, buffer->pages.end);
        if (span->group && span->state == RIGHTS_NONE && !span->keyed && !span_locked(span)) {
            piece.until = &span->group->next_lock;
            pages_open(&guard.gate, piece);
        }
    }
}

void guard_note_message_buffer(uintptr_t address, const struct caller *collective)
{
    if ((!policy.watches_pinned && !observing()) || !guard_can_lock())
        return;
    if (collective && observing()) {
        struct call_frame frame;
        frame_enter(&frame, FRAME_PLAIN, guard_end_openings);
        touch_range(&(struct touch){address, 1, ACCESS_READ, collective->name, collective->address, .unsure = true},
                    &(struct call_use){.by_kernel = true});
        frame_leave(&frame);
    }
    guard_lock();
    struct buffer_record *buffer = buffer_at(address);
    if (buffer)
        open_edges_of(buffer);
    else if (!address)
        open_all_edges();
    if (buffer && collective && guard.gate.closes_free_pages)
        open_free_pages(buffer);
    guard_unlock();
}
