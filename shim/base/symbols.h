// Reads the loaded libraries' symbol tables, and finds the functions that umguard's exports stand in front of. Usable
// before any constructor has run.
#pragma once

#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef void *dlsym_function(void *handle, const char *name);

// libc's own dlsym.
dlsym_function *symbols_dlsym(void);

// umguard's own link map. NULL if it was loaded with dlmopen.
const struct link_map *symbols_own_library(void);

// libc's link map, if the loader comes to it after umguard's, as it does when umguard is preloaded. Else NULL.
const struct link_map *symbols_libc_behind(void);

// What the library's dynamic section has for a tag: a number, or 0; a table, or NULL.
size_t symbols_number(const struct link_map *library, long tag);
const void *symbols_table(const struct link_map *library, long tag);

// For several look-ups in one library.
struct symbol_index {
    const ElfW(Sym) * symbols;
    const char *names;
    const ElfW(Half) * versions;
    const struct gnu_hash *gnu;
    const struct system_v_hash *system_v;
};

struct symbol_index symbols_index(const struct link_map *library);

// Both are NULL if the library does not export `name`. For a function that is picked for the CPU, they give the picker.
const ElfW(Sym) * symbols_find(const struct symbol_index *index, const char *name);
void *symbols_defined_in(const struct link_map *library, const char *name);

// How many libraries besides umguard export `name`. The caller must keep dlclose out.
unsigned symbols_count_definitions(const char *name);

// The next definition of `name` after umguard's, remembered in `cache`; or, where umguard was not preloaded, the first.
// NULL if there is none. The search takes no lock, so once the program runs, `name` must be in a library that it
// started with: dlclose can remove those that come later. hooks/exports.c sees to that for the hooks. May run in a
// signal handler and inside malloc, unless the function is one that libc picks for the CPU, as memcpy is.
void *symbols_find_next(_Atomic(void *) *cache, const char *name);

static inline void *symbols_next(_Atomic(void *) *cache, const char *name)
{
    void *found = atomic_load_explicit(cache, memory_order_relaxed);
    return found ? found : symbols_find_next(cache, name);
}

// The first definition besides umguard's, so the executable's if it has one. Only for an ordinary function of libc's.
void *symbols_find_first(_Atomic(void *) *cache, const char *name);

// The function that `find` gives for the name, with its type. Each use looks it up once.
#define CACHED_FUNCTION(find, function, name)                              \
    ({                                                                     \
        static _Atomic(void *) cache;                                      \
        void *cached = atomic_load_explicit(&cache, memory_order_relaxed); \
        (__typeof__(&(function)))(cached ? cached : find(&cache, name));   \
    })
#define NEXT(function) CACHED_FUNCTION(symbols_find_next, function, #function)
#define FIRST(function) CACHED_FUNCTION(symbols_find_first, function, #function)
