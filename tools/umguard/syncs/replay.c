#include <err.h>
#include <stdlib.h>

#include "shim/observers/sync_entry.h"
#include "tools/umguard/common/command.h"
#include "tools/umguard/syncs/process.h"

// The operations in one lane that were given some memory, since a touch last found them all complete.
struct use {
    struct lane *lane;
    uint64_t first;
    struct step last;
};

// Memory whose touches cannot be told apart: a managed buffer, or pinned buffers that share pages.
struct region {
    struct region *merged_into;
    struct use *uses;
    size_t use_count;
};

struct buffer {
    struct region *region;
    bool pinned, unwatched;
    const char *stack;
    struct lane *owner; // the last stream that had it to itself, which may be gone and not yet drained
};

struct thread {
    struct sync_site *site; // of its latest sync
    uint64_t began;
    struct clock view;
    struct buffer **operands; // of the work that comes next
    size_t operand_count;
};

struct replay {
    struct choice choice;
    struct pool pool;
    struct process process;
    struct map buffers, threads;
    struct map pages; // the regions of pinned buffers, by their first and last
    struct map sites; // by the id of a stack
    struct region **regions;
    size_t region_count;
    struct standing_cause unwatched_pinned;
    int32_t sole_thread;

    const struct journal_event *event;
    struct thread *thread;
};

static struct lane *lane_after(const struct process *process, const struct lane *lane)
{
    size_t next = (lane->index + 1) % process->lane_count;
    return next == process->latest ? NULL : process->lanes[next];
}

// The one with the latest work comes first: if that follows all the rest, a dependence on them all names its stream
// alone. NOLINTBEGIN(bugprone-macro-parentheses)
#define EACH_LANE(name, process)                                                                       \
    for (struct lane *name = (process)->lane_count ? (process)->lanes[(process)->latest] : NULL; name; \
         name = lane_after(process, name))
// NOLINTEND(bugprone-macro-parentheses)

static bool flagged(const struct replay *replay, enum sync_entry_flag flag)
{
    return replay->event->entry->size & flag;
}

static void *obtain(struct replay *replay, struct map *map, uint64_t key, size_t size)
{
    return command_need_memory(map_obtain(map, &replay->pool, key, size));
}

static void hold(struct standing_cause *standing, const char *stack)
{
    standing->count++;
    standing->stack = stack;
}

static void require_all(struct replay *replay, enum cause cause)
{
    EACH_LANE(lane, &replay->process) {
        needs_hand_over(&replay->process, lane, replay->event->stack);
        needs_require(&replay->process, lane, lane->work, cause, replay->event->stack);
    }
}

// ---- Memory ----

static struct region *root_of(struct region *region)
{
    while (region->merged_into)
        region = region->merged_into;
    return region;
}

static void add_use(struct region *region, struct use added)
{
    for (struct use *use = region->uses; use != region->uses + region->use_count; use++) {
        if (use->lane == added.lane) {
            use->first = smaller(use->first, added.first);
            use->last = added.last.position > use->last.position ? added.last : use->last;
            return;
        }
    }
    *APPEND(region->uses, region->use_count) = added;
}

// A touch opens a whole page, and then those of the other buffers on it go unseen.
static void share_page(struct replay *replay, const struct buffer *buffer, uint64_t page)
{
    struct region *own = root_of(buffer->region);
    struct region *other = map_get(&replay->pages, page);
    if (!other) {
        map_put(&replay->pages, &replay->pool, page, own);
    } else if ((other = root_of(other)) != own) {
        for (size_t i = 0; i < own->use_count; i++)
            add_use(other, own->uses[i]);
        own->merged_into = other;
    }
}

static struct standing_cause *unwatched_like(struct replay *replay, const struct buffer *buffer)
{
    return buffer->pinned ? &replay->unwatched_pinned : &replay->process.unwatched_managed;
}

static void add_buffer(struct replay *replay)
{
    const struct journal_event *event = replay->event;
    struct buffer *buffer = obtain(replay, &replay->buffers, event->entry->subject, sizeof *buffer);
    *buffer = (struct buffer){.region = command_need_memory(calloc(1, sizeof(struct region))),
                              .pinned = flagged(replay, FLAG_PINNED),
                              .unwatched = flagged(replay, FLAG_UNWATCHED),
                              .stack = event->stack};
    *APPEND(replay->regions, replay->region_count) = buffer->region;
    if (buffer->pinned)
        share_page(replay, buffer, event->entry->address);
    if (buffer->unwatched)
        hold(unwatched_like(replay, buffer), event->stack);
    if (buffer->unwatched && !buffer->pinned)
        require_all(replay, CAUSE_UNWATCHED_BUFFER);
}

static void end_buffer(struct replay *replay, const struct buffer *buffer)
{
    require_all(replay, CAUSE_FREE);
    unwatched_like(replay, buffer)->count -= buffer->unwatched;
}

static void touch_after(struct replay *replay, struct lane *lane, uint64_t first, struct step last, enum cause cause)
{
    needs_hidden_touch(&replay->process, lane, first, last, cause, replay->event->stack);
    needs_require(&replay->process, lane, last, cause, replay->event->stack);
}

static void touch_after_uses(struct replay *replay, struct region *region, enum cause cause)
{
    size_t left = 0;
    for (size_t i = 0; i < region->use_count; i++) {
        struct use use = region->uses[i];
        if (use.first <= use.lane->known)
            touch_after(replay, use.lane, use.first, use.last, cause);
        // Among threads, the one that touches it next may have waited for less.
        use.first = use.last.position <= use.lane->known ? use.last.position : use.first;
        if (use.last.position > use.lane->settled)
            region->uses[left++] = use;
    }
    region->use_count = left;
}

static void touch(struct replay *replay, const struct buffer *buffer)
{
    enum cause cause = buffer->pinned ? CAUSE_PINNED : CAUSE_MANAGED;
    bool global = flagged(replay, FLAG_GLOBAL);
    if (!global || buffer->pinned)
        touch_after_uses(replay, root_of(buffer->region), cause);
    EACH_LANE(lane, &replay->process) {
        // Had the program not acted on the query's answer, the touch would be a race.
        bool polled = lane->known < lane->work.position && lane->work.position <= lane->queried;
        if (global && polled && !buffer->pinned)
            continue;
        if (global || lane == buffer->owner)
            touch_after(replay, lane, lane->work.position, lane->work, cause);
        else if (buffer->pinned)
            touch_after(replay, lane, lane->kernel.position, lane->kernel, CAUSE_PINNED_KERNEL);
        else
            touch_after(replay, lane, lane->opaque.position, lane->opaque, cause);
    }
}

// ---- Work ----

// What a kernel reaches is not known, so work may use the results of all that the host has waited for.
static struct step queue(struct replay *replay, struct lane *own)
{
    const char *stack = replay->event->stack;
    order_add_work(&replay->process, own, stack);
    EACH_LANE(lane, &replay->process) {
        if (lane == own)
            continue;
        // A destroyed stream's lane is vacant only when its last records are settled too.
        struct step last = {lane->ended ? lane->tail : lane->work.position, lane->work.stack};
        needs_hand_over(&replay->process, lane, stack);
        if (clock_at(&own->clock, lane) < smaller(last.position, lane->known))
            needs_require(&replay->process, lane, last, CAUSE_ORDER, stack);
    }
    replay->process.latest = own->index;
    return own->work;
}

static void hide(struct lane *lane, enum cause cause, const char *about)
{
    *APPEND(lane->hidden, lane->hidden_count) = (struct hidden_step){lane->tail, cause, about};
}

static void add_work(struct replay *replay, struct lane *own)
{
    bool kernel = flagged(replay, FLAG_KERNEL);
    // A copy may reach memory from the host, at once, if that is where it is attached.
    if (!kernel) {
        EACH_LANE(lane, &replay->process)
            if (lane->attach.position > lane->settled)
                touch_after(replay, lane, lane->attach.position, lane->attach, CAUSE_MANAGED);
    }
    struct step step = queue(replay, own);
    own->kernel = kernel ? step : own->kernel;
    own->opaque = flagged(replay, FLAG_OPAQUE) ? step : own->opaque;

    for (size_t i = 0; i < replay->thread->operand_count; i++) {
        const struct buffer *buffer = replay->thread->operands[i];
        add_use(root_of(buffer->region), (struct use){own, step.position, step});
        if (buffer->unwatched)
            hide(own, CAUSE_UNWATCHED_BUFFER, buffer->stack);
    }
    replay->thread->operand_count = 0;
    if (flagged(replay, FLAG_UNWATCHED))
        hide(own, CAUSE_UNWATCHED_WORK, step.stack);
    else if (kernel && replay->unwatched_pinned.count)
        hide(own, CAUSE_UNWATCHED_BUFFER, replay->unwatched_pinned.stack);
    if (flagged(replay, FLAG_WAITS))
        needs_sync(&replay->process, NULL, &own->clock);
}

static void attach(struct replay *replay, struct lane *lane)
{
    struct buffer *buffer = map_get(&replay->buffers, replay->event->entry->address);
    lane->attach = queue(replay, lane);
    if (!buffer)
        return;
    add_use(buffer->region, (struct use){lane, lane->attach.position, lane->attach});
    buffer->owner = flagged(replay, FLAG_SINGLE) ? lane : NULL;
}

// ---- Syncs ----

// Why it is not known what a sync or a stream waits for.
static enum cause why_unknown(const struct replay *replay)
{
    return replay->process.shared.count ? CAUSE_SHARED : CAUSE_UNKNOWN;
}

static bool take_view(struct replay *replay)
{
    const struct journal_entry *entry = replay->event->entry;
    return order_view(&replay->process, entry->subject, entry->address, &replay->thread->view);
}

static void begin_sync(struct replay *replay)
{
    const struct journal_event *event = replay->event;
    uint64_t key = event->entry->stack | 1;
    struct sync_site *site = map_get(&replay->sites, key);
    if (!site) {
        site = choice_site(&replay->choice, event->stack);
        map_put(&replay->sites, &replay->pool, key, site);
    }
    site->kind = flagged(replay, FLAG_OF_EVENT) ? "event" : flagged(replay, FLAG_OF_STREAM) ? "stream" : "device";
    site->count++;
    replay->thread->site = site;
    replay->thread->began = event->entry->time;
    if (!take_view(replay))
        choice_force(&replay->choice, site,
                     (struct dependence){.cause = why_unknown(replay), .access = replay->process.shared.stack});
}

static void end_sync(struct replay *replay)
{
    struct thread *thread = replay->thread;
    thread->site->nanoseconds += (json_int_t)(replay->event->entry->time - thread->began);
    thread->began = 0;
    if (flagged(replay, FLAG_FAILED))
        choice_force(&replay->choice, thread->site, (struct dependence){.cause = CAUSE_FAILED});
    else
        needs_sync(&replay->process, thread->site, &thread->view);
}

// An answer that a sync has made certain must stay so. Any other may be luck, and is not counted on.
static void query(struct replay *replay)
{
    if (!take_view(replay))
        require_all(replay, CAUSE_QUERY);
    EACH_LANE(lane, &replay->process) {
        uint64_t position = clock_at(&replay->thread->view, lane);
        lane->queried = larger(lane->queried, position);
        if (position > lane->settled && position <= lane->known) {
            needs_hand_over(&replay->process, lane, replay->event->stack);
            needs_require(&replay->process, lane, (struct step){position, lane->work.stack}, CAUSE_QUERY,
                          replay->event->stack);
        }
    }
}

// ---- Entries ----

static void act_in_stream(struct replay *replay, enum event_kind kind, struct lane *lane)
{
    const struct journal_event *event = replay->event;
    if (kind == EVENT_WAIT) {
        if (!order_wait(&replay->process, lane, event->entry->address))
            hide(lane, why_unknown(replay), replay->process.shared.stack);
    } else if (kind == EVENT_ATTACH) {
        attach(replay, lane);
    } else {
        queue(replay, lane);
    }
    if (kind == EVENT_SIGNAL || kind == EVENT_CALLBACK)
        hide(lane, kind == EVENT_SIGNAL ? CAUSE_SIGNAL : CAUSE_CALLBACK, event->stack);
    if (kind == EVENT_CALLBACK)
        hold(&replay->process.callbacks, event->stack);
}

static void act(struct replay *replay, enum event_kind kind)
{
    const struct journal_entry *entry = replay->event->entry;
    struct process *process = &replay->process;
    struct lane *lane = map_get(&process->streams, entry->subject);
    switch (kind) {
    case EVENT_STREAM:
        order_add_stream(process, entry->subject, entry->address, flagged(replay, FLAG_BLOCKING));
        break;
    case EVENT_STREAM_END:
        order_end_stream(process, entry->subject);
        break;
    case EVENT_RECORD:
        order_record(process, entry->address, entry->subject);
        break;
    case EVENT_EVENT_END:
        order_end_event(process, entry->address);
        break;
    case EVENT_SYNC_BEGIN:
        begin_sync(replay);
        break;
    case EVENT_SYNC_END:
        if (replay->thread->began)
            end_sync(replay);
        break;
    case EVENT_QUERY:
    case EVENT_ELAPSED:
        query(replay);
        break;
    case EVENT_WAIT:
    case EVENT_OPERATION:
    case EVENT_SIGNAL:
    case EVENT_ATTACH:
    case EVENT_CALLBACK:
        if (lane)
            act_in_stream(replay, kind, lane);
        else
            needs_doubt(process, CAUSE_UNKNOWN, NULL);
        break;
    case EVENT_CALLBACK_END:
        process->callbacks.count -= process->callbacks.count > 0;
        break;
    case EVENT_RELEASE:
        require_all(replay, CAUSE_FREE);
        break;
    case EVENT_SHARE:
        require_all(replay, CAUSE_SHARED);
        hold(&process->shared, replay->event->stack);
        break;
    case EVENT_UNKNOWN:
        needs_doubt(process, CAUSE_UNKNOWN, NULL);
        break;
    case EVENT_THREAD_START:
        needs_thread_start(process);
        break;
    case EVENT_THREAD_JOIN:
        needs_thread_join(process);
        replay->sole_thread = entry->thread;
        break;
    default:
        break;
    case EVENT_CLOCK:
        if (replay->thread->site)
            replay->thread->site->before_clock = true;
        break;
    }
}

static void note(struct replay *replay, uint32_t kind)
{
    static const enum cause doubts[DOUBTS] = {[DOUBT_RACE] = CAUSE_RACE,
                                              [DOUBT_LOST_COVERAGE] = CAUSE_LOST_COVERAGE,
                                              [DOUBT_EAGER] = CAUSE_EAGER,
                                              [DOUBT_ENGINE] = CAUSE_ENGINE};
    const struct journal_entry *entry = replay->event->entry;
    struct buffer *buffer = map_get(&replay->buffers, entry->subject);
    struct lane *lane = kind == NOTE_WORK ? map_get(&replay->process.streams, entry->subject) : NULL;
    if (kind == NOTE_BUFFER) {
        add_buffer(replay);
    } else if (kind == NOTE_BUFFER_SPAN && buffer) {
        if (buffer->pinned)
            share_page(replay, buffer, entry->address);
    } else if (kind == NOTE_BUFFER_END && buffer) {
        end_buffer(replay, buffer);
    } else if (kind == NOTE_TOUCH && buffer) {
        touch(replay, buffer);
    } else if (kind == NOTE_OPERAND && buffer) {
        *APPEND(replay->thread->operands, replay->thread->operand_count) = buffer;
    } else if (lane) {
        add_work(replay, lane);
    } else {
        needs_doubt(&replay->process,
                    kind == NOTE_DOUBT && entry->subject < DOUBTS ? doubts[entry->subject] : CAUSE_GAP, NULL);
    }
}

static void end_process(struct replay *replay)
{
    struct process *process = &replay->process;
    while (process->other_threads)
        needs_thread_join(process);
    EACH_LANE(lane, process)
        needs_require(process, lane, lane->kernel, CAUSE_EXIT, NULL);
    EACH_VALUE(struct thread, thread, &replay->threads) {
        if (thread->began)
            choice_force(&replay->choice, thread->site, (struct dependence){.cause = CAUSE_FAILED});
        free(thread->view.at);
        free(thread->operands);
    }
    EACH_VALUE(struct sync_site, site, &replay->sites)
        if (process->doubted)
            choice_force(&replay->choice, site, process->doubt);

    order_free(process);
    for (size_t i = 0; i < replay->region_count; i++) {
        free(replay->regions[i]->uses);
        free(replay->regions[i]);
    }
    free(replay->regions);
    struct map *maps[] = {&replay->buffers, &replay->threads, &replay->pages, &replay->sites};
    for (size_t i = 0; i < COUNT(maps); i++)
        map_clear(maps[i], &replay->pool);
    *replay = (struct replay){.choice = replay->choice, .pool = replay->pool};
}

// Some threads are started in ways that no hook sees. A callback's touch hides the program's next one, so it stands for
// that, on the program's thread.
static void notice_thread(struct replay *replay, const struct journal_entry *entry)
{
    if (entry->kind == NOTE_TOUCH && flagged(replay, FLAG_IN_CALLBACK) && !replay->process.other_threads) {
        replay->process.thread = replay->sole_thread;
        return;
    }
    bool uses_gpu = entry->kind == NOTE_TOUCH || entry->kind == NOTE_WORK || entry->kind == NOTE_ACT + EVENT_SYNC_BEGIN;
    if (entry->kind == ENTRY_PROCESS)
        replay->sole_thread = entry->thread;
    else if (uses_gpu && !replay->process.other_threads && entry->thread != replay->sole_thread)
        needs_thread_start(&replay->process);
    replay->process.thread = entry->thread;
    replay->thread = obtain(replay, &replay->threads, (uint32_t)entry->thread + UINT64_C(1), sizeof(struct thread));
}

static void take(void *context, const struct journal_event *event)
{
    struct replay *replay = context;
    uint32_t kind = event->entry->kind;
    replay->event = event;
    replay->process.choice = &replay->choice;
    replay->process.pool = &replay->pool;
    if (kind == ENTRY_END) {
        end_process(replay);
        return;
    }
    notice_thread(replay, event->entry);
    if (kind >= NOTE_ACT)
        act(replay, kind - NOTE_ACT);
    else if (kind != ENTRY_PROCESS)
        note(replay, kind);
}

json_t *syncs_replay(const char *folder)
{
    struct replay replay = {.choice = choice_start()};
    bool whole = journals_read(folder, take, &replay);
    if (replay.pool.exhausted)
        errx(STATUS_UNGUARDED, "out of memory");
    for (size_t i = 0; !whole && i < replay.choice.site_count; i++)
        choice_force(&replay.choice, replay.choice.sites[i], (struct dependence){.cause = CAUSE_GAP});
    return choice_finish(&replay.choice);
}
