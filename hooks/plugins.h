// Binds each library, as it is loaded, to the hooks that the loader does not give it: the optional ones, and all of
// them if it is opened with RTLD_DEEPBIND. A plugin in a namespace of its own has its own libc and driver, and gets a
// notice.
#pragma once

#include <stdbool.h>

// At load: binds the libraries that the program started with. Most have asked for that themselves, but not one that was
// linked with -nostartfiles, and none in a program that was built with -pg.
void plugins_load(void);

// Whether the program has asked for RTLD_DEEPBIND.
bool plugins_bind_deeply(void);
