// The managed allocations that umguard serves itself, on pages of their own, from blocks that it gets from the driver.
// The driver knows only the blocks. Called without the records' lock.
#pragma once

#include "shim/cuda/records.h"

// In the current context. `kind` gives the gate, the rule, the attachment and the stack: under keys the memory is the
// driver's managed memory, and else pinned memory in its place. 0 when it cannot be served.
uintptr_t served_allocate(struct buffer_facts kind, size_t size);

cu_result served_free(const struct buffer_facts *buffer, const struct stack *stack);

// Whether the address is in a block, which the driver must never be asked to free.
bool served_holds(uintptr_t address);

// Before a call that may end the context, and after one that did, when its buffers are gone.
void served_keep_open(stream_id context, struct moment *until);
void served_forget(stream_id context);
