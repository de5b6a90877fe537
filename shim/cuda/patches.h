// Has NVIDIA's Sanitizer API patch the program's modules, so that their kernels leave footprints, and gives each launch
// its number in the history. Called without the guard's lock.
#pragma once

#include "shim/driver/sanitizer.h"

// The first takes the loader's lock, and any thread may call it. Then just one calls the second. From then on each
// module is patched as it is loaded.
void patches_load(struct sanitizer *calls);
void patches_start(const struct sanitizer *calls);

// Patches all modules, and those that are loaded later; or takes the patches off. It waits for the GPU.
void patches_set(bool on);

// The context has ended.
void patches_forget(cu_context context);

// kernels=1 was asked for and cannot run. Says why, and ends the process.
__attribute__((noreturn, format(printf, 1, 2))) void patches_fail(const char *format, ...);
