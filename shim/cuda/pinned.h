// What the rest of this folder needs of the program's pinned memory. Called without the records' lock.
#pragma once

#include "shim/cuda/records.h"

// GATE_PINNED, or GATE_NONE with a notice where that would not be safe.
enum gate_kind pinned_gate(void);

// For memory that the driver has just allocated from a host pool.
void pinned_track_pooled(const struct driver_call *call, uintptr_t start, size_t size);

// Reports, and waits for, the copies that still use a buffer which the call is about to free.
void pinned_check_free(const struct driver_call *call, const struct buffer_facts *buffer);
