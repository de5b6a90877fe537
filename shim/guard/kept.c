// Users of the program's memory that umguard can neither prepare nor make wait: the kernel or another process that
// keeps a pointer, and code that runs without the keys. From then on, no page that holds a free byte is closed to them.
#include "shim/gate/filter.h"
#include "shim/guard/edges.h"

static atomic_bool async_io;

// Before the guard starts, a forked child could inherit the lock while another thread holds it.
static bool can_lock(void)
{
    enum phase phase = guard_status.phase;
    return !self.locks && (phase == PHASE_STARTING || phase == PHASE_RUNNING);
}

// This also ends the closing of free pages for observers.
static void become_eager(void)
{
    options.eager = true;
    guard_set_manner();
}

static void open_all_edges(void)
{
    if (guard.all_edges_open)
        return;
    guard.all_edges_open = true;
    RANGES_EACH(struct buffer_record, buffer, &guard.buffers, 0, UINTPTR_MAX)
        edges_open_for_good(buffer);
}

// A pool's allocation shares its pages with others, and with those still to come.
static void open_edges_of(struct buffer_record *buffer)
{
    if (buffer->source == SOURCE_POOL && buffer->model.rule == RULE_COPIES)
        open_all_edges();
    else
        edges_open_for_good(buffer);
}

// The threads that do this I/O inherit the keys of whichever thread submits it. So no thread may deny itself one.
void kept_follow_async_io(void)
{
    if (!async_io || !can_lock())
        return;
    guard_lock();
    become_eager();
    open_all_edges();
    guard_unlock();
}

void guard_note_async_io(void)
{
    async_io = true;
    kept_follow_async_io();
}

void guard_note_keyless_code(void)
{
    if (!can_lock() || !guard.gate.keys.shut || options.eager)
        return;
    guard_lock();
    become_eager();
    guard_unlock();
}

void guard_note_stack(uintptr_t address)
{
    if (filter_hits(address, 1))
        guard_note_keyless_code();
}

void guard_note_stdio_buffer(uintptr_t address)
{
    if (!filter_hits(address, 1) || !can_lock())
        return;
    guard_lock();
    struct buffer_record *buffer = buffer_at(address);
    if (buffer)
        open_edges_of(buffer);
    if (buffer && guard.gate.lazy)
        become_eager();
    guard_unlock();
}

// Lets other processes read the pages that are closed only for an observer's sake.
static void open_free_pages(const struct buffer_record *buffer)
{
    struct exception piece = {.end = buffer->pages.start, .opening = OPEN_TO_READ, .for_free_pages = true};
    for (const struct span *span; (span = span_first(&guard.gate, piece.end, buffer->pages.end));) {
        piece.start = larger(span->range.start, piece.end);
        piece.end = smaller(span->range.end, buffer->pages.end);
        if (span->group && span->state == RIGHTS_NONE && !span->keyed && !span_locked(span)) {
            piece.until = &span->group->next_lock;
            pages_except(&guard.gate, piece);
        }
    }
}

void guard_note_message_buffer(uintptr_t address, const struct caller *collective)
{
    if ((options.watch == WATCH_MANAGED && !guard_observed()) || !can_lock())
        return;
    if (collective && guard_observed()) {
        struct use use = {.by_kernel = true};
        touch_range(&(struct touch){address, 1, ACCESS_READ, collective->name, collective->address, .unsure = true},
                    &use);
        touch_end(&use);
    }
    guard_lock();
    struct buffer_record *buffer = buffer_at(address);
    if (buffer)
        open_edges_of(buffer);
    else if (!address)
        open_all_edges();
    if (buffer && collective && guard.gate.lazy)
        open_free_pages(buffer);
    guard_unlock();
}
