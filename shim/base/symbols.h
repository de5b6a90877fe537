// Finds the functions that umguard's exports stand in front of. Usable before any constructor has run.
#pragma once

#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef void *dlsym_function(void *handle, const char *name);

// libc's own dlsym.
dlsym_function *symbols_dlsym(void);

// umguard's own link map. NULL if it was loaded with dlmopen.
const struct link_map *symbols_own_library(void);

// As much of a library's link map as the functions below need.
struct link_map symbols_map_of(const struct dl_phdr_info *library);

// What the library's dynamic section has for a tag: a number, or 0; a table, or NULL.
size_t symbols_number(const struct link_map *library, long tag);
const void *symbols_table(const struct link_map *library, long tag);

// NULL if the library does not export `name`. For a function that is picked for the CPU, this is the picker.
void *symbols_defined_in(const struct link_map *library, const char *name);

// Whether the loader finds umguard's exports before libc's, as it does when umguard is preloaded. If not, umguard's own
// calls still come through its hooks, and the "next" definition below is the first in the process.
bool symbols_precede_libc(void);

// The next definition of `name` after umguard's, remembered in `cache`. It must be a function that every glibc has:
// the search takes no lock, which is safe only as long as it ends before the libraries that dlclose can remove.
// May run in a signal handler and inside malloc, unless the function is one that libc picks for the CPU, as memcpy is.
void *symbols_find_next(_Atomic(void *) *cache, const char *name);

static inline void *symbols_next(_Atomic(void *) *cache, const char *name)
{
    void *found = atomic_load_explicit(cache, memory_order_relaxed);
    return found ? found : symbols_find_next(cache, name);
}

#define NEXT(name)                                        \
    ({                                                    \
        static _Atomic(void *) cache;                     \
        (__typeof__(&(name)))symbols_next(&cache, #name); \
    })
