// What happens to a touch that is not legal: it is reported, and waits for just the work that locks its memory. This
// runs on the touching thread, on a stack of umguard's, with the program's signals held off. Called without the guard's
// lock; may run in a signal handler.
#pragma once

#include "shim/guard/touch.h"
#include "shim/report/finding.h"

struct blocked_touch {
    const struct touch *touch;
    uintptr_t base; // of the buffer
    uint64_t id;
    bool disputed;     // the model calls the touch legal, but a limited device's driver does not
    bool reported;     // it was cured a moment ago, and lost the race with another launch
    bool on_edge;      // the touch is legal, and waits only for the work that keeps its page closed
    uint64_t patience; // for a wait that the touch can do without: how long it may last
};

enum cure {
    CURE_DONE,
    CURE_SKIPPED,     // it could not wait, and its pages were opened anyway
    CURE_INTERRUPTED, // a signal is waiting for the program: let it in, then touch again
    CURE_HOPELESS,    // the fault is the program's
};

enum cure wait_and_cure(const struct blocked_touch *blocked);

// Captures the touch's stack, and works out where it runs. Needs a large stack.
struct finding_touch touch_describe(const struct touch *touch);
