#include "shim/observers/syncs.h"

#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "shim/base/code.h"
#include "shim/base/mappings.h"
#include "shim/base/own_stack.h"
#include "shim/observers/journal.h"
#include "shim/observers/ledger.h"
#include "shim/observers/profile.h"
#include "shim/observers/sync_entry.h"
#include "shim/report/notice.h"
#include "shim/stack/recent.h"

static const char *folder;

// Under the observers' lock.
static unsigned early_threads; // started before the journal, and not joined
static bool doubted[DOUBTS];

static atomic_bool journaling;
static _Atomic uint64_t waits = 1; // changes whenever a touch may depend on more

static THREAD_LOCAL bool just_synced;

// A forked child must keep out of its parent's journal.
static bool can_write(void)
{
    return journaling && guard_status.phase != PHASE_OFF && !(self.locks & LOCK_OBSERVER);
}

static void add_doubt(enum doubt doubt, bool holds)
{
    if (holds && !doubted[doubt])
        journal_add((struct journal_entry){.kind = NOTE_DOUBT, .subject = doubt});
    doubted[doubt] |= holds;
}

// The texts come first, since reading symbols must not count as time in a sync.
static void add(struct journal_entry entry)
{
    if (entry.stack || entry.name)
        journal_explain(&entry);
    observers_lock();
    journal_add(entry);
    add_doubt(DOUBT_RACE, report_had_errors());
    add_doubt(DOUBT_LOST_COVERAGE, notice_lost_coverage() || !(policy.watches_managed && policy.watches_pinned));
    add_doubt(DOUBT_EAGER, guard_status.eager);
    observers_unlock();
}

static void start(void)
{
    observers_lock();
    journaling = policy.reports && journal_start(folder);
    if (journaling)
        journal_add((struct journal_entry){.kind = ENTRY_PROCESS, .subject = (uint64_t)guard_status.process});
    for (unsigned i = 0; journaling && i < early_threads; i++)
        journal_add((struct journal_entry){.kind = NOTE_ACT + EVENT_THREAD_START});
    observers_unlock();
    if (!journaling)
        report_notice("this process's syncs are not examined: %s",
                      policy.reports ? "it cannot write to the temporary folder" : "its mode keeps no stacks");
}

struct sharing {
    struct extent bytes;
    bool shared;
};

static void note_sharing(const struct mapping *mapping, void *argument)
{
    struct sharing *sharing = argument;
    sharing->shared |=
        mapping->shared && mapping->pages.start < sharing->bytes.end && sharing->bytes.start < mapping->pages.end;
}

static bool may_be_shared(struct extent bytes)
{
    struct sharing sharing = {bytes, false};
    return !mappings_visit(note_sharing, &sharing) || sharing.shared;
}

static bool watched(const struct buffer_facts *buffer)
{
    return (buffer->gate == GATE_KEYS || buffer->gate == GATE_PINNED) && buffer->kind->rule != RULE_NONE &&
           buffer->pages.start <= buffer->bytes.start && buffer->bytes.end <= buffer->pages.end &&
           !(buffer->kind->registered && may_be_shared(buffer->bytes));
}

static void add_buffer(const struct buffer_facts *buffer)
{
    add((struct journal_entry){.kind = NOTE_BUFFER,
                               .subject = buffer->id,
                               .address = page_floor(buffer->bytes.start),
                               .stack = (uintptr_t)buffer->stack,
                               .size =
                                   (buffer->kind->pinned ? FLAG_PINNED : 0) | (watched(buffer) ? 0 : FLAG_UNWATCHED)});
    add((struct journal_entry){
        .kind = NOTE_BUFFER_SPAN, .subject = buffer->id, .address = page_floor(buffer->bytes.end - 1)});
}

// libc's calls are heard of every time, and a loop may make millions.
static bool repeats(uint64_t buffer)
{
    static THREAD_LOCAL struct {
        uint64_t buffer, waits;
    } recent[8];
    size_t slot = hash_word(buffer) % COUNT(recent);
    uint64_t now = waits;
    bool same = recent[slot].buffer == buffer && recent[slot].waits == now;
    recent[slot].buffer = buffer;
    recent[slot].waits = now;
    return same;
}

static void add_touch(void *argument)
{
    const struct event *event = argument;
    const struct buffer_facts *buffer = event->buffer;
    struct trace trace;
    trace_capture(&trace, event->touch->pc, !event->touch->call);
    // Variables share pages whatever their attachments, and a pool's memory comes into being in a stream.
    bool global = buffer->kind->pooled || buffer->kind->variable ||
                  (buffer->kind->rule == RULE_ATTACHMENT && buffer->attachment == ATTACH_GLOBAL);
    add((struct journal_entry){.kind = NOTE_TOUCH,
                               .subject = buffer->id,
                               .stack = (uintptr_t)stack_keep(&trace),
                               .size = (global ? FLAG_GLOBAL : 0) | (self.in_callback ? FLAG_IN_CALLBACK : 0)});
}

static void add_work(const struct submission *submission)
{
    const struct work *work = &submission->work;
    for (size_t i = 0; i < submission->operand_count; i++) {
        // A blocking copy's operands are over with, and have no buffer.
        if (submission->operands[i].buffer)
            add((struct journal_entry){.kind = NOTE_OPERAND, .subject = submission->operands[i].buffer});
    }
    // Any other blocking copy has taken its source when it returns, but the driver does not always wait for the stream.
    bool source_taken = submission->sync == IMPLIES_EARLIER;
    add((struct journal_entry){.kind = NOTE_WORK,
                               .subject = submission->stream,
                               .stack = (uintptr_t)work->stack,
                               .name = (uintptr_t)(work->kind == WORK_KERNEL ? work->name : NULL),
                               .size = (work->kind == WORK_KERNEL || work->kind == WORK_GRAPH ? FLAG_KERNEL : 0) |
                                       (work->operands_known ? 0 : FLAG_OPAQUE) |
                                       (submission->sync == IMPLIES_ALL ? FLAG_WAITS : 0) |
                                       (submission->unwatched && !source_taken ? FLAG_UNWATCHED : 0)});
    just_synced = false;
}

static void hear_event(const struct event *event)
{
    if (event->kind == EVENT_START)
        start();
    if (!can_write())
        return;
    if (event->kind == EVENT_ALLOCATION)
        add_buffer(event->buffer);
    else if (event->kind == EVENT_FREE)
        add((struct journal_entry){.kind = NOTE_BUFFER_END, .subject = event->buffer->id});
    else if (event->kind == EVENT_WORK)
        add_work(event->work);
    else if (event->kind == EVENT_TOUCH && !repeats(event->buffer->id))
        own_stack_run(add_touch, (void *)event);
}

// These reach the driver by a private way, so the work that they queue is not seen.
static int is_engine(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    static const char *const names[] = {"libnvoptix.", "libnvcuvid.", "libnvidia-encode.", "libnvidia-opticalflow."};
    for (size_t i = 0; i < COUNT(names); i++)
        if (strstr(object->dlpi_name, names[i]))
            return true;
    return false;
}

static void look_for_engines(void)
{
    static struct allowance looks;
    if (!allowance_take(&looks, 64, 10 * MILLISECOND) || !dl_iterate_phdr(is_engine, NULL))
        return;
    observers_lock();
    add_doubt(DOUBT_ENGINE, true);
    observers_unlock();
}

static bool by_program(const struct event *act)
{
    uintptr_t caller = act->caller->address;
    return !self.in_driver && !self.locks && !code_in_driver(caller) && !code_in_umguard(caller);
}

static void count_thread(const struct event *act)
{
    code_find(NULL);
    if (!by_program(act) || guard_status.phase == PHASE_OFF)
        return;
    observers_lock();
    if (journaling)
        journal_add((struct journal_entry){.kind = NOTE_ACT + act->kind});
    else if (act->kind == EVENT_THREAD_START)
        early_threads++;
    else
        early_threads -= early_threads > 0;
    observers_unlock();
}

static void hear_act(const struct event *act)
{
    if (act->kind == EVENT_THREAD_START || act->kind == EVENT_THREAD_JOIN) {
        count_thread(act);
        return;
    }
    if ((act->kind == EVENT_CLOCK && !(just_synced && by_program(act))) || !can_write())
        return;
    int error = errno;
    if (act->kind == EVENT_SYNC_BEGIN)
        look_for_engines();
    if (act->kind == EVENT_CLOCK || act->kind == EVENT_SYNC_END)
        just_synced = act->kind == EVENT_SYNC_END;
    add((struct journal_entry){
        .kind = NOTE_ACT + act->kind,
        .subject = act->stream,
        .address = act->buffer ? act->buffer->id : act->key,
        .stack = act->caller && act->kind != EVENT_CLOCK ? (uintptr_t)recent_stack(act->caller->address) : 0,
        .size = (act->blocking ? FLAG_BLOCKING : 0) | ((act->buffer && act->buffer->attached_to) ? FLAG_SINGLE : 0) |
                (act->failed ? FLAG_FAILED : 0) | (act->sync == SYNC_STREAM ? FLAG_OF_STREAM : 0) |
                (act->sync == SYNC_EVENT ? FLAG_OF_EVENT : 0)});
    // Pages that no work has locked meanwhile would stay open, and a touch that depends on this sync go unseen.
    if (act->kind == EVENT_SYNC_END) {
        waits++;
        guard_close_free_pages();
    }
    errno = error;
}

static void hear(const struct event *event)
{
    bool orders = event->kind >= EVENT_STREAM || (event->kind == EVENT_ATTACH && event->caller);
    (orders ? hear_act : hear_event)(event);
}

void syncs_load(void)
{
    // A process has one journal.
    folder = profile_wanted() ? NULL : getenv(SYNCS_FOLDER_VARIABLE);
    if (!folder)
        return;
    guard_observe(hear, ATTENTION_ORDER);
}
