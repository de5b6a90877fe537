// The guard's records, which only this folder sees.
//
// One lock protects them all. It is held only for bookkeeping and for the system calls that close and open pages: never
// across a driver call, a report, a wait, or a read of the program's memory. So a fault handler may take it, unless its
// own thread has it already. No function releases a lock that its caller took, and no pointer to a record outlives the
// lock. Unless it says otherwise, a function that is declared here is called with the lock held.
#pragma once

#include "shim/base/map.h"
#include "shim/guard/guard.h"
#include "shim/guard/observe.h"
#include "shim/report/finding.h"

struct stream_record {
    struct stream model;
    enum stream_kind kind;
    uintptr_t handle;
    pid_t thread;        // of a per-thread stream
    struct list link;    // in its context's `streams` or `retired`
    struct group group;  // of the buffers that are attached to it
    struct list buffers; // those
    uint64_t abandoned;  // a wait for it up to this time has passed wait_limit
};

struct context_record {
    struct context model;
    int device;
    bool sleeps;
    bool elsewhere; // its device had another context already
    struct stream_record legacy;
    struct stream_record merged[2]; // destroyed streams that were not blocking, and those that were
    struct list streams, retired;
    unsigned retired_count;
};

struct buffer_record {
    struct range range;
    struct buffer model;
    struct extent pages;
    stream_id context;
    const struct stack *stack;
    const char *variable;
    struct list link;     // in its stream's `buffers`, or among the loose
    struct denial denial; // while it is loose and locked
    const struct buffer_kind *kind;
    uint8_t gate; // enum gate_kind
    bool given_to_kernel;
    bool contested;  // see contested.c
    bool edges_open; // see edges.h
};

struct claim_record {
    struct claim model;
    struct buffer_record *buffer; // NULL for a blind one
    struct denial denial;
    bool locks;    // else it is only for reports
    uint8_t steps; // that legal touches of its edges have taken
};

struct event_record {
    struct point point;
    bool doubtful;
    bool internal; // see guard_keep_mark
};

// Why touches have gone unchecked, for guard_unlock to say.
enum loss { LOSS_MEMORY = 1, LOSS_MAPPINGS = 2, LOSS_CLAIMS = 4, LOSS_EDGE = 8 };

struct guard {
    pthread_mutex_t lock;
    struct model model;
    struct group global, host; // the buffers that are attached so
    struct group given;        // those under RULE_GIVEN, which blind claims lock
    struct gate gate;
    struct list holds;
    uint64_t completions; // the model's, when the pages last followed it
    size_t locking_claims;
    _Atomic unsigned sample_count; // may be read without the lock
    unsigned losses;

    // Buffers that no group suits, such as those with an attach under way. Each is judged on its own.
    struct list loose_open, loose_closed;

    struct map streams, events, callbacks;
    struct ranges buffers;
    struct group vacant;     // always locked
    struct moment next_call; // to the driver, by any thread
    bool all_edges_open;     // see edges.h
    struct pool pool;
};

extern struct guard guard;

// ---- guard.c ----

static inline void guard_lock(void)
{
    lock_take(&guard.lock, LOCK_GUARD);
}

// First makes the pages, and this thread's keys, follow the model.
void guard_unlock(void);

// Brings the gate in line with `guard_status.eager` and the observers' attention.
void guard_set_manner(void);

// Whether the guard has started in this very process. A child of vfork or _Fork runs no fork handler, so it sees its
// parent's guard as running, and may have inherited the lock while another thread held it.
bool guard_in_this_process(void);

static inline bool guard_can_lock(void)
{
    return !self.locks && guard_in_this_process();
}

// Without the lock, for a fault on the thread that holds it: opens one page until guard_unlock.
bool guard_open_unlocked(uintptr_t address, bool keyed);

// In test builds: aborts unless what is locked is closed, and what is free can be used.
void guard_check(void);

// ---- order.c ----

static inline struct stream *stream_known(stream_id id)
{
    return map_get(&guard.streams, id);
}

static inline struct context_record *context_of(const struct stream *stream)
{
    return OWNER(stream->context, struct context_record, model);
}

// NULL for a context's `whole` and `entry`.
static inline struct stream_record *record_of(const struct stream *stream)
{
    bool real = stream != &stream->context->whole && stream != &stream->context->entry;
    return real ? OWNER(stream, struct stream_record, model) : NULL;
}

struct stream_name stream_name_of(const struct stream *stream);
void stream_dispose(struct stream *stream);

// This thread's latest sync that left work active, if it came at `time` or later.
struct finding_sync order_missed_sync(uint64_t time);

// The callback that this thread is in, or NULL.
const struct point *order_running_callback(void);

// See guard_signal.
bool order_signal(struct stream *stream);

// ---- claims.c ----

// Before the driver's call, and after it has accepted the work.
void claims_announce(struct submission *submission);
void claims_make(struct stream *stream, struct submission *submission);

void claims_drop_all(struct buffer_record *buffer);

// Drops the stream's claims up to a time, and any beyond the most that it may have.
void claims_drop_until(struct stream *stream, uint64_t time);

// ---- contested.c ----

// The calling thread has touched the buffer while it was locked.
void contested_note_touch(const struct buffer_record *buffer);

// For a buffer that is being added or removed.
void contested_add(struct buffer_record *buffer);
void contested_remove(const struct buffer_record *buffer);

// ---- kept.c ----

// Without the lock, as the guard starts: acts on an earlier guard_note_async_io.
void kept_follow_async_io(void);

// ---- sight.c ----

// Marks the operands that may be out of sight.
void sight_examine(struct submission *submission, const struct stream *stream);

// Without the lock: reports those that are, and unmarks the rest.
void sight_confirm(struct submission *submission);

// ---- buffers.c ----

static inline struct buffer_record *buffer_first(uintptr_t start, uintptr_t end)
{
    return (struct buffer_record *)ranges_first(&guard.buffers, start, end);
}

static inline struct buffer_record *buffer_at(uintptr_t address)
{
    return buffer_first(address, address + 1);
}

static inline struct buffer_record *buffer_on_page(uintptr_t address)
{
    return buffer_first(page_floor(address), page_floor(address) + page_size());
}

static inline uint64_t buffer_id(const struct buffer_record *buffer)
{
    return buffer->model.born;
}

// NULL if it has been freed.
static inline struct buffer_record *buffer_again(uintptr_t address, uint64_t id)
{
    struct buffer_record *buffer = buffer_at(address);
    return buffer && buffer_id(buffer) == id ? buffer : NULL;
}

// Whether it is umguard that closes its pages.
static inline bool buffer_gated(const struct buffer_record *buffer)
{
    return buffer->gate == GATE_KEYS || buffer->gate == GATE_PINNED;
}

struct buffer_facts buffer_facts_of(const struct buffer_record *buffer);

// Puts its pages in the group that its rule and attachment call for, or among the loose.
void buffer_place(struct buffer_record *buffer);

// From now on nothing locks it.
void buffer_unguard(struct buffer_record *buffer);

// ---- touch.c ----

struct judgement buffer_judge(struct buffer_record *buffer, const struct touch *touch);

// The first buffer whose part of the touch is not legal, or NULL.
struct buffer_record *buffer_in_the_way(const struct touch *touch);

// Opens pages until the next driver call has returned. False if it cannot.
bool open_until_call(struct extent pages, enum opening opening);

// For a touch that is not legal but goes ahead: opens its pages until the next driver call. False if it cannot.
bool buffer_open_anyway(const struct buffer_record *buffer, const struct judgement *judgement);

// ---- describe.c ----

struct finding_allocation describe_buffer(const struct buffer_record *buffer);
struct finding_work describe_work(const struct stream *stream, const struct work *work);

// Fills in everything but `touch` and `trapped`.
void describe_touch(struct finding *finding, const struct buffer_record *buffer, const struct judgement *judgement);
