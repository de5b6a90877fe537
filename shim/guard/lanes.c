#include "shim/guard/lanes.h"

#include "shim/model/steps.h"

enum { LANE_LENGTH = 128, SLOTS = 64, MOST_KNOWN = 48 };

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
    uint64_t given; // a bit for the slot of each argument, and for that of the stream
    unsigned stream_slot;
};

struct lane {
    _Atomic uint32_t state;
    struct list link; // in guard.lanes, for as long as what it knows holds
    unsigned stream_kinds;
    bool learns; // a new argument changes no page either

    // A hash set of the streams that are active, and of the arguments that they have been given.
    uint64_t used;
    unsigned known_count;
    struct known {
        stream_id stream;
        uintptr_t argument;
        uint64_t likeness; // of a stream: if not 0, other work should get a marker, and so needs the lock
    } known[SLOTS];

    struct launch launches[LANE_LENGTH];
    uint64_t legacy_tail; // when a launch in flight was handed over
};

static THREAD_LOCAL struct lane *own_lane;

// The slot that has the argument, which is added if `add` says so. -1 if there is none.
static inline int slot_of(struct lane *lane, stream_id stream, uintptr_t argument, bool add)
{
    unsigned slot = (unsigned)(((stream + argument) * 0x9e3779b97f4a7c15U) >> 58);
    for (; lane->used >> slot & 1; slot = (slot + 1) % SLOTS)
        if (lane->known[slot].argument == argument && lane->known[slot].stream == stream)
            return (int)slot;
    if (!add || lane->known_count == MOST_KNOWN)
        return -1;
    lane->known[slot] = (struct known){stream, argument, 0};
    lane->used |= UINT64_C(1) << slot;
    lane->known_count++;
    return (int)slot;
}

// The bits of the launch's arguments and `stream_slot`, or 0 if one of them has no slot.
static inline uint64_t slots_of(struct lane *lane, const struct submission *submission, int stream_slot, bool add)
{
    uint64_t given = UINT64_C(1) << stream_slot;
    size_t count = submission->operand_count;
    for (size_t i = 0; i < count + !submission->work.operands_known; i++) {
        int slot =
            slot_of(lane, submission->stream, i < count ? submission->operands[i].shape.start : UNKNOWN_ARGUMENTS, add);
        if (slot < 0)
            return 0;
        given |= UINT64_C(1) << slot;
    }
    return given;
}

bool lane_begin(struct flight *flight)
{
    const struct submission *submission = flight->submission;
    struct lane *lane = own_lane;
    uint32_t state = lane ? atomic_load_explicit(&lane->state, memory_order_relaxed) : 0;
    if (!state || state / ONE_LAUNCH == LANE_LENGTH)
        return false;
    int slot = slot_of(lane, submission->stream, THE_STREAM, false);
    if (slot < 0 || (lane->known[slot].likeness && lane->known[slot].likeness != submission->likeness))
        return false;
    uint64_t given = slots_of(lane, submission, slot, lane->learns);
    lane->launches[state / ONE_LAUNCH] = (struct launch){submission->work, given, (unsigned)slot};
    if (!given || !atomic_compare_exchange_strong(&lane->state, &state, state | FLYING))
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

static void fold(const struct lane *lane, const struct launch *launch, uint64_t count)
{
    const struct known *own = &lane->known[launch->stream_slot];
    struct stream *stream = stream_known(own->stream);
    model_submit(&guard.model, stream, &launch->work, stream->context->legacy->tail);
    step_add(&guard.model, stream, &launch->work, own->likeness, count);
    for (uint64_t rest = launch->given; rest; rest &= rest - 1) {
        uintptr_t argument = lane->known[__builtin_ctzll(rest)].argument;
        if (argument > UNKNOWN_ARGUMENTS)
            claim_operand(stream, &launch->work, &(struct operand){.shape.start = argument, .access = ACCESS_WRITE});
    }
    claim_the_rest(stream, &launch->work);
}

// The model needs only the last launch in each stream, and the last that was given each argument. The others are
// counted.
static void empty(struct lane *lane)
{
    uint32_t state = atomic_exchange(&lane->state, 0);
    unsigned count = state / ONE_LAUNCH;
    bool needed[LANE_LENGTH];
    uint64_t later = 0;
    for (unsigned i = count; i-- > 0; later |= lane->launches[i].given)
        needed[i] = lane->launches[i].given & ~later;

    uint8_t passed_over[SLOTS] = {0};
    for (unsigned i = 0; i < count; i++) {
        uint8_t *launches = &passed_over[lane->launches[i].stream_slot];
        ++*launches;
        if (needed[i]) {
            fold(lane, &lane->launches[i], *launches);
            *launches = 0;
        }
    }
    if (state & FLYING) {
        struct stream *stream = stream_known(lane->known[lane->launches[count].stream_slot].stream);
        model_take_off(&guard.model, stream_retain(stream), &lane->launches[count].work);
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
    if (list_empty(&lane->link) || lane->known_count == MOST_KNOWN)
        lane->used = lane->known_count = lane->stream_kinds = 0;
    list_append(&guard.lanes, &lane->link);
    lane->stream_kinds |= stream->blocking ? HAS_BLOCKING : stream == stream->context->legacy ? HAS_LEGACY : 0;
    lane->learns = !policy.shares && !policy.watches_pinned && !guard_status.has_attachments;

    // If this launch has gone without a marker, the program launches too fast for them.
    int slot = slot_of(lane, stream->id, THE_STREAM, true);
    lane->known[slot].likeness = submission->wants_marker ? 0 : submission->likeness;
    slots_of(lane, submission, slot, true);
    lane->state = OPEN;
}

void lane_free(void)
{
    pool_give(&guard.pool, own_lane, sizeof *own_lane);
    own_lane = NULL;
}
