// What is known of each kernel: its name, and the sizes of its parameters.
#pragma once

#include "shim/cuda/call.h"

enum { MOST_PARAMETERS = 128 };

// Never freed, and shared by all kernels of the same name and parameters: reloading a module takes no more memory.
struct kernel {
    const char *name; // may be NULL
    bool parameters_known;
    uint16_t count;
    uint16_t sizes[MOST_PARAMETERS];
};

// NULL for NULL, and when there is no memory.
const struct kernel *kernel_find(cu_function function);

// call_make, for a call that may unload modules. The driver may give their kernels' handles to other kernels before it
// returns, so no handle is remembered meanwhile.
cu_result call_make_unloading(const struct driver_call *call);

// A copy of the text that lasts; NULL when there is no memory.
const char *kernel_keep_name(const char *name);
