// Reads the calling thread's Python frames from CPython's memory, without its headers. The GIL is not needed: only the
// thread itself changes its frames, and they keep their code objects alive. The copies of the frames are kept in a
// lock-free table. All but python_find may run in a signal handler.
#pragma once

#include "shim/stack/stack.h"

// Looks for an interpreter among the loaded modules.
void python_find(void);

// If the thread has Python frames, puts them in place of the trace's addresses from the interpreter's loop outward.
void python_capture(struct trace *trace);

// A hash of the frames that python_capture would give, at a fraction of its cost.
uint64_t python_fingerprint(void);

// Why a stack that passes through an interpreter has no Python frames, or NULL if nothing is in the way.
const char *python_obstacle(void);
