// Which call of which function has an address among its local variables. Keeps no state.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct holder {
    uintptr_t address; // 0 if there is no holder
    uintptr_t top;     // where its frame ends
    uintptr_t function, returns_to;
    uintptr_t stack_top; // where the outermost frame ends
    pid_t thread;        // whose end takes that stack away; 0 for the main thread and a coroutine
};

// Looks among the calling thread's frames.
struct holder holder_of(uintptr_t address);

// Whether that call has surely returned. A later call of the same function, at the same depth, takes its place.
bool holder_has_returned(const struct holder *holder);

// False if the calling thread's frames can all be walked, and no signal has interrupted one.
bool may_be_in_signal_handler(void);
