// Changes a loaded library's imports: the slots in which the loader stores the address of each function that it takes
// from another library. Call these inside dl_iterate_phdr, whose lock keeps out dlclose and other threads' changes.
// Not for signal handlers.
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

struct import {
    const struct link_map *library;
    const char *name;
    void *target;     // where it leads; NULL if that is nowhere, or if it is lazy
    bool lazy;        // the loader will look for the function when it is first called
    bool weak;        // the library can do without the function
    bool in_variable; // the slot is one of the library's own variables, initialized with the function's address
};

// Returns what the import should lead to. Returning its `target` leaves it as it is.
typedef void *import_chooser(const struct import *import);

// Calls `choose` for each import, and stores its answer. False if a slot is read-only and cannot be made writable.
bool imports_rebind(const struct dl_phdr_info *library, import_chooser *choose);

// Changes one word that the loader has filled in, even if RELRO has made it read-only. False if that fails.
bool imports_store(const struct dl_phdr_info *library, uintptr_t slot, void *value);

const struct link_map *imports_map_of(const struct dl_phdr_info *library);
