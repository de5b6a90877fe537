#include "shim/observers/profile.h"

#include <stdlib.h>

#include "shim/observers/residence.h"
#include "shim/report/report.h"
#include "shim/stack/recent.h"

// How many sites may take turns in a loop, and still each extend one run of pages.
enum { LOOK_BACK = 8 };

static const char *folder;

// Under the observers' lock.
static bool journaling, gpu_active;
static struct map passed; // the buffers that some work has been given

static void start(void)
{
    if (guard_status.gate != GATE_PINNED || guard_status.eager || !policy.reports)
        report_notice("this process is not profiled: that needs gate=pinned, and neither eager=1 nor mode=sync");
    else if (!(journaling = journal_start(folder)))
        report_notice("this process is not profiled: it cannot write to the temporary folder");
}

// Whether the page's block is among those from the run's first page to its last.
static bool spans_block(const struct page_run *run, int64_t page)
{
    int64_t per_block = LARGEST_FETCH / (int64_t)page_size();
    int64_t first = run->first / per_block, block = page / per_block;
    int64_t last = (run->first + (int64_t)run->stride * (run->count - 1)) / per_block;
    return (first <= block && block <= last) || (last <= block && block <= first);
}

// False if the page does not continue the run.
static bool extend(struct page_run *run, int64_t page, bool replaced)
{
    uint64_t bit = page_run_bit(run->count);
    if (run->count == 1)
        run->stride = (int32_t)(page - run->first);
    if (page != run->first + (int64_t)run->stride * run->count)
        return false;
    if (bit == page_run_bit(run->count - 1) && replaced != (bool)(run->replaced & bit))
        return false;
    run->replaced |= replaced ? bit : 0;
    run->count++;
    return true;
}

// A page that joins an earlier run is replayed ahead of the runs in between. So it must not share a block with them:
// whichever touch of a block comes first pays for the fetch.
static void add_page(struct journal_entry *touch, int64_t page, bool replaced)
{
    struct journal_entry *earlier;
    for (size_t back = 0; back < LOOK_BACK && (earlier = journal_recent(back)); back++) {
        if (earlier->kind != ENTRY_EVENT || earlier->event != EVENT_TOUCH)
            break;
        if (earlier->buffer != touch->buffer)
            continue;
        bool same_site = earlier->thread == thread_id() && earlier->stack == touch->stack &&
                         earlier->name == touch->name && earlier->writes == touch->writes;
        if (same_site && extend(&earlier->pages, page, replaced))
            return;
        if (spans_block(&earlier->pages, page))
            break;
    }
    touch->pages = (struct page_run){.first = page, .count = 1, .replaced = replaced};
    journal_add(*touch);
}

// Adds the first read and the first write of each page since it was on the device. Lets go of the lock to unwind.
static void add_touch(const struct event *event, struct journal_entry *entry)
{
    const struct touch *touch = event->touch;
    struct extent offsets = offsets_in(event->buffer, touch->address, touch->size);
    size_t unit = page_size(), first = offsets.start / unit, end = units_for(offsets.end, unit);
    entry->writes = touch->access == ACCESS_WRITE;
    entry->address += offsets.start;
    enum page_state state = entry->writes ? PAGE_WRITTEN : PAGE_READ;

    struct residence *record = residence_by_page(event->buffer);
    for (size_t page = first; record && page < end; page++) {
        // A read of a page that is on the host costs nothing, so it needs no site.
        if (!entry->stack && record->pages[page] < (entry->writes ? PAGE_WRITTEN : PAGE_UNTOUCHED)) {
            observers_unlock();
            entry->stack = journal_touch_stack(touch);
            entry->name = (uintptr_t)touch->call;
            observers_lock();
            record = residence_by_page(event->buffer);
        }
        if (!record || record->pages[page] >= state)
            continue;
        residence_touch(record, page, state);
        bool covered =
            offsets.start <= page * unit && smaller((page + 1) * unit, size_of(event->buffer)) <= offsets.end;
        add_page(entry, (int64_t)page, entry->writes && touch->call && covered);
    }
}

static void add_operands(const struct submission *work)
{
    for (size_t i = 0; i < work->operand_count; i++) {
        uint64_t buffer = work->operands[i].buffer;
        if (buffer && !map_get(&passed, buffer) && map_put(&passed, &observer_pool, buffer, &passed))
            journal_add((struct journal_entry){.kind = ENTRY_OPERAND, .buffer = buffer});
    }
}

static void add_upload(uint64_t buffer)
{
    journal_add((struct journal_entry){.kind = ENTRY_UPLOAD, .buffer = buffer});
}

static void note_activity(bool active)
{
    if (active != gpu_active)
        journal_add((struct journal_entry){.kind = active ? ENTRY_CLOSED : ENTRY_OPEN});
    gpu_active = active;
}

static bool in_profile(const struct event *event)
{
    if (!event->buffer)
        return event->locks || event->sync != SYNC_NONE;
    // Only memory that umguard serves can be opened page by page. The command ignores a buffer that it never saw made.
    const struct buffer_kind *kind = event->buffer->kind;
    return kind->served && (event->kind != EVENT_ALLOCATION || kind->closed != NEVER_CLOSED);
}

static struct journal_entry profile_entry(const struct event *event)
{
    struct journal_entry entry = journal_entry_of(event);
    if (event->kind == EVENT_WORK) {
        entry.key = handle_of(event->stream_name);
        entry.name = (uintptr_t)(event->work->work.name ? event->work->work.name : event->caller->name);
    } else if (event->kind == EVENT_SYNCED) {
        entry.name = (uintptr_t)event->caller->name;
    } else if (event->kind == EVENT_PREFETCH) {
        struct extent offsets = offsets_in(event->buffer, event->bytes.start, event->bytes.end - event->bytes.start);
        entry.address = offsets.start;
        entry.size = offsets.end - offsets.start;
        entry.name = (uintptr_t)event->caller->name;
        entry.stack = (uintptr_t)recent_stack(event->caller->address);
    }
    return entry;
}

static void hear(const struct event *event)
{
    if (event->kind == EVENT_START)
        start();
    if (!journaling)
        return;
    struct journal_entry entry = in_profile(event) ? profile_entry(event) : (struct journal_entry){.kind = ENTRY_NONE};
    bool active = guard_gpu_active();

    // The records and the journal change under one hold of the lock, so that the command sees the same order.
    observers_lock();
    // No event tells of a cure's wait, so the GPU may have become idle before this touch.
    if (event->buffer)
        note_activity(active);
    if (entry.event == EVENT_WORK)
        add_operands(event->work);
    else if (event->buffer && event->kind == EVENT_FREE)
        map_remove(&passed, event->buffer->id);
    if (entry.event == EVENT_TOUCH) {
        add_touch(event, &entry);
    } else {
        if (entry.kind != ENTRY_NONE)
            journal_add(entry);
        residence_follow(event, add_upload);
    }
    note_activity(active);
    if (observer_pool.exhausted)
        journal_add((struct journal_entry){.kind = ENTRY_GAP});
    observer_pool.exhausted = false;
    observers_unlock();
    journal_add_texts(&entry);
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
