// Corrects each library's imports as it is loaded, for exports.h, optional.h, the driver and RTLD_DEEPBIND. Changes are
// made inside dl_iterate_phdr, under the loader's lock. Not for signal handlers.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

// Whether the program has ever opened a library with RTLD_DEEPBIND.
extern atomic_bool loading_used_deepbind;

// The first call corrects the libraries that the program starts with. False if umguard was not preloaded.
bool loading_start(void);
