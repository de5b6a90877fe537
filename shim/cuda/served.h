// The managed allocations that umguard serves itself, on pages of their own, from blocks that it gets from the driver.
// The driver knows only the blocks. Called without the guard's lock.
#pragma once

#include "shim/cuda/streams.h"

// In the current context. `buffer` gives the kind, the attachment and the stack. 0 when it cannot be served.
uintptr_t served_allocate(struct buffer_facts buffer, size_t size);

cu_result served_free(const struct buffer_facts *buffer, const struct stack *stack);

// Whether the address is in a block, which the driver must never be asked to free.
bool served_holds(uintptr_t address);

// For memory_keep_open, with the lock held, and for memory_forget.
void served_keep_open(const struct context_record *context);
void served_forget(const struct context_record *context);
