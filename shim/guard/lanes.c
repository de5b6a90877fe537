#include "shim/guard/lanes.h"

#include <string.h>

#include "shim/model/steps.h"

enum { MOST_LAUNCHES = 255, MOST_USES = 2048, SLOTS = 256, MOST_KNOWN = 192 };

// A lane's state is 0 when it is closed. Otherwise it has OPEN, and counts its launches. Only its thread opens it or
// counts, so one atomic exchange tells the thread that closes it exactly what it holds.
enum { OPEN = 1, FLYING = 2, ONE_LAUNCH = 4 };

// In the place of an argument: the stream itself, and the arguments that cannot be read.
enum { THE_STREAM, UNKNOWN_ARGUMENTS };

// The legacy stream and the blocking streams are ordered against each other, but two threads' lanes are not. So no two
// threads have lanes for both kinds at once.
enum { HAS_LEGACY = 1, HAS_BLOCKING = 2 };

struct launch {
    struct work work;
    unsigned first_use, end_of_uses; // in the lane's `uses`; the first is the launch's stream
};

struct lane {
    _Atomic uint32_t state;
    struct list link; // in guard.lanes, for as long as what it knows holds
    unsigned stream_kinds;
    bool learns;          // a new argument changes no page either
    uint64_t legacy_tail; // when a launch in flight was handed over

    // A hash set of the streams that are active, and of the arguments that they have been given.
    unsigned known_count;
    bool taken[SLOTS];
    struct known {
        stream_id stream;
        uintptr_t argument;
        uint64_t likeness; // of a stream: if not 0, other work should get a marker, and so needs the lock
    } known[SLOTS];

    struct launch launches[MOST_LAUNCHES];
    uint8_t uses[MOST_USES]; // slots
};

static THREAD_LOCAL struct lane *own_lane;

// The slot that has the argument, which is added if `add` says so. -1 if there is none.
static inline int slot_of(struct lane *lane, stream_id stream, uintptr_t argument, bool add)
{
    uint8_t slot = (uint8_t)((stream + argument) * 0x9e3779b97f4a7c15U >> 56);
    for (; lane->taken[slot]; slot++)
        if (lane->known[slot].argument == argument && lane->known[slot].stream == stream)
            return slot;
    if (!add || lane->known_count == MOST_KNOWN)
        return -1;
    lane->known[slot] = (struct known){stream, argument, 0};
    lane->taken[slot] = true;
    lane->known_count++;
    return slot;
}

// Lists the slots of the launch's arguments in `uses`, from `use` on. Returns their end, or 0 if one has no slot.
static inline unsigned list_arguments(struct lane *lane, const struct submission *submission, unsigned use, bool add)
{
    size_t count = submission->operand_count;
    for (size_t i = 0; i < count + !submission->work.operands_known; i++) {
        uintptr_t argument = i < count ? submission->operands[i].shape.start : UNKNOWN_ARGUMENTS;
        int slot = use < MOST_USES ? slot_of(lane, submission->stream, argument, add) : -1;
        if (slot < 0)
            return 0;
        lane->uses[use++] = (uint8_t)slot;
    }
    return use;
}

bool lane_begin(struct flight *flight)
{
    const struct submission *submission = flight->submission;
    struct lane *lane = own_lane;
    uint32_t state = lane ? atomic_load_explicit(&lane->state, memory_order_relaxed) : 0;
    if (!state || state / ONE_LAUNCH == MOST_LAUNCHES)
        return false;
    struct launch *launch = &lane->launches[state / ONE_LAUNCH];
    unsigned use = launch > lane->launches ? launch[-1].end_of_uses : 0;
    int slot = use < MOST_USES ? slot_of(lane, submission->stream, THE_STREAM, false) : -1;
    if (slot < 0 || (lane->known[slot].likeness && lane->known[slot].likeness != submission->likeness))
        return false;
    lane->uses[use] = (uint8_t)slot;
    *launch = (struct launch){submission->work, use, list_arguments(lane, submission, use + 1, lane->learns)};
    if (!launch->end_of_uses || !atomic_compare_exchange_strong(&lane->state, &state, state | FLYING))
        return false;
    flight->lane_state = state;
    return true;
}

bool lane_end(const struct flight *flight)
{
    uint32_t flying = flight->lane_state | FLYING;
    bool accepted = flight->submission->progress <= PROGRESS_NOT_READY;
    return atomic_compare_exchange_strong(&own_lane->state, &flying, flight->lane_state + accepted * ONE_LAUNCH);
}

void lane_hand_over(struct flight *flight)
{
    flight->stream = stream_known(flight->submission->stream);
    flight->submission->legacy_tail = own_lane->legacy_tail;
}

static const struct known *stream_of(const struct lane *lane, const struct launch *launch)
{
    return &lane->known[lane->uses[launch->first_use]];
}

static void fold(const struct lane *lane, const struct launch *launch, uint64_t count)
{
    struct stream *stream = stream_known(stream_of(lane, launch)->stream);
    model_submit(&guard.model, stream, &launch->work, stream->context->legacy->tail);
    step_add(&guard.model, stream, &launch->work, stream_of(lane, launch)->likeness, count);
    for (unsigned use = launch->first_use; use < launch->end_of_uses; use++) {
        uintptr_t argument = lane->known[lane->uses[use]].argument;
        if (argument > UNKNOWN_ARGUMENTS)
            claim_operand(stream, &launch->work, &(struct operand){.shape.start = argument, .access = ACCESS_WRITE});
    }
    claim_the_rest(stream, &launch->work);
}

// The model needs only the last launch in each stream, and the last that was given each argument. The others are
// counted.
static void fold_all(const struct lane *lane, const struct launch *end)
{
    static uint16_t last_use[SLOTS];
    static uint8_t passed_over[SLOTS];
    for (uint16_t use = 0; use < end[-1].end_of_uses; use++)
        last_use[lane->uses[use]] = use;
    for (const struct launch *launch = lane->launches; launch < end; launch++) {
        uint8_t *count = &passed_over[lane->uses[launch->first_use]];
        bool needed = false;
        for (unsigned use = launch->first_use; use < launch->end_of_uses; use++)
            needed |= last_use[lane->uses[use]] == use;
        ++*count;
        if (needed) {
            fold(lane, launch, *count);
            *count = 0;
        }
    }
}

static void empty(struct lane *lane)
{
    uint32_t state = atomic_exchange(&lane->state, 0);
    const struct launch *end = &lane->launches[state / ONE_LAUNCH];
    if (end > lane->launches)
        fold_all(lane, end);
    if (state & FLYING) {
        struct stream *stream = stream_known(stream_of(lane, end)->stream);
        model_take_off(&guard.model, stream_retain(stream), &end->work);
        lane->legacy_tail = stream->context->legacy->tail;
    }
}

static void close_lane(struct lane *lane)
{
    empty(lane);
    list_remove(&lane->link);
}

void lanes_close(void)
{
    LIST_EACH(link, &guard.lanes)
        close_lane(OWNER(link, struct lane, link));
}

void lanes_make_way(const struct stream *stream)
{
    unsigned opposite = stream->blocking ? HAS_LEGACY : stream == stream->context->legacy ? HAS_BLOCKING : 0;
    LIST_EACH(link, &guard.lanes) {
        struct lane *lane = OWNER(link, struct lane, link);
        if (lane == own_lane)
            empty(lane);
        else if (lane->stream_kinds & opposite)
            close_lane(lane);
    }
}

void lane_open(struct stream *stream, const struct submission *submission)
{
    if (!own_lane && (own_lane = pool_take(&guard.pool, sizeof *own_lane)))
        list_init(&own_lane->link);
    struct lane *lane = own_lane;
    if (!lane)
        return;
    if (list_empty(&lane->link) || lane->known_count == MOST_KNOWN) {
        lane->known_count = lane->stream_kinds = 0;
        memset(lane->taken, false, sizeof lane->taken);
    }
    list_append(&guard.lanes, &lane->link);
    lane->stream_kinds |= stream->blocking ? HAS_BLOCKING : stream == stream->context->legacy ? HAS_LEGACY : 0;
    lane->learns = !policy.shares && !policy.watches_pinned && !guard_status.has_attachments;

    // If this launch has gone without a marker, the program launches too fast for them.
    int slot = slot_of(lane, stream->id, THE_STREAM, true);
    lane->known[slot].likeness = submission->wants_marker ? 0 : submission->likeness;
    list_arguments(lane, submission, 0, true);
    lane->state = OPEN;
}

void lane_free(void)
{
    pool_give(&guard.pool, own_lane, sizeof *own_lane);
    own_lane = NULL;
}
