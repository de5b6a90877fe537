// The one subscriber of the simulated Sanitizer API, and the callbacks that it has enabled.
#pragma once

#include "tools/sim/driver/base.h"
#include "tools/sim/sanitizer/driver_calls.h"

// Runs the callback on this thread, if it is enabled, and lets go of the lock meanwhile.
void subscriber_call(int domain, uint32_t id, const void *details);
