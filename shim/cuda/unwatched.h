// Whether work is given host memory that is no guarded buffer, so that the host's touches of it cannot be seen. Asks
// the driver, and is for `umguard syncs` alone.
#pragma once

#include "shim/cuda/launch.h"

// `address` is an end of a copy or fill, or 0 for an array.
bool unwatched_by_copy(uintptr_t address);

// `word` is part of a kernel's arguments, and need not be a pointer.
bool unwatched_by_kernel(uintptr_t word);

bool unwatched_by_arguments(const struct arguments *arguments);

// CUDA has allocated or released something, so an address may mean something else now.
void unwatched_forget(void);
