// The accesses that a kernel's body declares. In a patched kernel they go to the function that umguard runs on a GPU.
// Nothing here needs the lock.
#pragma once

#include "tools/sim/driver/base.h"

struct kernel_task;

// Between these two, this thread runs the kernel. The result is an error if the launch's data led to no table.
void uses_begin(const struct kernel_task *kernel);
CUresult uses_end(void);

// The `access` and `atomic_access` of sim.h.
void uses_note(const void *address, size_t size, bool write);
void uses_note_atomic(const void *address, size_t size, bool write);
