// Where a touch is made, which decides whether it can wait. It takes no lock, and all but place_start may run in a
// signal handler.
#pragma once

#include "shim/guard/buffers.h"

// Finds the program's allocator. It takes the loader's lock.
void place_start(void);

// Captures the touch's stack, and works out where it runs. Needs a large stack.
struct finding_touch touch_describe(const struct touch *touch);

enum in_allocator {
    NOT_IN_ALLOCATOR,
    IN_ALLOCATOR,          // which makes the touch itself
    INTERRUPTED_ALLOCATOR, // by the signal handler that makes the touch
};

enum in_allocator place_in_allocator(const struct stack *stack);
