// What a kernel is given. Called without the guard's lock.
#pragma once

#include "shim/cuda/call.h"

enum { MOST_ARGUMENTS = 64 };

// The words among a kernel's arguments that point into guarded memory.
struct arguments {
    bool known;     // there are no others
    bool guarded;   // the arguments themselves lie in guarded memory, and so were not read
    bool unwatched; // some other may point to host memory: see unwatched.h
    size_t count;
    struct operand operands[MOST_ARGUMENTS];
};

// `parameters` and `extra` are cuLaunchKernel's.
void kernel_examine(cu_function function, void *const *parameters, void *const *extra, struct arguments *found);
