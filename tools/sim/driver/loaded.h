// The code that each context has loaded, as the Sanitizer API sees it. A module is loaded when it is made. A library is
// loaded once for each context, when one of its kernels is first launched or captured there.
#pragma once

#include "tools/sim/driver/context.h"

struct loaded {
    const void *owner; // the program's CUmodule or CUlibrary
    CUmodule handle;   // the same for a module; a library has another in each context
    struct context *context;
    bool leaving;         // the subscriber has been told of its unloading
    bool accesses_chosen; // for patching
    bool patched;
    LIST_ENTRY(loaded) link;
};

// These tell the subscriber, and let go of the lock for that. The second does nothing if the library is loaded there.
void loaded_add_module(CUmodule module, struct context *context);
void loaded_add_library(CUlibrary library, struct context *context);

// NULL if there is none.
struct loaded *loaded_find(const void *owner, const struct context *context);
struct loaded *loaded_find_handle(CUmodule handle);

// These act on all the code of one owner, or of one context; the other argument is NULL. The first tells the subscriber
// that it is about to be unloaded, and lets go of the lock for that.
void loaded_announce_end(const void *owner, const struct context *context);
void loaded_remove(const void *owner, const struct context *context);
