// The process's one guard: it is told of work and buffers, and keeps the pages' rights in line with them.
//
// Each function takes the guard's lock and releases it before it returns. Streams and buffers are named by ids that are
// never reused, and one that the guard no longer knows is ignored. The guard never calls CUDA, but through `poll`.
#pragma once

#include "shim/base/policy.h"
#include "shim/base/thread.h"
#include "shim/gate/pages.h"
#include "shim/guard/kinds.h"

extern struct options options; // fixed by guard_load

// A stream, or a context as a whole. 0 is none.
typedef uint64_t stream_id;

// The program's call that the guard is being told of.
struct caller {
    const char *name;
    uintptr_t address; // that it returns to
};

// A question about a stream whose work is in a touch's way. With no stream, all work of every context is.
struct question {
    stream_id stream, context;
    bool blocking;   // it is ordered against the legacy stream
    uint64_t known;  // it is complete up to here
    uint64_t wanted; // and an answer need not cover more than this
};

// Asks the driver once, without spoiling a capture, and passes what it learns to guard_sync. Runs on the touching
// thread, maybe in a signal handler. PROGRESS_REFUSED when there is no way to ask.
typedef enum progress poller(const struct question *question);

struct machine {
    bool limited;               // some device is
    bool uses_host_page_tables; // some device does, so mprotect binds it too
    poller *poll;
};

// The guard is off for good in a forked child, and in a process that has loaded umguard too late for its hooks to work.
enum phase { PHASE_IDLE, PHASE_STARTING, PHASE_RUNNING, PHASE_OFF };

// What may be read with no lock.
extern struct guard_status {
    _Atomic(enum phase) phase;
    _Atomic uint64_t clock;
    _Atomic uint64_t activity;     // changes whenever memory may have become locked; 0 while none is
    _Atomic uint64_t unregistered; // buffers so far
    atomic_bool open_until_call;   // see guard_after_call
    atomic_bool eager; // by the option, or since code may run without the keys; the gate follows at the next unlock
    atomic_bool has_attachments;       // some managed memory is, or was, not Global
    atomic_bool has_callbacks;         // see guard_note_callback
    atomic_bool counts_on_full_device; // the program has asked whether its device is full, and was truly told so
    _Atomic uint64_t capture_start;    // just past the clock when the stream captures under way began; 0 with none
    enum gate_kind gate;               // for managed memory; this and the rest are fixed once it runs
    struct machine machine;
    pid_t process;
} guard_status;

// Reads the options; a mistake in them ends the process. Runs at load, or at a CUDA call that comes before that.
void guard_load(void);

// Only the first call counts. `prepare` runs before any thread sees the guard running.
void guard_start(const struct machine *machine, void (*prepare)(void *), void *argument);

static inline bool guard_running(void)
{
    return atomic_load_explicit(&guard_status.phase, memory_order_acquire) == PHASE_RUNNING;
}

// Every driver call ends here: what was opened for code that could not wait closes again.
void guard_close_after_call(void);
static inline void guard_after_call(void)
{
    if (UNLIKELY(atomic_load_explicit(&guard_status.open_until_call, memory_order_relaxed)))
        guard_close_after_call();
}

// Says, once, that coverage was lost for want of memory.
void guard_out_of_memory(void);

// The program is about to start a thread; and one has been joined, or has failed to start. Both may come before CUDA.
void guard_note_thread(void);
void guard_note_thread_end(void);

// The program has queued a callback, or made a graph with a host node. So its code will run on a thread of the
// driver's.
void guard_note_callback(void);

// ---- Streams and their order: order.c ----

// A place in a stream. A doubtful one may or may not be covered by the call that completes it.
struct mark {
    stream_id stream;
    uint64_t time;
    bool doubtful;
};

// All that has been submitted so far. A sync takes this before the driver's call, so that work which another thread
// submits meanwhile stays active.
static inline struct mark guard_now(stream_id stream)
{
    return (struct mark){stream, atomic_load_explicit(&guard_status.clock, memory_order_acquire), false};
}

// `locks`: its work locks managed memory. `sleeps`: the program has asked that its waits do not spin.
stream_id guard_add_context(int device, bool locks, bool sleeps);
void guard_set_parent(stream_id green_context, stream_id context);
void guard_end_context(stream_id context);

static inline stream_id legacy_stream_of(stream_id context)
{
    return context + 1;
}

// Holds the waits that all later operations of the context come after.
static inline stream_id entry_of(stream_id context)
{
    return context + 2;
}

stream_id guard_add_stream(stream_id context, enum stream_kind kind, uintptr_t handle);
void guard_end_stream(stream_id stream);

// The time up to which it is known to be complete; ALL_DONE if all of it is, or it is gone.
#define ALL_DONE UINT64_MAX
uint64_t guard_stream_done(stream_id stream);

// Whether the context has work that another thread could wait for only through the legacy stream.
bool guard_needs_legacy_stream(stream_id context);

// An operation that is no work. Returns its place.
struct mark guard_order(stream_id stream);

// The stream's next operation may tell the host, through memory, that all before it is complete. True if that matters
// to some work.
bool guard_signal(stream_id stream);

// `caller` is NULL for umguard's own waits.
void guard_sync(struct mark mark, enum progress progress, enum sync_kind kind, const struct caller *caller);

// Events are known by any word that the caller likes.
void guard_set_event(uintptr_t event, struct mark mark);
void guard_keep_mark(uintptr_t key, struct mark mark); // as an event that no report names
struct mark guard_event(uintptr_t event);
void guard_drop_event(uintptr_t event);

// Orders the stream's later operations after `mark`, which is what guard_event gave before the driver's call.
void guard_wait(stream_id stream, uintptr_t event, struct mark mark);

// A callback is added before the driver's call, since it may start before that returns. One that is refused just ends.
uint64_t guard_add_callback(stream_id stream, const struct work *call);
void guard_start_callback(uint64_t callback);
void guard_end_callback(uint64_t callback);

// ---- Work: work.c ----

// What a call that carries work also waits for.
enum implied_sync {
    IMPLIES_NOTHING,
    IMPLIES_DOUBTFUL, // maybe its own work and all before it
    IMPLIES_EARLIER,  // the work before its own
    IMPLIES_ALL,
};

// Guarded memory that work is given. With no width it is a kernel's argument, and stands for the whole buffer.
struct operand {
    struct shape shape;
    enum access access;
    bool finished;      // the call is done with it when it returns
    bool signalled;     // of a graph: a later node may tell the host that it is done with
    uint16_t parameter; // of a kernel: which one holds it

    bool out_of_sight; // set by guard_begin_work: it is attached where the kernel may not use it
    uint64_t buffer;   // its id, set by guard_end_work
};

struct submission {
    const struct caller *caller;
    stream_id stream;
    struct work work;
    enum implied_sync sync;
    struct operand *operands;
    size_t operand_count;
    bool unwatched; // it uses host memory whose touches cannot be seen. Set only for an act_observer
    bool signals;   // see guard_signal; guard_begin_work leaves it set only where that matters

    // Set by guard_begin_work.
    bool begun;
    bool any_out_of_sight;
    bool follows_other_work; // a marker before it would tell the two apart
    uint64_t before, legacy_tail, likeness;

    bool unmarked; // set by the caller after that: it follows other work, and there is no marker

    uint64_t time; // set by guard_end_work: its place in the stream
};

// Before the driver's call: waits if a cure is holding launches back, and closes the pages that the work locks.
void guard_begin_work(struct submission *submission);
void guard_end_work(struct submission *submission, enum progress progress);

// The program called an entry point that umguard does not know, which may have started any work.
void guard_unknown_call(void);

// ---- Buffers: buffers.c ----

struct buffer_facts {
    uint64_t id;
    struct extent bytes;
    struct extent pages; // that close with it. Those at its ends may be shared, unless it is served
    const struct buffer_kind *kind;
    enum gate_kind gate;
    enum attachment attachment; // by the latest attach
    stream_id attached_to;
    stream_id context; // that frees it when it ends, if any
    const struct stack *stack;
    const char *variable;
};

// Takes the place of any buffer at those addresses. `id` and `attached_to` are ignored. False when there is no memory.
bool guard_add_buffer(const struct buffer_facts *facts);

// The lowest buffer that overlaps the range.
bool guard_find_buffer(uintptr_t start, uintptr_t end, struct buffer_facts *facts);

static inline bool guard_buffer_at(uintptr_t address, struct buffer_facts *facts)
{
    return guard_find_buffer(address, address + 1, facts);
}

static inline bool guard_managed_at(uintptr_t address, struct buffer_facts *facts)
{
    return guard_buffer_at(address, facts) && !facts->kind->pinned;
}

// False if it is gone already. A served buffer's pages are left for guard_set_block.
bool guard_remove_buffer(const struct buffer_facts *facts, const struct stack *freed);

void guard_attach(uintptr_t address, stream_id stream, enum attachment attachment, const struct work *call,
                  const struct caller *caller);
void guard_prefetch(struct extent bytes, bool to_host, const struct caller *caller);

// The state of pages in a block that hold no buffer.
enum block_state {
    BLOCK_READY,  // they go along with the buffers that will be placed there, which then cost no system call
    BLOCK_FREED,  // the same, but closed for a while first, so that a touch of what was there shows
    BLOCK_CLOSED, // for good, until they are used
    BLOCK_GONE,   // about to go back to the driver
    BLOCK_RETURNED,
};

// Of `like`, only the gate, the rule and the attachment count. False when there is no memory.
bool guard_set_block(struct extent pages, enum block_state state, const struct buffer_facts *like);

// Keeps pages open, and the gate off them, until guard_release: around a call in which the driver may unmap them.
void guard_keep_open(struct extent pages, struct moment *until);
void guard_release(struct moment *until);

// Warns that a limited device refuses the call. `bytes` is the managed memory that it names.
void guard_refuse(const struct caller *caller, enum refusal refusal, struct extent bytes);

// ---- Users of memory that umguard cannot prepare: kept.c ----

// The kernel, or a thread of libc's, may use any of the program's memory from now on. This may come before CUDA.
void guard_note_async_io(void);

// Some of the program's code may run without the keys, so free memory must carry none from now on.
void guard_note_keyless_code(void);

// After a function of the program's has been given a stand-in. Once the last is taken, the next signal handler would
// run without the keys.
void guard_note_stand_in(void);

// The program will use the memory at this address as a stack. It must stay open while it is free, also to a thread
// with no keys: a signal handler needs its stack before umguard can give it any.
void guard_note_stack(uintptr_t address);

// stdio will hand the buffer at this address, if it is a guarded one, to the kernel.
void guard_note_stdio_buffer(uintptr_t address);

// Another process may use the buffer at this address through the kernel; with 0, any buffer. `collective` is NULL, or
// the call in which it may read any part of it.
void guard_note_message_buffer(uintptr_t address, const struct caller *collective);
