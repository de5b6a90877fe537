// A loaded library's imports: the slots in which the loader stores the address of each function that it takes from
// another library. The caller must keep the library from being unloaded, and two threads from rebinding it at once.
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
    bool in_variable; // the slot is a variable of the library's, which starts as a pointer to the function
};

// Returns what the import should lead to. Its `target` leaves it as it is.
typedef void *import_chooser(const struct import *import);

const struct link_map *imports_map_of(const struct dl_phdr_info *library);

// Changes one word that the loader has filled in, even if it has made that read-only since. Does nothing if it cannot.
void imports_store(const struct dl_phdr_info *library, uintptr_t slot, void *value);

// False if the slots are read-only and cannot be made writable.
bool imports_rebind(const struct dl_phdr_info *library, import_chooser *choose);
