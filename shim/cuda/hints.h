// What the rest of this folder needs of the hints. Called without the guard's lock.
#pragma once

#include "shim/cuda/call.h"

// Drops what the program has advised about a buffer that is gone.
void hints_forget(const struct buffer_facts *buffer);

// Warns that a limited device refuses the call. `bytes` is the managed memory that it names.
void warn_of_refusal(const struct driver_call *call, enum refusal refusal, struct extent bytes);
