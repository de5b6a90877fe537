// Hooks on functions that a process may lack: those of MPI, liburing and libaio, and those that glibc gained
// after 2.17. Programs probe for such a function with a weak symbol or dlsym, and would take an export of umguard's for
// the real thing. So these hooks are not exported. Instead, an import or a dlsym that has found the real function is
// pointed at its hook. Where umguard cannot be sure which function an import means, it leaves that import unhooked.
//
// The functions here take the loader's lock, and must not run in a signal handler. The hooks themselves may.
#pragma once

#include <stdatomic.h>

#include "hooks/imports.h"
#include "shim/base/symbols.h"

struct optional_hook {
    const char *name;
    void *hook;
    _Atomic(void *) real;        // set before anything can call the hook
    struct optional_hook *other; // whose name starts with the same two letters
};

// Enters a function, which must be declared already, as the hook on `symbol`. The linker gathers the entries in a
// table.
#define OPTIONAL_HOOK(symbol, function)                                                        \
    __attribute__((used, section("optional_hooks"),                                            \
                   aligned(sizeof(void *)))) static struct optional_hook optional_##symbol = { \
        .name = #symbol, .hook = (void *)(function)}

#define OPTIONAL_REAL(symbol) atomic_load_explicit(&optional_##symbol.real, memory_order_relaxed)

// For a library that has just been loaded: binds its imports to the hooks.
void optional_bind(const struct dl_phdr_info *library);

// What should answer a program's dlsym of a hooked function. NULL if libc's dlsym should.
dlsym_function *optional_route(void *handle, const char *name, uintptr_t caller);
