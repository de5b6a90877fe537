// Corrects each library's imports as it is loaded: see exports.h and optional.h. One that is opened with RTLD_DEEPBIND
// is also bound to umguard's exports again. One in a namespace of its own has its own libc and driver, and gets a
// notice.
#pragma once

#include <stdbool.h>

// Does so for the libraries that the program starts with, the first time that it is called. False if umguard was not
// preloaded.
bool plugins_start(void);

// Whether the program has asked for RTLD_DEEPBIND.
bool plugins_bind_deeply(void);
