#include "hooks/imports.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "shim/base/code.h"
#include "shim/base/symbols.h"
#include "shim/base/system.h"

// The relocations that store a function's address.
#if defined(__x86_64__)
enum { FOR_CALL = R_X86_64_JUMP_SLOT, FOR_ADDRESS = R_X86_64_GLOB_DAT, FOR_DATA = R_X86_64_64 };
#elif defined(__aarch64__)
enum { FOR_CALL = R_AARCH64_JUMP_SLOT, FOR_ADDRESS = R_AARCH64_GLOB_DAT, FOR_DATA = R_AARCH64_ABS64 };
#endif

const struct link_map *imports_map_of(const struct dl_phdr_info *library)
{
    const struct link_map *map = _r_debug.r_map;
    while (map && map->l_name != library->dlpi_name)
        map = map->l_next;
    return map;
}

bool imports_store(const struct dl_phdr_info *library, uintptr_t slot, void *value)
{
    // The loader protects a page only if the RELRO segment covers its last byte.
    uintptr_t page = page_floor(slot);
    bool read_only = library_segment(library, PT_GNU_RELRO, page + page_size() - 1);
    if (read_only && system_call(SYS_mprotect, page, page_size(), (long)(PROT_READ | PROT_WRITE)) != 0)
        return false;
    *(void **)slot = value;
    if (read_only)
        system_call(SYS_mprotect, page, page_size(), (long)(PROT_READ));
    return true;
}

// Starts at relocation number `first`.
static bool rebind_table(const struct dl_phdr_info *library, import_chooser *choose, long table_tag, long size_tag,
                         size_t first)
{
    const struct link_map *map = imports_map_of(library);
    const ElfW(Sym) *symbols = symbols_table(map, DT_SYMTAB);
    const char *names = symbols_table(map, DT_STRTAB);
    const ElfW(Rela) *table = symbols_table(map, table_tag);
    size_t count = table ? symbols_number(map, size_tag) / sizeof *table : 0;
    for (size_t i = first; i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        uint64_t type = ELF64_R_TYPE(table[i].r_info);
        if ((type != FOR_CALL && type != FOR_ADDRESS && type != FOR_DATA) || table[i].r_addend ||
            symbol->st_shndx != SHN_UNDEF)
            continue;
        uintptr_t slot = map->l_addr + table[i].r_offset;
        const ElfW(Phdr) *segment = library_segment(library, PT_LOAD, slot);
        if (!segment || !(segment->p_flags & PF_W))
            continue;
        // Until its first call, a lazy import leads to the library's own PLT, which asks the loader.
        bool lazy = type == FOR_CALL && library_holds(library, *(uintptr_t *)slot);
        const struct import import = {.library = map,
                                      .name = names + symbol->st_name,
                                      .target = lazy ? NULL : *(void **)slot,
                                      .lazy = lazy,
                                      .weak = ELF64_ST_BIND(symbol->st_info) == STB_WEAK,
                                      .in_variable = type == FOR_DATA};
        void *chosen = choose(&import);
        if (chosen != import.target && !imports_store(library, slot, chosen))
            return false;
    }
    return true;
}

bool imports_rebind(const struct dl_phdr_info *library, import_chooser *choose)
{
    // The relocations that name no symbol come first, and are skipped: a large library has hundreds of thousands.
    size_t unnamed = symbols_number(imports_map_of(library), DT_RELACOUNT);
    return rebind_table(library, choose, DT_RELA, DT_RELASZ, unnamed) &&
           rebind_table(library, choose, DT_JMPREL, DT_PLTRELSZ, 0);
}
