// The one rule for waiting. A touch waits for the work that locks its memory, however long that takes, for as long as
// that work makes progress. When it makes none:
//
//     The wait is stuck on         Some work may use the buffer           None can
//     a running callback           wait, as for a kernel                  go ahead after a moment
//     a kernel, past wait_limit    go ahead, unless policy forbids it     go ahead
//
// In the modes that report, a copy that the host may be holding back gets only a second.
//
// A running callback may want a lock that the touching thread holds, and a kernel may be waiting for the host. A touch
// goes ahead only where the gate allows, and only once it has waited for all the work that is not stuck. pointers.h
// says what work may use. Called with the guard's lock held; may run in a signal handler.
#pragma once

#include "shim/guard/buffers.h"

enum decision { DECISION_LEGAL, DECISION_WAIT, DECISION_GO_AHEAD };

// What is in one touch's way.
struct obstacle {
    const struct stack *site; // of the touch
    uint64_t began;           // the time at which its wait began
    uint64_t horizon;         // it waits for work behind a callback only up to this time on the model's clock
    bool may_be_correct;      // the program may know that the work is done, or that it may touch the memory meanwhile
    bool held_back;           // see copy_may_be_held_back

    // What to ask the driver next: about the work that the touch needs, and about the first step towards that.
    struct mark awaited, step;
    uint64_t unfinished_at; // the caller sets this to the time at which it asked, if neither was done

    struct mark user;         // work that may use the buffer
    struct finding_work work; // of `step`
    bool past_limit;          // that has made no progress for wait_limit
    bool behind_callback;     // some of the work is, so the memory will be free for a while before it is done
    bool sleeps;              // the program has asked that its waits do not spin
};

// Also holds back the launches that would lock the buffer again.
enum decision obstacle_find(struct obstacle *obstacle, struct buffer_record *buffer, const struct touch *touch,
                            bool on_edge);
