// What a kernel is given. Called without the guard's lock.
#pragma once

#include "shim/cuda/tensor_maps.h"

enum { MOST_ARGUMENTS = 64 };

// The words among a kernel's arguments that point into guarded memory.
struct arguments {
    bool known;     // there are no others
    bool guarded;   // the arguments themselves lie in guarded memory, and so were not read
    bool unwatched; // some other may point to host memory: see unwatched.h. Set only if observing_order()
    size_t count;
    uintptr_t pointers[MOST_ARGUMENTS];
    uint16_t parameters[MOST_ARGUMENTS]; // which one holds each
    uint64_t members;                    // a bit for each that is only a part of its parameter
    struct tensors tensors;              // only with kernels=1
};

// Fills in `arguments->count` operands.
void operands_of(const struct arguments *arguments, struct operand *operands);

// `parameters` and `extra` are cuLaunchKernel's.
void kernel_examine(cu_function function, void *const *parameters, void *const *extra, struct arguments *found);
