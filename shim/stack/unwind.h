// Walks the calling thread's native frames. Keeps no state, and may run in a signal handler.
#pragma once

#include <stddef.h>

#include "shim/stack/stack.h"

// With room for the frames between the unwinder and the program: umguard's own, and a signal's.
enum { WALK_DEPTH = TRACE_DEPTH + 24 };

// Innermost first.
struct walk {
    size_t depth;
    uintptr_t address[WALK_DEPTH];
    const uintptr_t *place[WALK_DEPTH]; // the word of the stack that holds the address; NULL if unknown
    bool framed[WALK_DEPTH];            // the callee's frame pointer pointed to the word below that one
};

// Does what trace_capture does, and also returns the whole walk. The result is the index of `innermost` in the walk,
// or the walk's depth if it is not there.
size_t unwind_trace(struct walk *walk, struct trace *trace, uintptr_t innermost, bool faulted);
