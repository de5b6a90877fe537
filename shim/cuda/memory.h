// How buffers begin and end, for both kinds of memory. Called without the guard's lock, unless it says otherwise.
#pragma once

#include "shim/cuda/call.h"

// Guards a buffer in the current context, and tells the user if its pages cannot be closed. False when there is no
// memory.
bool memory_add(struct buffer_facts *buffer);

// With the lock held, in the frame of a call that may end the context: the gate must leave its memory alone meanwhile.
void memory_keep_open(const struct context_record *context);

// After a call that has ended it.
void memory_forget(const struct context_record *context, const struct stack *freed);
