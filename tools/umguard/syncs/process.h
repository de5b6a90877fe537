// What is known of one process while its journal is replayed. A stream's operations have the positions 1, 2, 3...
#pragma once

#include "shim/base/map.h"
#include "tools/umguard/syncs/syncs.h"

// A position in each lane. A zeroed one is all zeros.
struct clock {
    uint64_t *at;
    size_t count;
};

struct step {
    uint64_t position;
    const char *stack;
};

// An operation whose result the host may use without umguard seeing it. Old ones are joined into one.
struct hidden_step {
    uint64_t first, last; // positions
    enum cause cause;
    const char *about; // the stack to name
};

// How far the syncs at one site have completed a lane.
struct cover {
    struct sync_site *site; // NULL for a blocking copy, which always stays
    int32_t thread;         // that synced; 0 if every thread may count on it
    uint64_t position;
    uint64_t since; // the thread's known position before this site first advanced it; UINT64_MAX if it never has
    bool ended;     // the stream was gone by then
    bool lucky;     // it has covered another thread's work, which in another run may be queued after it
    bool outdone;   // its thread has since synced the whole stream elsewhere
};

struct context {
    struct lane *legacy;
    struct clock all, blocking;
};

// A stream. When it is destroyed and settled, a new stream reuses the lane, and continues from its last position.
struct lane {
    size_t index;
    uint64_t id;
    struct context *context;
    bool blocking, ended;
    // All its work comes from a call such as cudnnCreate, and nothing has waited for it. That work is for the library
    // alone, which cannot count on the program's syncs. It still makes the GPU active.
    bool aside;
    struct clock clock; // what its latest operation comes after
    uint64_t tail;
    struct step work, kernel, opaque, attach; // the latest of each
    struct clock before_work;
    struct hidden_step *hidden;
    size_t hidden_count;

    uint64_t known;   // to be complete, through syncs, as the program stands
    uint64_t queried; // and through queries, which may have been lucky
    uint64_t polled;  // and through the queries of PyTorch's allocators: see torch.h
    uint64_t settled; // complete whichever sites stay
    struct cover *covers;
    size_t cover_count;

    // While there are several threads.
    uint64_t inherited; // its tail when that began
    int32_t submitter;  // of all that came later: 0 for none, -1 for several
    int32_t hider;      // likewise, of the hidden steps
};

// A reason to keep syncs that holds while `count` is above 0, such as a pending callback.
struct standing_cause {
    size_t count;
    const char *stack;
};

struct process {
    struct choice *choice;
    struct pool *pool;
    struct map contexts, streams, events;
    struct lane **lanes;
    size_t lane_count;
    size_t latest; // the index of the lane that last had work

    unsigned other_threads;
    int32_t thread; // of the entry at hand

    struct standing_cause callbacks, shared, unwatched_managed;
    bool doubted; // no site may go
    struct dependence doubt;
};

static inline void standing_add(struct standing_cause *standing, const char *stack)
{
    standing->count++;
    standing->stack = stack;
}

static inline struct lane *lane_after(const struct process *process, const struct lane *lane)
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

// Adds the entry's thread to a set that is 0 for none, and -1 for several.
static inline int32_t with_thread(const struct process *process, int32_t threads)
{
    return !threads || threads == process->thread ? process->thread : -1;
}

// ---- order.c ----

static inline uint64_t clock_at(const struct clock *clock, const struct lane *lane)
{
    return lane->index < clock->count ? clock->at[lane->index] : 0;
}

void order_add_stream(struct process *process, uint64_t id, uint64_t context, bool blocking);
void order_end_stream(struct process *process, uint64_t id);

void order_add_work(struct process *process, struct lane *lane, const char *stack);

void order_record(struct process *process, uint64_t event, uint64_t stream);
void order_end_event(struct process *process, uint64_t event);

// False if it is not known what the event stands for.
bool order_wait(struct process *process, struct lane *lane, uint64_t event);

// What a sync of the event, or with none of the stream or context, completes. False if that is not known.
bool order_view(struct process *process, uint64_t stream, uint64_t event, struct clock *view);

void order_free(struct process *process);

// ---- needs.c ----

void needs_doubt(struct process *process, enum cause cause, const char *stack);

// How far this thread has waited for the lane, or may count on others having done so.
uint64_t needs_known_to_thread(const struct process *process, const struct lane *lane);

// The lane's latest operation is a hidden step.
void needs_hide(struct process *process, struct lane *lane, enum cause cause, const char *about);

// This thread has waited for `view`: at a site, or with NULL in a blocking copy. `stream` is the id of the stream or
// context that it named, or 0. True if that completed anything new.
bool needs_sync(struct process *process, struct sync_site *site, uint64_t stream, const struct clock *view);

// What this thread does now depends on the lane up to the step, or up to where the program has waited if that is less.
void needs_require(struct process *process, struct lane *lane, struct step step, enum cause cause, const char *access);

// What this thread does now depends on all the work that any thread has waited for.
void needs_require_all(struct process *process, enum cause cause, const char *access);

// Keeps the other threads' syncs of the lane, since one of those threads may have told this one that the work is
// complete. Also keeps this thread's latest sync of any work that they queued there.
void needs_hand_over(struct process *process, const struct lane *lane, const char *access);

// A touch opens its pages, so other threads' touches go unseen. Keeps each sync that completed work from `first` to
// `last`, since those touches may depend on it. It passes over the syncs of the thread `informed`, whose own
// earlier touch has kept the one that matters; 0 passes over none.
void needs_hidden_touch(struct process *process, const struct lane *lane, uint64_t first, struct step last,
                        int32_t informed, const char *access);

void needs_thread_start(struct process *process);
void needs_thread_join(struct process *process);

// Runs the body for each of a map's values.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define EACH_VALUE(type, name, map)                       \
    for (size_t slot = 0; slot < (map)->capacity; slot++) \
        for (type *name = (map)->slots[slot].key ? (map)->slots[slot].value : NULL; name; name = NULL)
// NOLINTEND(bugprone-macro-parentheses)
