#include "hooks/bypass.h"

#include <string.h>

#include "shim/base/symbols.h"
#include "shim/base/system.h"

// clang-format off
static const char *const names[] = {
#define LIBC(result, symbol, ...) #symbol,
#define ALIAS LIBC
#define SYSTEM LIBC
#include "hooks/libc.def"
    "ioctl", "syscall", "clock_gettime", "gettimeofday",
    "memcpy", "memmove", "memset", "__memcpy_chk", "__memmove_chk", "__memset_chk",
};
// clang-format on

// A lazy import is bound here in the loader's place, so no library but libc may have the function.
static bool leads_to_hook(const struct import *import)
{
    return import->lazy ? symbols_count_definitions(import->name) == 1
                        : import->target && import->target == symbols_defined_in(symbols_own_library(), import->name);
}

void *bypass_choose(const struct import *import)
{
    for (size_t i = 0; i < COUNT(names) && !import->in_variable; i++) {
        _Atomic(void *) next;
        if (strcmp(names[i], import->name) == 0 && leads_to_hook(import) && symbols_find_next(&next, import->name))
            return next;
    }
    return import->target;
}
