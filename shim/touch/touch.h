// A *touch* is the host's use of guarded memory. It comes as a fault or through a hook, and takes the same path: find
// the buffer, ask the model, and let the touch in; or, if it is not legal, report it and wait.
//
// Called without the guard's lock, unless a signal has interrupted its holder; may run in a signal handler. errno is
// preserved.
#pragma once

#include "shim/guard/buffers.h"

// Puts the fault handler in place, before any memory of this kind is closed.
void touch_start_faults(const struct buffer_kind *kind);

// How a hooked call uses its memory. Start it zeroed, but for `by_kernel`. The call must be in a frame that ends with
// guard_end_openings.
struct call_use {
    bool by_kernel; // a closed page raises no signal there, it fails the call: so the pages must stay open
    bool sleeps;    // on that memory, in a futex wait
    bool opaque;    // it may use memory that it does not name, or in other ways
    bool guarded;   // some of its memory is
    bool by_driver; // and a limited device's driver closes it, whatever umguard wants
    bool waited;    // in touch_unknown_range
};

// Checks one range that the call is about to touch. With no `use`, pages that are closed are left to fault.
void touch_range(const struct touch *touch, struct call_use *use);

// The call has failed with EFAULT, on memory that umguard cannot name. If that may be because managed memory is locked,
// this waits, and opens what is still closed for the rest of the call. True if the call is worth making again.
bool touch_unknown_range(const struct touch *touch, struct call_use *use);
