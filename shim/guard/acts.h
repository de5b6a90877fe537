// What orders the host and the GPU, beyond the events of observe.h. It is told apart from those, since only `umguard
// syncs` wants so much. Acts are told without the guard's lock, on the thread that makes them.
#pragma once

#include "shim/base/system.h"
#include "shim/base/terms.h"

enum act_kind {
    ACT_STREAM, // is new, in the context `key`
    ACT_STREAM_END,
    ACT_RECORD, // of the event `key`, in a stream or a context. With neither, its place is not known for certain
    ACT_WAIT,   // of a stream for the event `key`
    ACT_EVENT_END,

    // Of the event `key`, or else of the stream or context.
    ACT_SYNC_BEGIN,
    ACT_SYNC_END,
    ACT_QUERY,   // that has succeeded
    ACT_ELAPSED, // the event's time is asked for

    ACT_OPERATION, // that takes a place in a stream, and is no work
    ACT_SIGNAL,    // such an operation that passes word to or from someone else
    ACT_ATTACH,    // of the buffer whose id is `key`
    ACT_CALLBACK,  // is queued
    ACT_CALLBACK_END,

    ACT_FREE,    // of anything that work may use
    ACT_SHARE,   // memory or an event is handed to or from another process, API or device
    ACT_UNKNOWN, // work or order that no other act describes

    // These may come before the guard starts, and the last in a signal handler.
    ACT_THREAD_START,
    ACT_THREAD_JOIN,
    ACT_CLOCK, // is read
};

struct act {
    enum act_kind kind;
    const struct caller *caller; // may be NULL
    uint64_t stream, key;
    enum sync_kind sync;
    bool blocking; // the stream is
    bool single;   // the attach is to the stream alone
    bool failed;   // the sync has
};

// There is one at most, and it is set at load.
extern void (*act_observer)(const struct act *act);

// Takes a kind, and other members of a struct act.
#define TELL_ACT(...) (UNLIKELY(act_observer) ? act_observer(&(struct act){.kind = __VA_ARGS__}) : (void)0)
