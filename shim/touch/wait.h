// What becomes of a touch once it has been judged. One that is not legal is reported, and waits for the work that
// locks its memory. That runs on the touching thread, on a stack of umguard's, with the program's signals held off.
// All of it may run in a signal handler.
#pragma once

#include "shim/signal/fault.h"
#include "shim/touch/touch.h"

// What was learnt of a touch under the guard's lock, for use after it.
struct ruling {
    const struct touch *touch;
    bool reported; // it was cured a moment ago, and has lost the race with another launch

    bool waits;
    uintptr_t base; // of the buffer that it waits for
    uint64_t id;
    bool disputed;     // the model calls the touch legal, but a limited device's driver does not
    struct touch edge; // if it has a size: the touch is legal, and waits until this one, of its whole page, would be

    bool observed; // it is legal, and observers must hear of it
    struct buffer_facts buffer;
};

// These need the lock. `buffer` may be NULL for a legal touch.
void rule_legal(struct ruling *ruling, const struct buffer_record *buffer);
void rule_waiting(struct ruling *ruling, const struct buffer_record *buffer);

// Opens the pages of a touch that is not legal but goes ahead, until the next driver call. False if it cannot.
bool open_anyway(const struct buffer_record *buffer, const struct judgement *judgement);

// Opens pages that are closed although they are free: for an observer's sake, or to a thread that lacks their key.
bool open_free(const struct span *span, const struct buffer_record *buffer, const struct touch *touch);

enum cure {
    CURE_NEEDLESS,
    CURE_DONE,
    CURE_SKIPPED,     // it went ahead without the wait
    CURE_INTERRUPTED, // a signal is waiting for the program: let it in, then touch again
    CURE_HOPELESS,    // the fault is the program's
};

// Without the lock: tells the observers, or reports and waits.
enum cure guard_carry_out(const struct ruling *ruling);
