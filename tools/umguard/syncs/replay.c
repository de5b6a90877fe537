#include <err.h>
#include <stdlib.h>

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

    // The entry at hand, with its stack and its thread.
    const struct journal_entry *entry;
    const char *stack;
    struct thread *thread;
};

static struct lane *lane_after(const struct process *process, const struct lane *lane)
{
    size_t next = (lane->index + 1) % process->lane_count;
    return next == process->latest ? NULL : process->lanes[next];
}

// Starts at the lane with the latest work. If that work is ordered after all the rest, a dependence on every lane then
// names only its stream.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define EACH_LANE(name, process)                                                                       \
    for (struct lane *name = (process)->lane_count ? (process)->lanes[(process)->latest] : NULL; name; \
         name = lane_after(process, name))
// NOLINTEND(bugprone-macro-parentheses)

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
        needs_hand_over(&replay->process, lane, replay->stack);
        needs_require(&replay->process, lane, lane->work, cause, replay->stack);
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

// A touch opens a whole page, which hides later touches of the other buffers on it. So they all become one region.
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
    struct buffer *buffer = obtain(replay, &replay->buffers, replay->entry->buffer, sizeof *buffer);
    *buffer = (struct buffer){.region = command_need_memory(calloc(1, sizeof(struct region))),
                              .pinned = replay->entry->pinned,
                              .unwatched = replay->entry->unwatched,
                              .stack = replay->stack};
    *APPEND(replay->regions, replay->region_count) = buffer->region;
    if (buffer->pinned) {
        share_page(replay, buffer, page_floor(replay->entry->address));
        share_page(replay, buffer, page_floor(replay->entry->address + replay->entry->size - 1));
    }
    if (buffer->unwatched)
        hold(unwatched_like(replay, buffer), replay->stack);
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
    needs_hidden_touch(&replay->process, lane, first, last, cause, replay->stack);
    needs_require(&replay->process, lane, last, cause, replay->stack);
}

static void touch_after_uses(struct replay *replay, struct region *region, enum cause cause)
{
    size_t left = 0;
    for (size_t i = 0; i < region->use_count; i++) {
        struct use use = region->uses[i];
        if (use.first <= use.lane->known)
            touch_after(replay, use.lane, use.first, use.last, cause);
        // Keep the last use: the next touch may come from a thread that has not waited for it.
        use.first = use.last.position <= use.lane->known ? use.last.position : use.first;
        if (use.last.position > use.lane->settled)
            region->uses[left++] = use;
    }
    region->use_count = left;
}

static void touch(struct replay *replay, const struct buffer *buffer)
{
    enum cause cause = buffer->pinned ? CAUSE_PINNED : CAUSE_MANAGED;
    bool global = replay->entry->global;
    if (!global || buffer->pinned)
        touch_after_uses(replay, root_of(buffer->region), cause);
    EACH_LANE(lane, &replay->process) {
        // The program has polled this work to its end, or the touch would have been reported as a race.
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
    const char *stack = replay->stack;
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
    bool kernel = replay->entry->kernel;
    // A copy may reach memory from the host, at once, if that is where it is attached.
    if (!kernel) {
        EACH_LANE(lane, &replay->process)
            if (lane->attach.position > lane->settled)
                touch_after(replay, lane, lane->attach.position, lane->attach, CAUSE_MANAGED);
    }
    struct step step = queue(replay, own);
    own->kernel = kernel ? step : own->kernel;
    own->opaque = replay->entry->opaque ? step : own->opaque;

    for (size_t i = 0; i < replay->thread->operand_count; i++) {
        const struct buffer *buffer = replay->thread->operands[i];
        add_use(root_of(buffer->region), (struct use){own, step.position, step});
        if (buffer->unwatched)
            hide(own, CAUSE_UNWATCHED_BUFFER, buffer->stack);
    }
    replay->thread->operand_count = 0;
    if (replay->entry->unwatched)
        hide(own, CAUSE_UNWATCHED_WORK, step.stack);
    else if (kernel && replay->unwatched_pinned.count)
        hide(own, CAUSE_UNWATCHED_BUFFER, replay->unwatched_pinned.stack);
    if (replay->entry->waits)
        needs_sync(&replay->process, NULL, &own->clock);
}

static void attach(struct replay *replay, struct lane *lane)
{
    struct buffer *buffer = map_get(&replay->buffers, replay->entry->buffer);
    lane->attach = queue(replay, lane);
    if (!buffer)
        return;
    add_use(buffer->region, (struct use){lane, lane->attach.position, lane->attach});
    buffer->owner = replay->entry->single ? lane : NULL;
}

// ---- Syncs ----

// Why it is not known what a sync or a stream waits for.
static enum cause why_unknown(const struct replay *replay)
{
    return replay->process.shared.count ? CAUSE_SHARED : CAUSE_UNKNOWN;
}

static bool take_view(struct replay *replay)
{
    const struct journal_entry *entry = replay->entry;
    return order_view(&replay->process, entry->stream, entry->key, &replay->thread->view);
}

static void begin_sync(struct replay *replay)
{
    uint64_t key = replay->entry->stack | 1;
    struct sync_site *site = map_get(&replay->sites, key);
    if (!site) {
        site = choice_site(&replay->choice, replay->stack);
        map_put(&replay->sites, &replay->pool, key, site);
    }
    site->kind = replay->entry->of_event ? "event" : replay->entry->of_stream ? "stream" : "device";
    site->count++;
    replay->thread->site = site;
    replay->thread->began = replay->entry->time;
    if (!take_view(replay))
        choice_force(&replay->choice, site,
                     (struct dependence){.cause = why_unknown(replay), .access = replay->process.shared.stack});
}

static void end_sync(struct replay *replay)
{
    struct thread *thread = replay->thread;
    thread->site->nanoseconds += (json_int_t)(replay->entry->time - thread->began);
    thread->began = 0;
    if (replay->entry->failed)
        choice_force(&replay->choice, thread->site, (struct dependence){.cause = CAUSE_FAILED});
    else
        needs_sync(&replay->process, thread->site, &thread->view);
}

// If a sync is why the query succeeded, that sync must stay. Any other success may be luck, so it completes nothing.
static void query(struct replay *replay)
{
    if (!take_view(replay))
        require_all(replay, CAUSE_QUERY);
    EACH_LANE(lane, &replay->process) {
        uint64_t position = clock_at(&replay->thread->view, lane);
        lane->queried = larger(lane->queried, position);
        if (position > lane->settled && position <= lane->known) {
            needs_hand_over(&replay->process, lane, replay->stack);
            needs_require(&replay->process, lane, (struct step){position, lane->work.stack}, CAUSE_QUERY,
                          replay->stack);
        }
    }
}

// ---- Entries ----

// The entry's stream. If that is not known, the result is NULL and no sync may go.
static struct lane *lane_of_entry(struct replay *replay, enum cause if_unknown)
{
    struct lane *lane = map_get(&replay->process.streams, replay->entry->stream);
    if (!lane)
        needs_doubt(&replay->process, if_unknown, NULL);
    return lane;
}

// The entry's buffer, likewise.
static struct buffer *buffer_of_entry(struct replay *replay)
{
    struct buffer *buffer = map_get(&replay->buffers, replay->entry->buffer);
    if (!buffer)
        needs_doubt(&replay->process, CAUSE_GAP, NULL);
    return buffer;
}

static void take_event(struct replay *replay)
{
    const struct journal_entry *entry = replay->entry;
    struct process *process = &replay->process;
    struct buffer *buffer;
    struct lane *lane;
    switch ((enum event_kind)entry->event) {
    case EVENT_START:
        replay->sole_thread = entry->thread;
        break;
    case EVENT_ALLOCATION:
        add_buffer(replay);
        break;
    case EVENT_ATTACH:
        if ((lane = lane_of_entry(replay, CAUSE_UNKNOWN)))
            attach(replay, lane);
        break;
    case EVENT_FREE:
        if ((buffer = buffer_of_entry(replay)))
            end_buffer(replay, buffer);
        break;
    case EVENT_TOUCH:
        if ((buffer = buffer_of_entry(replay)))
            touch(replay, buffer);
        break;
    case EVENT_WORK:
        if ((lane = lane_of_entry(replay, CAUSE_GAP)))
            add_work(replay, lane);
        break;
    case EVENT_PREFETCH:
    case EVENT_SYNCED:
        // The library leaves these out of this journal.
        break;
    case EVENT_STREAM:
        order_add_stream(process, entry->stream, entry->key, entry->blocking);
        break;
    case EVENT_STREAM_END:
        order_end_stream(process, entry->stream);
        break;
    case EVENT_RECORD:
        order_record(process, entry->key, entry->stream);
        break;
    case EVENT_WAIT:
        if ((lane = lane_of_entry(replay, CAUSE_UNKNOWN)) && !order_wait(process, lane, entry->key))
            hide(lane, why_unknown(replay), process->shared.stack);
        break;
    case EVENT_EVENT_END:
        order_end_event(process, entry->key);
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
    case EVENT_OPERATION:
        if ((lane = lane_of_entry(replay, CAUSE_UNKNOWN)))
            queue(replay, lane);
        break;
    case EVENT_SIGNAL:
        if ((lane = lane_of_entry(replay, CAUSE_UNKNOWN))) {
            queue(replay, lane);
            hide(lane, CAUSE_SIGNAL, replay->stack);
        }
        break;
    case EVENT_CALLBACK:
        if ((lane = lane_of_entry(replay, CAUSE_UNKNOWN))) {
            queue(replay, lane);
            hide(lane, CAUSE_CALLBACK, replay->stack);
            hold(&process->callbacks, replay->stack);
        }
        break;
    case EVENT_CALLBACK_END:
        process->callbacks.count -= process->callbacks.count > 0;
        break;
    case EVENT_RELEASE:
        require_all(replay, CAUSE_FREE);
        break;
    case EVENT_SHARE:
        require_all(replay, CAUSE_SHARED);
        hold(&process->shared, replay->stack);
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
    case EVENT_CLOCK:
        if (replay->thread->site)
            replay->thread->site->before_clock = true;
        break;
    }
}

static void take_entry(struct replay *replay)
{
    static const enum cause doubts[DOUBTS] = {[DOUBT_RACE] = CAUSE_RACE,
                                              [DOUBT_LOST_COVERAGE] = CAUSE_LOST_COVERAGE,
                                              [DOUBT_EAGER] = CAUSE_EAGER,
                                              [DOUBT_ENGINE] = CAUSE_ENGINE};
    const struct journal_entry *entry = replay->entry;
    struct buffer *buffer;
    switch ((enum entry_kind)entry->kind) {
    case ENTRY_EVENT:
        take_event(replay);
        break;
    case ENTRY_OPERAND:
        if ((buffer = buffer_of_entry(replay)))
            *APPEND(replay->thread->operands, replay->thread->operand_count) = buffer;
        break;
    case ENTRY_DOUBT:
        needs_doubt(&replay->process, entry->key < DOUBTS ? doubts[entry->key] : CAUSE_GAP, NULL);
        break;
    case ENTRY_GAP:
    // The rest belong in a profile, so this journal is damaged.
    case ENTRY_UPLOAD:
    case ENTRY_CLOSED:
    case ENTRY_OPEN:
        needs_doubt(&replay->process, CAUSE_GAP, NULL);
        break;
    case ENTRY_NONE:
    case ENTRY_TEXT:
        break;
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

// Finds the entry's thread, and counts it if it was started in a way that no hook sees.
static void notice_thread(struct replay *replay, const struct journal_entry *entry)
{
    // A callback's touch opens the pages and so hides the program's next one. It counts as the program's own.
    if (entry->in_callback && !replay->process.other_threads) {
        replay->process.thread = replay->sole_thread;
        return;
    }
    bool uses_gpu = entry->kind == ENTRY_EVENT &&
                    (entry->event == EVENT_TOUCH || entry->event == EVENT_WORK || entry->event == EVENT_SYNC_BEGIN);
    if (uses_gpu && !replay->process.other_threads && entry->thread != replay->sole_thread)
        needs_thread_start(&replay->process);
    replay->process.thread = entry->thread;
    replay->thread = obtain(replay, &replay->threads, (uint32_t)entry->thread + UINT64_C(1), sizeof(struct thread));
}

static void take(void *context, const struct journal_event *event)
{
    struct replay *replay = context;
    replay->process.choice = &replay->choice;
    replay->process.pool = &replay->pool;
    if (!event) {
        end_process(replay);
        return;
    }
    if (event->entry->kind == ENTRY_TEXT)
        return;
    replay->entry = event->entry;
    replay->stack = event->stack;
    notice_thread(replay, event->entry);
    take_entry(replay);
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
