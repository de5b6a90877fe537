#include "hooks/exports.h"

#include <string.h>

#include "shim/base/symbols.h"
#include "shim/base/system.h"

enum { MOST_SYMBOLS = 2048 };

// The linker's name for the start of this library.
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

static struct symbol_index exports; // all of them, as they were linked

// symbols_own_library has no answer after dlmopen, where the exports must be withdrawn too.
static struct link_map own_map(void)
{
    return (struct link_map){.l_addr = (uintptr_t)&__ehdr_start, .l_ld = _DYNAMIC};
}

// `libc` is NULL where umguard was not preloaded.
static bool stays(const char *name, const struct symbol_index *libc)
{
    if (strncmp(name, "umguard_", strlen("umguard_")) == 0)
        return true;
    _Atomic(void *) next;
    return libc && (is_driver_name(name) || symbols_find(libc, name) || strcmp(name, "__gmon_start__") == 0 ||
                    strcmp(name, "__asan_default_options") == 0 || symbols_find_next(&next, name));
}

// The table itself shares its pages with code, which a hardened process may not make writable. But the loader finds it
// through the dynamic section at each look-up, and so can be given a copy.
static void replace_symbols(ElfW(Sym) * copy)
{
    ElfW(Dyn) *entry = _DYNAMIC;
    while (entry->d_tag != DT_SYMTAB)
        entry++;
    const struct dl_phdr_info own = {.dlpi_addr = (uintptr_t)&__ehdr_start,
                                     .dlpi_phdr = (const void *)((const char *)&__ehdr_start + __ehdr_start.e_phoff),
                                     .dlpi_phnum = __ehdr_start.e_phnum};
    imports_store(&own, (uintptr_t)&entry->d_un.d_ptr, copy);
}

void exports_withdraw(void)
{
    const struct link_map own = own_map(), *libc = symbols_libc_behind();
    const struct symbol_index in_libc = symbols_index(libc ? libc : &own);
    exports = symbols_index(&own);
    // The second word of a System V hash table, which meson.build asks for, is the number of symbols.
    size_t count = ((const uint32_t *)symbols_table(&own, DT_HASH))[1];
    static ElfW(Sym) copy[MOST_SYMBOLS];
    bool copied = false;
    for (size_t i = 0; i < count && count <= COUNT(copy); i++) {
        const ElfW(Sym) *symbol = &exports.symbols[i];
        if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
            stays(exports.names + symbol->st_name, libc ? &in_libc : NULL))
            continue;
        if (!copied)
            memcpy(copy, exports.symbols, count * sizeof *copy);
        copied = true;
        copy[i].st_value = 0; // the loader passes over such a symbol
    }
    if (copied)
        replace_symbols(copy);
}

bool exports_mislead(const struct import *import)
{
    const struct link_map own = own_map();
    const ElfW(Sym) *symbol = import->weak && import->target ? symbols_find(&exports, import->name) : NULL;
    if (!symbol || (uintptr_t)import->target != own.l_addr + symbol->st_value)
        return false;
    return is_driver_name(import->name) ? !symbols_count_definitions(import->name)
                                        : !symbols_defined_in(&own, import->name);
}
