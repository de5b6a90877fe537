// A function that a process lacks without umguard must be absent with it too: programs probe for one with a weak symbol
// or dlsym, and then call it. Not for signal handlers.
#pragma once

#include "hooks/imports.h"

// Takes back each export that has no function behind it, such as arc4random_buf on an older glibc, so that the loader
// no longer finds it. Where umguard was not preloaded, takes back all but its own interface. Call it once, before the
// program can have started a thread.
void exports_withdraw(void);

// Whether this weak import has found an export that it should not have: one that was withdrawn too late for it, or a
// driver hook with no driver that has the function. The caller must keep dlclose out.
bool exports_mislead(const struct import *import);

static inline bool is_driver_name(const char *name)
{
    return name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
}
