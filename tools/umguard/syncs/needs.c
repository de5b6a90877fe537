// umguard cannot see how threads signal each other, and the order of their entries in the journal may be luck. So while
// a process has several threads, each may count only on its own syncs, and a sync stays if another thread may depend
// on it.
//
// A thread may also rely on work that another thread queues. It must have heard of that work before one of its syncs,
// but umguard cannot see before which. The thread's latest sync of the whole stream is the only one that is sure to do.
#include <stdlib.h>
#include <string.h>

#include "shim/base/system.h"
#include "tools/umguard/syncs/process.h"

void needs_doubt(struct process *process, enum cause cause, const char *stack)
{
    if (!process->doubted)
        process->doubt = (struct dependence){.cause = cause, .access = stack};
    process->doubted = true;
}

static bool credited(const struct process *process, const struct cover *cover)
{
    return !cover->thread || cover->thread == process->thread;
}

uint64_t needs_known_to_thread(const struct process *process, const struct lane *lane)
{
    uint64_t known = lane->settled;
    for (const struct cover *cover = lane->covers; cover != lane->covers + lane->cover_count; cover++)
        if (credited(process, cover))
            known = larger(known, cover->position);
    return known;
}

static void settle(struct lane *lane, uint64_t position)
{
    lane->settled = larger(lane->settled, position);
    size_t left = 0;
    for (size_t i = 0; i < lane->cover_count; i++)
        if (lane->covers[i].position > lane->settled)
            lane->covers[left++] = lane->covers[i];
    lane->cover_count = left;
}

static const struct hidden_step *first_hidden_after(const struct lane *lane, uint64_t position)
{
    size_t low = 0;
    for (size_t high = lane->hidden_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (lane->hidden[middle].last <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low < lane->hidden_count ? &lane->hidden[low] : NULL;
}

void needs_hide(struct process *process, struct lane *lane, enum cause cause, const char *about)
{
    enum { MOST_HIDDEN = 4096, HALF = MOST_HIDDEN / 2 };
    if (lane->hidden_count == MOST_HIDDEN) {
        lane->hidden[HALF].first = lane->hidden[0].first;
        memcpy(lane->hidden, lane->hidden + HALF, HALF * sizeof *lane->hidden);
        lane->hidden_count = HALF;
    }
    *APPEND(lane->hidden, lane->hidden_count) = (struct hidden_step){lane->tail, lane->tail, cause, about};
    lane->hider = with_thread(process, lane->hider);
}

static void force_while(struct process *process, struct sync_site *site, const struct standing_cause *standing,
                        enum cause cause)
{
    if (standing->count)
        choice_force(process->choice, site, (struct dependence){.cause = cause, .access = standing->stack});
}

// This sync may be the first by which its thread waits for the operations after `from`, up to `to`. Keeps it if the
// program may use their results in a way that umguard cannot see.
static void keep_if_unseen(struct process *process, struct sync_site *site, const struct lane *lane, uint64_t from,
                           uint64_t to)
{
    const struct hidden_step *hidden = first_hidden_after(lane, from);
    if (hidden && hidden->first <= to && from < to)
        choice_force(process->choice, site, (struct dependence){.cause = hidden->cause, .access = hidden->about});
    force_while(process, site, &process->callbacks, CAUSE_CALLBACK);
    force_while(process, site, &process->shared, CAUSE_SHARED);
    force_while(process, site, &process->unwatched_managed, CAUSE_UNWATCHED_BUFFER);
}

static struct cover *cover_for(struct lane *lane, struct sync_site *site, int32_t thread)
{
    for (struct cover *cover = lane->covers; cover != lane->covers + lane->cover_count; cover++)
        if (cover->site == site && cover->thread == thread)
            return cover;
    struct cover *cover = APPEND(lane->covers, lane->cover_count);
    *cover = (struct cover){.site = site, .thread = thread, .since = UINT64_MAX};
    return cover;
}

// `whole` is whether the sync waits for all that the lane has been given, in any run. True if it completes anything
// new.
static bool cover_lane(struct process *process, struct sync_site *site, struct lane *lane, uint64_t position,
                       bool whole)
{
    lane->known = larger(lane->known, position);
    if (!site && !process->other_threads) {
        settle(lane, position);
        return true;
    }
    uint64_t from = needs_known_to_thread(process, lane);
    bool lucky = process->other_threads && position > lane->inherited && lane->submitter != process->thread;
    if (site && (position > from || lucky))
        keep_if_unseen(process, site, lane, from, position);
    if (site && lucky && lane->hider && lane->hider != process->thread)
        choice_force(process->choice, site,
                     (struct dependence){.cause = CAUSE_OTHERS_WORK, .access = lane->work.stack});
    int32_t thread = process->other_threads ? process->thread : 0;
    for (size_t i = 0; whole && i < lane->cover_count; i++)
        lane->covers[i].outdone |= lane->covers[i].thread == thread;
    struct cover *cover = cover_for(lane, site, thread);
    cover->position = larger(cover->position, position);
    cover->since = position > from ? smaller(cover->since, from) : cover->since;
    cover->ended |= lane->ended;
    cover->lucky |= lucky;
    cover->outdone = false;
    return position > from;
}

bool needs_sync(struct process *process, struct sync_site *site, uint64_t stream, const struct clock *view)
{
    const struct context *context = stream ? map_get(&process->contexts, stream) : NULL;
    bool news = false;
    for (size_t i = 0; i < view->count; i++) {
        struct lane *lane = process->lanes[i];
        lane->aside &= lane->id != stream;
        if (view->at[i] > lane->settled)
            news |= cover_lane(process, site, lane, view->at[i], lane->id == stream || lane->context == context);
    }
    return news;
}

// This thread is about to rely on the lane's work, some of which another thread has queued.
static void keep_latest_lucky(struct process *process, const struct lane *lane)
{
    for (const struct cover *cover = lane->covers; cover != lane->covers + lane->cover_count; cover++)
        if (cover->site && cover->lucky && !cover->outdone && credited(process, cover))
            choice_force(process->choice, cover->site,
                         (struct dependence){.cause = CAUSE_OTHERS_WORK, .access = lane->work.stack});
}

void needs_require(struct process *process, struct lane *lane, struct step step, enum cause cause, const char *access)
{
    uint64_t position =
        step.position > lane->settled ? smaller(step.position, needs_known_to_thread(process, lane)) : 0;
    if (position <= lane->settled)
        return;
    struct dependence dependence = {cause, access, step.stack, lane->id, lane == lane->context->legacy};
    // This thread has not waited for the work itself, so it must have heard from another.
    if (process->other_threads && cause == CAUSE_PINNED && position < step.position)
        dependence.cause = CAUSE_THREAD;
    struct sync_site **sites = NULL;
    size_t count = 0;
    bool met = false;
    for (const struct cover *cover = lane->covers; cover != lane->covers + lane->cover_count; cover++) {
        if (!credited(process, cover) || cover->position < position)
            continue;
        if (cover->lucky && cover->outdone) {
            if (process->other_threads && cause == CAUSE_ORDER)
                dependence = (struct dependence){.cause = CAUSE_OTHERS_WORK, .access = lane->work.stack};
            continue;
        }
        *APPEND(sites, count) = cover->site;
        met |= !cover->site;
        dependence.stream = cover->ended || cover->lucky || process->other_threads ? 0 : dependence.stream;
    }
    if (!met)
        choice_require(process->choice, sites, count, &dependence);
    free(sites);
    keep_latest_lucky(process, lane);
    if (process->other_threads)
        return;
    settle(lane, position);
    for (size_t i = 0; position >= lane->work.position && i < lane->before_work.count; i++) {
        keep_latest_lucky(process, process->lanes[i]);
        settle(process->lanes[i], lane->before_work.at[i]);
    }
}

void needs_hand_over(struct process *process, const struct lane *lane, const char *access)
{
    for (size_t i = 0; process->other_threads && i < lane->cover_count; i++) {
        const struct cover *cover = &lane->covers[i];
        if (cover->site && !credited(process, cover) && (cover->since != UINT64_MAX || cover->lucky))
            choice_force(process->choice, cover->site, (struct dependence){.cause = CAUSE_THREAD, .access = access});
    }
    keep_latest_lucky(process, lane);
}

void needs_require_all(struct process *process, enum cause cause, const char *access)
{
    EACH_LANE(lane, process) {
        if (lane->aside && cause == CAUSE_FREE)
            continue;
        needs_require(process, lane, lane->work, cause, access);
        needs_hand_over(process, lane, access);
    }
}

void needs_hidden_touch(struct process *process, const struct lane *lane, uint64_t first, struct step last,
                        int32_t informed, const char *access)
{
    first = smaller(first, lane->known);
    for (size_t i = 0; process->other_threads && last.position > lane->settled && i < lane->cover_count; i++) {
        const struct cover *cover = &lane->covers[i];
        if (cover->site && (cover->since < last.position || cover->lucky) && cover->position >= first &&
            (!informed || cover->thread != informed))
            choice_force(process->choice, cover->site, (struct dependence){.cause = CAUSE_THREAD, .access = access});
    }
}

void needs_thread_start(struct process *process)
{
    for (size_t i = 0; !process->other_threads && i < process->lane_count; i++) {
        process->lanes[i]->inherited = process->lanes[i]->tail;
        process->lanes[i]->submitter = process->lanes[i]->hider = 0;
    }
    process->other_threads++;
}

// After the last join, the remaining thread may count on every sync that the others made.
void needs_thread_join(struct process *process)
{
    if (!process->other_threads || --process->other_threads)
        return;
    for (size_t i = 0; i < process->lane_count; i++) {
        struct lane *lane = process->lanes[i];
        struct cover *separate = lane->covers;
        size_t count = lane->cover_count;
        lane->covers = NULL;
        lane->cover_count = 0;
        for (const struct cover *own = separate; own != separate + count; own++) {
            struct cover *common = cover_for(lane, own->site, 0);
            common->outdone = own->outdone && (common->outdone || !common->position);
            common->position = larger(common->position, own->position);
            common->since = smaller(common->since, own->since);
            common->ended |= own->ended;
            common->lucky |= own->lucky;
        }
        free(separate);
    }
}
