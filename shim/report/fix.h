// A Fix is the change to the program that removes a finding, as a list of steps that are all needed. The guard works
// the steps out, and this module puts them into words. Keeps no state, and may run in a signal handler.
#pragma once

#include "shim/report/diagnosis.h"

enum fix_action {
    FIX_SYNC_STREAM,
    FIX_SYNC_EVENT,
    FIX_SYNC_DEVICE,     // only `stream.device` is used
    FIX_WAIT,            // `stream` waits, through an event, for `leader`
    FIX_ATTACH,          // in `stream`
    FIX_MOVE_TOUCH,      // out of a capture, a host node or a copy
    FIX_USE_FREE_MEMORY, // keep the data in memory that the work does not lock
    FIX_KEEP_ALLOCATION,
    FIX_REPLACE_CALL,
    FIX_SPLIT_BATCH,
    FIX_ADD_DEPENDENCY, // between two nodes of a graph
    FIX_KEEP_SOURCE,    // the host memory of a copy
};

enum fix_moment {
    BEFORE_TOUCH,
    BEFORE_DESTROY, // of the step's stream
    BEFORE_CAPTURE,
    AFTER_CAPTURE,
    BEFORE_CALLBACK, // before the callback that makes the touch is queued
    AFTER_CALLBACK,
    BEFORE_LAUNCH, // of a kernel that is given memory which its stream cannot see
    AFTER_LAUNCH,
};

struct fix_step {
    enum fix_action action;
    enum fix_moment moment;
    struct stream_name stream, leader;
    uintptr_t event;
    enum attachment attachment;
    const struct stack *work; // the latest work that the step waits for; may be NULL
};

enum { MOST_FIX_STEPS = 12 };

struct fix {
    struct fix_step steps[MOST_FIX_STEPS];
    unsigned count;
    const struct stack *latest; // of all the work that the steps wait for; may be NULL
    const struct stack *last;   // the latest work in the streams that they wait for; may be NULL
    uint64_t clock;             // stays the same for as long as nothing is queued; 0 if it is not known
    bool attach_is_useless;     // the stream that uses the memory is among those
    bool device_sync_fits;      // a device sync would wait for no more work than the steps do
    bool other_threads;         // other threads queued some of that work, and may queue more
};

// The steps that the guard gave, or else the default for this kind of finding.
struct fix fix_of(const struct finding *finding);

// Appends what a step does, without its moment.
void fix_print_action(struct text *text, const struct diagnosis *diagnosis, const struct fix_step *step);

// Appends the advice that follows "Fix: ", with no newline.
void fix_print(struct text *text, const struct diagnosis *diagnosis);
