// Journals what a process that `umguard profile` runs does with managed memory. The command works out the traffic.
#pragma once

#include <stdbool.h>

// After guard_load, and before the guard starts: becomes an observer if the environment asks for that.
void profile_load(void);

bool profile_wanted(void);
