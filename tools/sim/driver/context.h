// Contexts, and each thread's stack of them.
#pragma once

#include "tools/sim/driver/base.h"

struct context {
    CUcontext handle;
    CUdevice device;
    unsigned flags;
    uint64_t id;
    bool primary;
    bool for_graphics; // made in CIG mode
    bool has_patches;  // from sanitizerAddPatches
    unsigned retains;
    unsigned peers; // a bit for each device that it has enabled access to

    CUresult error;  // from a failed kernel
    bool error_seen; // calls fail only once a sync or query has met the error, which keeps runs repeatable

    struct stream *legacy;          // NULL while a primary context is inactive
    struct stream *barrier;         // holds the waits of cuCtxWaitEvent, which every stream follows
    LIST_HEAD(, stream) unknown;    // its streams that have operations not known to be complete
    LIST_HEAD(, stream) unfollowed; // the blocking ones among them whose end the legacy stream does not follow yet
    size_t streams_until_merge;
};

// NULL stands for the current context. These succeed after a kernel has failed.
CUresult context_find(CUcontext handle, struct context **context);

#define ENTER_CONTEXT(context, handle) \
    ENTER();                           \
    struct context *context;           \
    TRY(context_find(handle, &context))

// The current context, for a call that gives it something new.
CUresult context_enter(struct context **context);

// The result of a sync or query.
CUresult context_report(struct context *context);

// Waits for all its work. With `learn`, as a sync does.
void context_wait(struct context *context, bool learn);
