// The one channel to the observers. They hear of events as plain values, on the thread that caused them, when no lock
// is held. An observer changes nothing. It may be called in a signal handler, but never from within itself.
#pragma once

#include "shim/base/events.h"
#include "shim/guard/work.h"

struct event {
    enum event_kind kind;
    const struct caller *caller; // may be NULL
    uint64_t stream, key;
    enum sync_kind sync; // SYNC_NONE for a call that is not meant as a sync
    bool blocking;       // a new stream is
    bool failed;         // a sync has

    const struct buffer_facts *buffer;
    const struct touch *touch;
    struct extent bytes; // of a prefetch
    bool to_host;

    uint64_t began;  // when umguard began to prepare for work
    bool found_idle; // the work before that had finished

    const struct submission *work;
    struct stream_name stream_name;
    bool locks; // the work takes managed memory to the device
};

typedef void observer(const struct event *event);

// How much an observer must hear of. To show legal loads and stores, free pages stay closed, unless eager=1.
enum attention {
    ATTENTION_NONE,
    ATTENTION_BUFFERS, // the first touch of each buffer since it was last locked, or prefetched to the device
    ATTENTION_ORDER,   // that, and the events from EVENT_STREAM on
    ATTENTION_PAGES,   // the first read and the first write of each page, and no such events
};

// At any time. Adding an observer again changes only the attention, which never goes down. Every observer is told of
// every event that any of them needs.
void guard_observe(observer *function, enum attention attention);

// For an observer that makes up its mind only in a program that uses CUDA. Call it before the guard starts.
void guard_when_starting(void (*function)(void));

extern _Atomic(enum attention) observers_attention;

static inline bool observing(void)
{
    return UNLIKELY(atomic_load_explicit(&observers_attention, memory_order_relaxed) != ATTENTION_NONE);
}

static inline bool observing_order(void)
{
    return UNLIKELY(atomic_load_explicit(&observers_attention, memory_order_relaxed) == ATTENTION_ORDER);
}

void event_tell(const struct event *event);

// Takes a kind, and other members of a struct event.
#define TELL(what, ...)                                           \
    (((what) < EVENT_STREAM ? observing() : observing_order())    \
         ? event_tell(&(struct event){.kind = what, __VA_ARGS__}) \
         : (void)0)

// Whether some work is surely active.
bool guard_gpu_active(void);

// Closes the free pages again, so that the next touch of each buffer is heard of too.
void guard_close_free_pages(void);

struct inspection {
    struct buffer_facts buffer;
    struct stream_name attached_to;
    enum verdict verdict;
    struct finding finding; // what a touch would be told
    bool touches_seen;      // its loads and stores reach observers
};

// False if there is no buffer at the address.
bool guard_inspect(uintptr_t address, struct inspection *inspection);
