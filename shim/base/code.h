// Where the code of the CUDA driver, libc and umguard lies. Lock-free; the questions may be asked in a signal handler.
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

// Looks for them among the loaded libraries. `function` is one of the driver's, or NULL.
void code_find(const void *function);

bool code_in_driver(uintptr_t address);
bool code_in_libc(uintptr_t address);
bool code_in_umguard(uintptr_t address);

// Whether the address lies in any loaded part of the library.
static inline bool library_holds(const struct dl_phdr_info *library, uintptr_t address)
{
    for (const ElfW(Phdr) *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && address - (library->dlpi_addr + part->p_vaddr) < part->p_memsz)
            return true;
    return false;
}

// By a library's name alone.
bool code_is_driver_file(const char *path);
bool code_is_libc_file(const char *path);
