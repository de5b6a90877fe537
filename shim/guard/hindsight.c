#include "shim/guard/hindsight.h"

#include <stdlib.h>

#include "shim/guard/device_memory.h"
#include "shim/guard/tensor_stores.h"
#include "shim/guard/uses.h"
#include "shim/report/counts.h"

enum { MOST_SUSPECTS = 1 << 15 };
enum { REGION = FOOTPRINT_BITS * FOOTPRINT_LARGEST_GRAIN, REGIONS = 1 << 16 };

// A plain store of up to this many bytes to the host's memory may be setting a flag.
enum { LARGEST_HOST_FLAG = 64 };

// How an actor may take part in order through flags.
enum {
    SIGNALS = 1,     // it writes what another actor, which it is not ordered with, reads strongly
    WAITS = 2,       // it is that other actor
    TELLS_HOST = 4,  // it may set a flag that the host or another process can see
    WAITS_OTHERS = 8 // it may wait for the host or another process
};

// One footprint, one use, or one tensor that was stored to.
struct piece {
    uintptr_t start, end;
    const struct actor *actor;
    const struct footprint *footprint; // or else
    const struct shape *shape;
    unsigned kind; // as a footprint's
    struct piece *next_open;
};

struct suspect {
    const struct piece *earlier, *later;
    struct extent bytes;
    uint16_t next; // the later actor's previous one, numbered likewise
};

struct trial {
    const struct history *history;
    unsigned roles[MOST_ACTORS];
    uint16_t suspects_of[MOST_ACTORS]; // one more than the index of each later actor's last suspect
    const struct shape *stores[MOST_ACTORS];
    bool shared_regions[REGIONS];
    const struct actor *overwrites_flag; // a plain and a strong write that may race; the later of the two
    size_t suspect_count;
    struct suspect suspects[MOST_SUSPECTS];
    size_t piece_count;
    struct piece pieces[];
};

// The piece's first byte from `address` on, or UINTPTR_MAX.
static uintptr_t piece_next(const struct piece *piece, uintptr_t address)
{
    size_t run;
    if (!piece->footprint)
        return shape_next(piece->shape, address, &run);
    uintptr_t start = footprint_start(piece->footprint);
    unsigned grain_log = footprint_grain_log(piece->footprint);
    for (size_t bit = address > start ? (address - start) >> grain_log : 0; bit < FOOTPRINT_BITS;
         bit = (bit | 31) + 1) {
        uint32_t word = piece->footprint->bits[bit / 32] >> bit % 32;
        if (word)
            return larger(address, start + ((bit + (size_t)__builtin_ctz(word)) << grain_log));
    }
    return UINTPTR_MAX;
}

static uintptr_t first_common_byte(const struct piece *one, const struct piece *other)
{
    uintptr_t at = larger(one->start, other->start);
    for (uintptr_t last = 0; at != last && at != UINTPTR_MAX;) {
        last = piece_next(one, at);
        at = last == UINTPTR_MAX ? last : piece_next(other, last);
    }
    return at;
}

// Whether `second` is `first`, or starts only after it has ended.
static bool leads(const struct actor *first, const struct actor *second)
{
    const struct operation *one = first->operation, *other = second->operation;
    if (one == other)
        return graph_order_leads(one->graph_order, first->use.part, second->use.part);
    return one < other && one->work.time <= other->after[one->stream];
}

static unsigned *role_of(struct trial *trial, const struct actor *actor)
{
    return &trial->roles[actor - trial->history->actors];
}

static void add_footprint(struct trial *trial, const struct footprint *footprint)
{
    const struct history *history = trial->history;
    size_t words = COUNT(footprint->bits);
    while (words && !footprint->bits[words - 1])
        words--;
    if (!words || !footprint_launch(footprint) || footprint_launch(footprint) >= history->actor_count)
        return;
    struct piece *piece = &trial->pieces[trial->piece_count++];
    size_t bits = 32 * words - (size_t)__builtin_clz(footprint->bits[words - 1]);
    *piece = (struct piece){.end = footprint_start(footprint) + (bits << footprint_grain_log(footprint)),
                            .actor = &history->actors[footprint_launch(footprint)],
                            .footprint = footprint,
                            .kind = footprint_kind(footprint)};
    piece->start = piece_next(piece, 0);

    bool strong = piece->kind & FOOTPRINT_STRONG, writes = piece->kind & FOOTPRINT_WRITES;
    if (!strong && !(writes && piece->end - piece->start <= LARGEST_HOST_FLAG))
        return;
    guard_lock();
    bool on_host = buffer_at(piece->start), on_device = device_block_at(piece->start);
    guard_unlock();
    RANGES_EACH(const struct ending, ending, &history->endings, piece->start, piece->start + 1)
        *(ending->on_host ? &on_host : &on_device) = true;
    bool others_see = on_host || (strong && (guard_status.shares_memory || !on_device));
    *role_of(trial, piece->actor) |= !others_see ? 0 : writes ? TELLS_HOST : WAITS_OTHERS;
}

static void add_actor(struct trial *trial, const struct actor *actor, bool lost_strong)
{
    bool kernel = actor_is_kernel(actor), writes = kernel || actor->use.access == ACCESS_WRITE;
    const struct shape *shape = kernel ? trial->stores[actor - trial->history->actors] : &actor->use.shape;
    if ((actor->operation->meets && !actor->unused) || (kernel && !actor->unused && (actor->unseen || lost_strong)))
        *role_of(trial, actor) |= WAITS_OTHERS | SIGNALS;
    if (shape && !actor->is_tensor && actor->operation->work.time)
        trial->pieces[trial->piece_count++] =
            (struct piece){shape->start, shape_end(shape), actor, NULL, shape, writes ? FOOTPRINT_WRITES : 0, NULL};
}

// Whether the address was freed between the two, so that each means other memory by it.
static bool ended_between(const struct history *history, uintptr_t address, const struct actor *earlier,
                          const struct actor *later)
{
    RANGES_EACH(const struct ending, ending, &history->endings, address, address + 1) {
        const struct operation *next = &history->operations[ending->operations];
        if (earlier->operation < next && next <= later->operation)
            return true;
    }
    return false;
}

// One wait for the latest operation of a stream would do for the earlier ones too, so only that is kept.
static void suspect(struct trial *trial, const struct piece *earlier, const struct piece *later, uintptr_t address)
{
    struct extent bytes = {address, smaller(earlier->end, later->end)};
    uint16_t *last = &trial->suspects_of[later->actor - trial->history->actors];
    for (uint16_t number = *last; number; number = trial->suspects[number - 1].next) {
        struct suspect *known = &trial->suspects[number - 1];
        if (known->earlier->actor->operation->stream != earlier->actor->operation->stream)
            continue;
        if (known->earlier->actor < earlier->actor)
            *known = (struct suspect){earlier, later, bytes, known->next};
        else if (known->earlier->actor == earlier->actor && bytes.start <= known->bytes.end)
            known->bytes.end = larger(known->bytes.end, bytes.end);
        return;
    }
    if (trial->suspect_count < MOST_SUSPECTS) {
        trial->suspects[trial->suspect_count++] = (struct suspect){earlier, later, bytes, *last};
        *last = (uint16_t)trial->suspect_count;
    }
}

static bool is_before(const struct actor *one, const struct actor *other)
{
    return one->operation != other->operation ? one->operation < other->operation : one->use.part < other->use.part;
}

static void compare(struct trial *trial, const struct piece *one, const struct piece *other)
{
    const struct piece *earlier = is_before(one->actor, other->actor) ? one : other,
                       *later = earlier == one ? other : one;
    const struct piece *strong = one->kind & FOOTPRINT_STRONG ? one : other, *rest = strong == one ? other : one;
    const unsigned strong_write = FOOTPRINT_STRONG | FOOTPRINT_WRITES;
    // uses.c and the graph's own check have seen to two copies of one call.
    bool same_call = one->actor->operation == other->actor->operation;
    if (!((one->kind | other->kind) & FOOTPRINT_WRITES) || (one->kind & other->kind) == strong_write ||
        (same_call && !actor_is_kernel(one->actor) && !actor_is_kernel(other->actor)) ||
        leads(earlier->actor, later->actor) || leads(later->actor, earlier->actor))
        return;
    uintptr_t address = first_common_byte(one, other);
    if (address == UINTPTR_MAX)
        return;
    if (one->kind == FOOTPRINT_STRONG || other->kind == FOOTPRINT_STRONG) {
        *role_of(trial, one->actor) |= one->kind == FOOTPRINT_STRONG ? WAITS : SIGNALS;
        *role_of(trial, other->actor) |= other->kind == FOOTPRINT_STRONG ? WAITS : SIGNALS;
    } else if (strong->kind == strong_write && !rest->kind) {
        // The host may be polling the flag with a copy.
        *role_of(trial, strong->actor) |= actor_is_kernel(rest->actor) ? 0 : TELLS_HOST;
    } else if (strong->kind == strong_write) {
        if (later->actor >= &trial->history->actors[trial->history->judged])
            trial->overwrites_flag = later->actor;
    } else if (!ended_between(trial->history, address, earlier->actor, later->actor)) {
        suspect(trial, earlier, later, address);
    }
}

static int by_start(const void *left, const void *right)
{
    const struct piece *one = left, *other = right;
    return (one->start > other->start) - (one->start < other->start);
}

static void compare_with_open(struct trial *trial, struct piece **open, const struct piece *piece)
{
    while (*open) {
        if ((*open)->end <= piece->start) {
            *open = (*open)->next_open;
        } else {
            compare(trial, *open, piece);
            open = &(*open)->next_open;
        }
    }
}

static bool is_in_line(const struct piece *piece, unsigned stream)
{
    return piece->actor->operation->stream == stream && !piece->actor->operation->graph_order;
}

// Drops the stream's footprints that lie in no region of any other piece. Each lies in just one.
static void drop_lonely(struct trial *trial, unsigned stream)
{
    struct piece *end = trial->pieces + trial->piece_count, *kept = trial->pieces;
    for (const struct piece *piece = trial->pieces; piece < end; piece++) {
        size_t first = piece->start / REGION,
               count = is_in_line(piece, stream) ? 0 : (piece->end - 1) / REGION + 1 - first;
        for (size_t i = 0; i < count && i < REGIONS; i++)
            trial->shared_regions[(first + i) % REGIONS] = true;
    }
    for (const struct piece *piece = trial->pieces; piece < end; piece++)
        if (!piece->footprint || trial->shared_regions[piece->start / REGION % REGIONS])
            *kept++ = *piece;
    trial->piece_count = (size_t)(kept - trial->pieces);
}

// Goes through the pieces by address. Most are of one stream, and those need not be compared with each other.
static void sweep(struct trial *trial)
{
    const struct history *history = trial->history;
    unsigned busiest = 0;
    for (unsigned i = 0; i < history->stream_count; i++)
        busiest = history->streams[i].operations > history->streams[busiest].operations ? i : busiest;
    drop_lonely(trial, busiest);
    qsort(trial->pieces, trial->piece_count, sizeof *trial->pieces, by_start);
    struct piece *open[2] = {NULL, NULL};
    for (struct piece *piece = trial->pieces; piece < trial->pieces + trial->piece_count; piece++) {
        bool in_line = is_in_line(piece, busiest);
        compare_with_open(trial, &open[false], piece);
        if (!in_line)
            compare_with_open(trial, &open[true], piece);
        piece->next_open = open[in_line];
        open[in_line] = piece;
    }
}

// Whether flags may keep `second` from starting until `first` has ended. What `first` comes after cannot wait for it;
// but all later work is taken to come after a meeting, which may have told the host.
static bool flags_may_order(struct trial *trial, const struct actor *first, const struct actor *second)
{
    const struct history *history = trial->history;
    bool signalled = history->has_gaps, awaited = false;
    for (const struct actor *actor = &history->actors[1]; actor < history->actors + history->actor_count; actor++) {
        unsigned role = *role_of(trial, actor);
        bool follows = role && leads(first, actor);
        bool holds_back =
            role && leads(actor, second) && (actor == second || actor->operation->meets || !leads(actor, first));
        if ((holds_back && role & WAITS_OTHERS) ||
            (follows && role & TELLS_HOST && actor->operation < second->operation))
            return true;
        signalled |= follows && role & SIGNALS;
        awaited |= holds_back && (role & WAITS || history->has_gaps);
    }
    return signalled && awaited;
}

static struct finding_work side_of(const struct piece *piece, bool within_graph)
{
    struct finding_work work = piece->actor->operation->work;
    work.access = piece->kind & FOOTPRINT_WRITES ? ACCESS_WRITE : ACCESS_READ;
    if (work.kind == WORK_GRAPH && (actor_is_kernel(piece->actor) || within_graph)) {
        work.kind = actor_is_kernel(piece->actor) ? WORK_KERNEL : piece->actor->use.fills ? WORK_FILL : WORK_COPY;
        work.name = piece->actor->name;
    }
    if (within_graph && piece->actor->use.captured)
        work.stack = piece->actor->use.captured;
    work.time = 0;
    return work;
}

static void give_verdict(struct trial *trial, const struct suspect *suspect)
{
    const struct actor *earlier = suspect->earlier->actor, *later = suspect->later->actor;
    if (flags_may_order(trial, earlier, later) || flags_may_order(trial, later, earlier)) {
        counts_add_gap(GAP_HEARSAY, later->operation->work.stack);
        return;
    }
    bool within_graph = earlier->operation == later->operation;
    guard_lock();
    struct finding finding =
        describe_race(side_of(suspect->earlier, within_graph), side_of(suspect->later, within_graph), suspect->bytes,
                      within_graph ? RACE_GRAPH : RACE_STREAMS);
    guard_unlock();
    guard_report_race(&finding, earlier->operation->work.stack, later->operation->work.stack);
}

void guard_judge_history(const struct history *history, const struct footprints *tables, size_t table_count)
{
    size_t most_pieces = history->actor_count;
    bool lost_strong = false;
    for (size_t i = 0; i < table_count; i++) {
        most_pieces += tables[i].count;
        lost_strong |= tables[i].lost_strong;
    }
    size_t size = sizeof(struct trial) + most_pieces * sizeof(struct piece);
    struct trial *trial = guard_take(size);
    if (!trial)
        return;
    trial->history = history;
    if (guard_infer_stores(history, tables, table_count, trial->stores))
        counts_add_gap(GAP_TENSOR_STORE, NULL);
    for (size_t i = 1; i < history->actor_count; i++)
        add_actor(trial, &history->actors[i], lost_strong);
    for (const struct footprints *table = tables; table < tables + table_count; table++)
        for (size_t i = 0; i < table->count; i++)
            add_footprint(trial, &table->list[i]);
    sweep(trial);
    if (trial->overwrites_flag)
        counts_add_gap(GAP_HEARSAY, trial->overwrites_flag->operation->work.stack);
    for (size_t i = history->judged; i < history->actor_count; i++)
        for (uint16_t number = trial->suspects_of[i]; number; number = trial->suspects[number - 1].next)
            give_verdict(trial, &trial->suspects[number - 1]);
    guard_give(trial, size);
}
