// What observers can hear of: see guard/observe.h. The command reads these numbers in the journals.
#pragma once

enum event_kind {
    EVENT_START, // the guard is about to run

    // These have `buffer`.
    EVENT_ALLOCATION,
    EVENT_ATTACH, // in `stream`
    EVENT_PREFETCH,
    EVENT_FREE,
    EVENT_TOUCH, // that is legal, or has been cured

    EVENT_WORK,   // that the driver has accepted
    EVENT_SYNCED, // a call of the program's has completed some work

    // The rest describe the order between the host and the GPU in full, which costs time: see observing_order.
    EVENT_STREAM, // is new, in the context `key`
    EVENT_STREAM_END,
    EVENT_RECORD, // of the CUDA event `key`, in a stream or a context. With neither, its place is not known for certain
    EVENT_WAIT,   // of a stream for the CUDA event `key`
    EVENT_EVENT_END,

    // Of the CUDA event `key`, or else of the stream or context.
    EVENT_SYNC_BEGIN,
    EVENT_SYNC_END,
    EVENT_QUERY,   // that has succeeded
    EVENT_ELAPSED, // the CUDA event's time is asked for

    EVENT_WORK_BEGIN, // the driver is about to be given work

    EVENT_OPERATION, // that takes a place in a stream, and is no work
    EVENT_SIGNAL,    // such an operation that passes word to or from someone else
    EVENT_CALLBACK,  // is queued
    EVENT_CALLBACK_END,

    EVENT_RELEASE, // of anything that work may use
    EVENT_SHARE,   // memory or a CUDA event is handed to or from another process, API or device
    EVENT_UNKNOWN, // work or order that no other event describes

    // These may come before the guard starts.
    EVENT_THREAD_START,
    EVENT_THREAD_JOIN,
    EVENT_CLOCK, // is read
};
