// Calls that never return, because a signal's handler leaves them with siglongjmp.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Calls memcpy between the bytes and a page that has no rights, and jumps out of it at the fault.
void jumps_leave_memcpy(void *bytes, size_t size, bool writes);
