#include "shim/observers/residence.h"

#include "shim/observers/ledger.h"
#include "shim/observers/profile.h"

static void prefetch(const struct event *event, struct ledger *known)
{
    struct extent extent = extent_within(event->buffer, event->bytes.start, event->bytes.end - event->bytes.start);
    struct cost ignored = {0};
    if (extent.end - extent.start == size_of(event->buffer)) {
        ledger_drop(known);
        if (event->to_host)
            ledger_open(event->buffer);
        return;
    }
    bool all_on_host = known && !known->traffic;
    struct ledger *ledger = ledger_open(event->buffer);
    if (!ledger || !ledger_split(ledger))
        return;
    if (all_on_host)
        traffic_to_host(ledger->traffic, traffic_whole(ledger->traffic), &ignored);
    (event->to_host ? traffic_to_host : traffic_to_device)(ledger->traffic, extent, &ignored);
}

static void drop(struct ledger *ledger, void *unused)
{
    (void)unused;
    ledger_drop(ledger);
}

static void hear(const struct event *event)
{
    if (event->kind > EVENT_WORK || (event->buffer && event->buffer->kind->pinned))
        return;
    observers_lock();
    struct ledger *known = event->buffer ? ledger_find(event->buffer->id) : NULL;
    if (event->kind == EVENT_FREE || (event->kind == EVENT_TOUCH && known && known->traffic))
        ledger_drop(known);
    if (event->kind == EVENT_TOUCH || (event->kind == EVENT_ATTACH && known))
        ledger_open(event->buffer);
    else if (event->kind == EVENT_PREFETCH)
        prefetch(event, known);
    else if (event->kind == EVENT_WORK && event->locks)
        ledgers_upload(event, drop, NULL);
    observers_unlock();
}

void residence_start(void)
{
    static atomic_bool started;
    guard_load();
    profile_load();
    if (!started && !profile_wanted())
        guard_observe(hear, ATTENTION_BUFFERS);
    started = true;
}
