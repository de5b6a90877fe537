// The one path of every host touch, whether it faulted or came through a hook: find the buffer, ask the model, and let
// the touch in; or, if it is not legal, report it and wait. Called without the guard's lock, unless a signal has
// interrupted its holder; may run in a signal handler. errno is preserved.
#pragma once

#include "shim/guard/guard.h"
#include "shim/signal/fault.h"

struct touch {
    uintptr_t address;
    size_t size;
    enum access access;
    const char *call;     // NULL for a fault
    uintptr_t pc;         // the instruction that faulted, or where the hook returns to
    bool for_copy;        // the driver is about to make it
    bool unsure;          // it may not be made at all, so it is let in without a verdict
    bool frees;           // the call frees or unregisters the memory
    const sigset_t *mask; // the program's, while its signals are held off
};

// For faults_start.
enum outcome touch_fault(const struct fault *fault);

// What a hooked call holds from its first touch until touch_end. Start it zeroed, but for `by_kernel`.
struct use {
    bool by_kernel; // a closed page raises no signal there, it fails the call: so the pages must stay open
    bool sleeps;    // on that memory, in a futex wait
    bool opaque;    // it may use memory that it does not name, or in other ways
    bool guarded;   // some of its memory is
    bool by_driver; // and a limited device's driver closes it, whatever umguard wants
    bool waited;    // in touch_unknown_range
    struct moment end;
};

// Checks one range that the call is about to touch. With no `use`, pages that are closed are left to fault.
void touch_range(const struct touch *touch, struct use *use);

// The call has failed with EFAULT, on memory that umguard cannot name. If that may be because managed memory is locked,
// waits; what is still closed after that, it opens until touch_end. True if the call is worth making again.
bool touch_unknown_range(const struct touch *touch, struct use *use);

// Takes a struct use, as a cancellation handler does.
void touch_end(void *use);
