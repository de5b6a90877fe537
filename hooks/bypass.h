// The driver calls memcpy, ioctl and pthread_mutex_lock many times for each launch. What it does is no touch of the
// program's, so its imports of such functions are pointed past umguard's hooks. The hooks on threads and signals stay:
// the program's callbacks run on the driver's threads. The caller must keep dlclose out.
#pragma once

#include "hooks/imports.h"

// The function behind the hook, or the import's own target.
void *bypass_choose(const struct import *import);
