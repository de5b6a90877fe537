// Tells whether an address is in the code of the CUDA driver, of libc or of umguard. There is no lock. All but
// code_find may run in a signal handler.
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Finds the driver and libc among the loaded libraries. `function` is one of the driver's, or NULL.
void code_find(const void *function);

// The linker's name for the start of umguard's own file.
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

bool code_in_driver(uintptr_t address);
bool code_in_libc(uintptr_t address);
bool code_in_umguard(uintptr_t address);

// The library's program header of that type which covers the address, or NULL.
static inline const ElfW(Phdr) * library_segment(const struct dl_phdr_info *library, ElfW(Word) type, uintptr_t address)
{
    for (const ElfW(Phdr) *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; part++)
        if (part->p_type == type && address - (library->dlpi_addr + part->p_vaddr) < part->p_memsz)
            return part;
    return NULL;
}

static inline bool library_holds(const struct dl_phdr_info *library, uintptr_t address)
{
    return library_segment(library, PT_LOAD, address);
}

// These two go by the file's name.
bool code_is_driver_file(const char *path);
bool code_is_libc_file(const char *path);
