// Each context's table of footprints, in device memory: see kernels/footprints.h. umguard reaches it through a stream
// of its own. Called without the guard's lock, unless a function says otherwise.
#pragma once

#include "shim/cuda/streams.h"
#include "shim/guard/hindsight.h"

// Gives the context a table, if it has none.
void tables_prepare(struct context_record *context);

// With the lock held: a kernel is about to leave footprints in this context's table. 0 if there is none.
cu_pointer tables_use(cu_context context);

// The context has ended, and its table with it.
void tables_forget(const struct context_record *context);

// The rest may be called by one thread at a time, while no kernel is running.

// Reads how full the tables are. The result has the largest count, and the losses of them all.
struct footprint_head tables_measure(void);

// After tables_measure.
void tables_judge(const struct history *history);
void tables_clear(void);
