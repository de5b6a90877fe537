// Hides each of umguard's exports that has no real function behind it. Programs probe for a function with a weak symbol
// or dlsym, and would call a hook that has nothing to call. There is no lock. Not for signal handlers.
#pragma once

#include "hooks/imports.h"

// Makes the loader skip those exports, such as arc4random_buf on an older glibc. If umguard was not preloaded, hides
// all but the umguard_ functions. Call it once, before the program can have started a thread.
void exports_withdraw(void);

// Whether this is a weak import that would be NULL without umguard. Either the loader bound it before
// exports_withdraw, or it is a driver function that no loaded driver has. Call it inside dl_iterate_phdr.
bool exports_mislead(const struct import *import);
