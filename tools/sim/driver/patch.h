// Patched modules, and the Sanitizer API's callbacks for launches, in which a tool gives each launch its data.
#pragma once

#include "tools/sim/driver/base.h"

struct stream;
struct task;

// What one launch does about the accesses of its kernel.
struct patch {
    bool present;
    bool has_data;
    uint64_t data, grid;
};

// Comes before a kernel is queued or captured. It loads the kernel's library and, unless the stream is capturing, runs
// the launch's callback and fills in the task's patch. `executable` and `node` are NULL outside a graph. It may let go
// of the lock, so the caller must hold a reference to the stream.
void patch_launch(struct task *task, struct stream *stream, CUgraphExec executable, CUgraphNode node);
