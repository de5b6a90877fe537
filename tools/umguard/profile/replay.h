// Runs the journals' entries through the traffic model. What comes out is *steps*: the things that a profile shows,
// each with its cost.
#pragma once

#include "tools/umguard/common/journals.h"
#include "tools/umguard/profile/traffic.h"

enum step_kind {
    STEP_PROCESS,
    STEP_GAP, // something went unrecorded

    // These are about an allocation.
    STEP_ALLOCATION,
    STEP_PASSED, // to work, for the first time
    STEP_FREE,
    STEP_READ, // a run of touches from one site, which starts at the entry's `address`
    STEP_WRITE,
    STEP_PREFETCH,
    STEP_UPLOAD, // has the name and the stack of its launch

    STEP_LAUNCH,
    STEP_SYNC,
    STEP_CLOSED, // the GPU has become active
    STEP_OPEN,
};

struct profile_step {
    enum step_kind kind;
    const struct journal_entry *entry; // the first that it comes from
    json_int_t pid;
    const char *name, *stack; // as in struct journal_event
    struct cost cost;
};

typedef void step_taker(void *context, const struct profile_step *step);

// Reads the folder's journals. False, after saying why, if some are not whole.
bool profile_replay(const char *folder, step_taker *take, void *context);
