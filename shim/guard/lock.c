// The guard's lock. Whoever holds it changes only the model; the pages follow when it is released.
#include <unistd.h>

#include "shim/guard/freed.h"
#include "shim/guard/hearsay.h"
#include "shim/guard/lanes.h"
#include "shim/guard/observe.h"
#include "shim/guard/uses.h"
#include "shim/report/report.h"

struct guard guard = {.lock = LOCK_INITIALIZER};
struct guard_status guard_status;

static atomic_uint untold_losses;

// Pages that a signal handler opened while this thread held the lock.
static THREAD_LOCAL volatile struct extent opened_unlocked;

bool guard_in_this_process(void)
{
    enum phase phase = guard_status.phase;
    return (phase == PHASE_STARTING || phase == PHASE_RUNNING) && guard_status.process == getpid();
}

void guard_lock(void)
{
    guard_lock_leaving_lanes();
    if (!list_empty(&guard.lanes))
        lanes_close();
}

static void place_again(struct list *ungrouped)
{
    struct list waiting;
    list_init(&waiting);
    list_append_all(&waiting, ungrouped);
    while (!list_empty(&waiting))
        buffer_place(OWNER(waiting.next, struct buffer_record, link));
}

static void follow_model(void)
{
    static uint64_t completions; // the model's, when the pages last followed it
    struct model *model = &guard.model;
    if (list_empty(&model->changed) && completions == model->completions)
        return;
    while (!list_empty(&model->changed)) {
        struct stream *stream = OWNER(model->changed.next, struct stream, changed);
        list_remove(&stream->changed);
        if (stream->claim_count)
            claims_drop_until(stream, stream->done[VIEW_STRICT]);
        struct stream_record *record = record_of(stream);
        if (!record)
            continue;
        group_set_locked(&guard.gate, &record->group, stream_active(model, stream, VIEW_STRICT));
        if (!list_empty(&record->uses))
            uses_drop_until(record, stream->done[VIEW_LENIENT]);
        hearsay_follow(record);
    }
    bool locked = model_active_stream(model, VIEW_STRICT);
    if (guard.global.tenant.locked && !locked)
        freed_age();
    group_set_locked(&guard.gate, &guard.global, locked);

    // Only a completion can free a buffer that is closed. Placing a buffer adds nothing to `model->changed`.
    if (UNLIKELY(!list_empty(&guard.ungrouped_open)))
        place_again(&guard.ungrouped_open);
    if (UNLIKELY(!list_empty(&guard.ungrouped_closed)) && completions != model->completions)
        place_again(&guard.ungrouped_closed);
    completions = model->completions;
}

static void follow_pages(void)
{
    bool eager = guard_status.eager;
    bool closes_free_pages = observing() && !eager;
    if (UNLIKELY(guard.gate.retags_always != eager || guard.gate.closes_free_pages != closes_free_pages))
        gate_configure(&guard.gate, eager, closes_free_pages);
    follow_model();
    if (guard.gate.keys.shut)
        keys_follow(&guard.gate.keys, self.has_launched);
    while (UNLIKELY(opened_unlocked.end)) {
        struct extent opened = opened_unlocked;
        opened_unlocked.end = 0;
        pages_restore(&guard.gate, opened.start, opened.end);
    }
#ifdef UMGUARD_CHECKED
    check_invariant();
#endif
}

static stream_id only_active(void)
{
    const struct list *active = &guard.model.active[VIEW_STRICT];
    if (guard.model.callbacks || active->next != active->previous)
        return UINT64_MAX;
    return list_empty(active) ? 0 : OWNER(active->next, struct stream, active[VIEW_STRICT])->id;
}

static void publish_status(void)
{
    atomic_store_explicit(&guard_status.only_active, only_active(), memory_order_relaxed);
    bool idle = model_idle(&guard.model) && !guard.locking_claims;
    atomic_store_explicit(&guard_status.activity, idle ? 0 : guard.model.epoch, memory_order_relaxed);
    atomic_store_explicit(&guard_status.clock, guard.model.clock, memory_order_release);
    atomic_store_explicit(&guard_status.has_lanes, !list_empty(&guard.lanes), memory_order_release);

    unsigned losses = guard.losses | guard.pool.exhausted * LOSS_MEMORY | guard.gate.lost_coverage * LOSS_MAPPINGS;
    if (UNLIKELY(losses)) {
        guard.losses = 0;
        guard.pool.exhausted = guard.gate.lost_coverage = false;
        untold_losses |= losses;
        guard_status.has_chores = true;
    }
}

void guard_unlock(void)
{
    for (;;) {
        follow_pages();
        publish_status();
        lock_release(&guard.lock, LOCK_GUARD);
        // A handler may have come in the last moment.
        if (LIKELY(!opened_unlocked.end))
            return;
        guard_lock();
    }
}

bool guard_open_unlocked(uintptr_t address, bool keyed)
{
    uintptr_t page = page_floor(address);
    opened_unlocked.start = opened_unlocked.end ? smaller(opened_unlocked.start, page) : page;
    opened_unlocked.end = larger(opened_unlocked.end, page + page_size());
    return pages_force_open(page, page + page_size(), keyed);
}

void lock_pause(void)
{
    guard_unlock();
    system_sleep(20 * MICROSECOND, NULL, 0);
    guard_lock();
}

void *guard_take(size_t size)
{
    guard_lock_leaving_lanes();
    void *memory = pool_take(&guard.pool, size);
    guard_unlock();
    return memory;
}

void guard_give(void *memory, size_t size)
{
    guard_lock_leaving_lanes();
    pool_give(&guard.pool, memory, size);
    guard_unlock();
}

void guard_tell_losses(void)
{
    unsigned losses = untold_losses ? atomic_exchange(&untold_losses, 0) : 0;
    if (losses & LOSS_MEMORY)
        report_lost_coverage("out of memory: some work and allocations are not tracked");
    if (losses & LOSS_MAPPINGS)
        report_lost_coverage("out of memory mappings (vm.max_map_count): some allocations stay open while the GPU is "
                             "active");
    if (losses & LOSS_CLAIMS)
        report_lost_coverage(
            "a stream has been given too many buffers since its last sync: the oldest are not guarded");
    if (losses & LOSS_EDGE)
        report_lost_coverage("coverage was lost on a page that the GPU is using part of: the program uses the rest, so "
                             "the page is left open. Give each buffer pages of its own to have it checked");
}
