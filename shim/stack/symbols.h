// Turns an instruction's address into its module, function, file and line, and keeps each result in a lock-free table.
// Takes no lock but the one in loader_lock.h, and may run in a signal handler.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shim/stack/modules.h"

// Strings last until the process ends, and are NULL where nothing is known.
struct frame {
    const char *module;
    const char *build_id;
    uintptr_t offset; // in the module or in the Python function's bytecode, else the address
    const char *symbol;
    const char *function; // the symbol, demangled
    const char *file;
    int line;
    bool inlined;    // into the next frame
    bool own;        // in libumguard
    bool executable; // in the executable
    bool entry;      // in its entry point
    bool python;     // with a function, a file and a line, and no module
};

// Innermost first.
struct frames {
    const struct frame *frame;
    size_t count;
};

// More than one frame where functions were inlined, and none when memory has run out. Each address is read once.
// `module` is NULL for an address that lay in none.
struct frames symbols_at(struct module *module, uintptr_t address);
