#include "shim/observers/profile.h"

#include <stdlib.h>

#include "shim/base/own_stack.h"
#include "shim/observers/journal.h"
#include "shim/observers/ledger.h"
#include "shim/report/report.h"
#include "shim/stack/recent.h"

static const char *folder;

// Under the observers' lock.
static bool journaling, gpu_active;
static uint64_t launched; // the latest work's time

static void start(void)
{
    if (guard_status.gate != GATE_PINNED || guard_status.eager || !policy.reports)
        report_notice("this process is not profiled: that needs gate=pinned, and neither eager=1 nor mode=sync");
    else if (!(journaling = journal_start(folder)))
        report_notice("this process is not profiled: it cannot write to the temporary folder");
    else
        journal_add((struct journal_entry){
            .kind = ENTRY_PROCESS, .subject = (uint64_t)guard_status.process, .size = page_size()});
}

static struct journal_entry about(const struct buffer_facts *buffer, enum entry_kind kind, uintptr_t address)
{
    return (struct journal_entry){.kind = kind, .subject = buffer->id, .address = address};
}

// Each of the next functions returns the entry that is still to be added, if any.

static struct journal_entry allocate(const struct buffer_facts *buffer)
{
    if (!buffer->kind->served || buffer->kind->rule == RULE_NONE)
        return (struct journal_entry){0};
    struct ledger *ledger = ledger_open(buffer);
    if (!ledger || !ledger_split(ledger)) {
        ledger_drop(ledger);
        return (struct journal_entry){.kind = ENTRY_GAP};
    }
    struct journal_entry entry = about(buffer, ENTRY_ALLOCATION, buffer->bytes.start);
    entry.stack = (uintptr_t)buffer->stack;
    entry.size = size_of(buffer);
    return entry;
}

static enum page_use use_of(const struct touch *touch, const struct ledger *ledger)
{
    if (touch->access == ACCESS_READ)
        return USE_READ;
    if (!ledger->attached && launched < ledger->buffer.id)
        return USE_INITIALIZE;
    return touch->call ? USE_OVERWRITE : USE_STORE;
}

static struct journal_entry touch(const struct touch *touch, struct ledger *ledger)
{
    struct extent extent = extent_within(&ledger->buffer, touch->address, touch->size);
    enum page_use use = use_of(touch, ledger);
    struct journal_entry entry =
        about(&ledger->buffer, use == USE_READ ? ENTRY_READ : ENTRY_WRITE, ledger->buffer.bytes.start + extent.start);
    entry.name = (uintptr_t)touch->call;
    traffic_touch(ledger->traffic, extent, use, &entry.cost);
    return entry.cost.faults ? entry : (struct journal_entry){0};
}

static struct journal_entry prefetch(const struct event *event, struct ledger *ledger)
{
    struct journal_entry entry = about(&ledger->buffer, ENTRY_PREFETCH, event->bytes.start);
    entry.name = (uintptr_t)event->caller->name;
    (event->to_host ? traffic_to_host : traffic_to_device)(
        ledger->traffic, extent_within(&ledger->buffer, event->bytes.start, event->bytes.end - event->bytes.start),
        &entry.cost);
    return entry;
}

static struct journal_entry follow_buffer(const struct event *event)
{
    struct ledger *ledger = ledger_find(event->buffer->id) ? ledger_open(event->buffer) : NULL;
    if (event->kind == EVENT_ALLOCATION)
        return allocate(event->buffer);
    if (!ledger || event->kind == EVENT_ATTACH)
        return (struct journal_entry){0};
    if (event->kind != EVENT_FREE)
        return event->kind == EVENT_TOUCH ? touch(event->touch, ledger) : prefetch(event, ledger);
    ledger_drop(ledger);
    return about(event->buffer, ENTRY_FREE, 0);
}

static void upload(struct ledger *ledger, void *argument)
{
    const struct journal_entry *launch = argument;
    struct journal_entry entry = about(&ledger->buffer, ENTRY_UPLOAD, 0);
    entry.stack = launch->stack;
    entry.name = launch->name;
    traffic_to_device(ledger->traffic, traffic_whole(ledger->traffic), &entry.cost);
    if (entry.cost.to_device.bytes)
        journal_add(entry);
}

static struct journal_entry launch(const struct event *event)
{
    const struct submission *submission = event->work;
    struct journal_entry entry = {
        .kind = submission->work.operands_known ? ENTRY_LAUNCH : ENTRY_OPAQUE_LAUNCH,
        .subject = handle_of(event->stream_name),
        .stack = (uintptr_t)submission->work.stack,
        .name = (uintptr_t)(submission->work.name ? submission->work.name : event->caller->name),
    };
    launched = submission->time;
    journal_add(entry);
    for (size_t i = 0; i < submission->operand_count; i++) {
        struct ledger *ledger = submission->operands[i].buffer ? ledger_find(submission->operands[i].buffer) : NULL;
        if (ledger && !ledger->passed) {
            ledger->passed = true;
            journal_add(about(&ledger->buffer, ENTRY_PASSED, 0));
        }
    }
    ledgers_upload(event, upload, &entry);
    return entry;
}

struct capture {
    const struct touch *touch;
    uint64_t *stack;
};

static void capture_stack(void *argument)
{
    const struct capture *capture = argument;
    struct trace trace;
    trace_capture(&trace, capture->touch->pc, !capture->touch->call);
    *capture->stack = (uintptr_t)stack_keep(&trace);
}

static void hear(const struct event *event)
{
    if (event->kind == EVENT_START)
        start();
    if (!journaling || event->kind == EVENT_START)
        return;
    struct journal_entry entry = {0};
    bool active = guard_gpu_active();
    observers_lock();
    if (event->kind == EVENT_WORK && event->locks) {
        entry = launch(event);
    } else if (event->kind == EVENT_SYNCED && event->sync != SYNC_NONE) {
        entry = (struct journal_entry){.kind = ENTRY_SYNC, .name = (uintptr_t)event->caller->name};
        journal_add(entry);
    }
    if (active != gpu_active)
        journal_add((struct journal_entry){.kind = active ? ENTRY_CLOSED : ENTRY_OPEN});
    gpu_active = active;
    if (event->buffer)
        entry = follow_buffer(event);
    observers_unlock();

    if (entry.kind && event->kind == EVENT_TOUCH)
        own_stack_run(capture_stack, &(struct capture){event->touch, &entry.stack});
    else if (entry.kind && event->kind == EVENT_PREFETCH)
        entry.stack = (uintptr_t)recent_stack(event->caller->address);
    if (entry.kind && event->buffer) {
        observers_lock();
        journal_add(entry);
        observers_unlock();
    }
    if (entry.kind)
        journal_explain(&entry);
}

void profile_load(void)
{
    folder = getenv(PROFILE_FOLDER_VARIABLE);
    if (folder)
        guard_observe(hear, ATTENTION_PAGES);
}

bool profile_wanted(void)
{
    return folder;
}
