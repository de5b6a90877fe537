// libc's string functions read whole vectors: on past the end of what they are given, and near a page's end from before
// its start. Such a read can fault on a download's bytes although the string lies beside them. Called with the guard's
// lock held, in a signal handler.
#pragma once

#include "shim/signal/fault.h"

// For a fault of a read by libc: the free byte that it is probably about, or else the fault's own address.
uintptr_t overread_meant_address(const struct fault *fault);
