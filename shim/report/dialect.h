// The calls that a Fix names, as the user would type them. Keeps no state, and may run in a signal handler.
#pragma once

#include "shim/report/diagnosis.h"

struct dialect {
    const char *package;                                                     // a glob for its files
    const char *device, *stream, *legacy_stream, *per_thread_stream, *event; // the syncs
    const char *wait;                                                        // makes one stream wait for another
    const char *pinned;                                                      // allocates pinned memory
    const char *keep;   // keeps a freed block from reuse until another stream is done with it; may be NULL
    const char *pool;   // its name, if it hands the same block to one owner after another
    bool pools_streams; // it makes many streams at once, when the first is asked for
    const char *attach; // NULL where there is only the driver's own call
};

// The dialect of the package that the user's line called, or NULL.
const struct dialect *dialect_called(struct frames frames);

// With `python`, the calls of the package that queued the work, or else made the allocation or the touch.
const struct dialect *dialect_of(const struct diagnosis *diagnosis, bool python);

// Appends the call that gives memory this attachment.
void dialect_print_attach(struct text *text, const struct dialect *dialect, enum attachment attachment);
