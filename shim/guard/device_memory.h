// The program's allocations of device memory, and all that it allocates in a stream. umguard guards none of it. It is
// known so that a race can name its allocation, and so that a free in a stream has a size.
//
// As in records.h, a function needs the guard's lock unless its name begins with guard_.
#pragma once

#include "shim/guard/records.h"

struct device_block {
    struct range range;
    const struct stack *stack;
    bool pooled; // it was allocated in a stream
};

// Takes the place of any block at those addresses.
void guard_add_device_block(struct extent bytes, const struct stack *stack, bool pooled);
void guard_remove_device_blocks(struct extent bytes);

// NULL if there is none.
const struct device_block *device_block_at(uintptr_t address);

// Whether there is one.
bool guard_has_device_block_at(uintptr_t address);

// Its base is 0 if there is none.
struct finding_allocation describe_device_memory(uintptr_t address);

// From now on, a kernel's arguments that point here are among its operands.
void watch_arguments_in(struct extent bytes);
