// What `umguard syncs` wants to know of the frames that lie inside a library, between the user's line and a sync or a
// read of the clock. It is all judged from their names. Keeps no state, and may run in a signal handler.
#pragma once

#include "shim/stack/frames.h"

// The library's own line that asks for the sync, past wrappers such as torch.cuda.synchronize and Kokkos::fence. NULL
// if there are only wrappers. With `python`, only a line of Python will do.
const struct frame *inside_find_line(struct frames inside, bool python);

// Whether the outermost frame is a wrapper that is known to do nothing but sync. False of no frames.
bool inside_only_syncs(struct frames inside);

// Appends the name of the outermost call, or nothing if there is none.
void inside_print_call(struct text *text, struct frames inside);

// Whether the innermost frame is a call such as cudnnCreate, which is given none of the program's memory or streams.
bool inside_makes_handle(struct frames frames);

// Whether the frames read the clock for their caller, as std::chrono and MPI_Wtime do, and not for the library's own
// ends. True of no frames.
bool inside_is_timer(struct frames inside);
