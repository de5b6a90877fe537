#include "hooks/imports.h"

#include <sys/mman.h>

#include "shim/base/code.h"
#include "shim/base/symbols.h"
#include "shim/base/system.h"
#include "shim/base/terms.h"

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

struct rebinding {
    const struct dl_phdr_info *library;
    import_chooser *choose;
    struct extent writable;
    struct extent sealed; // the pages of that which the loader has since made read-only
    bool unsealed;
};

static void find_segments(struct rebinding *rebinding)
{
    const struct dl_phdr_info *library = rebinding->library;
    for (const ElfW(Phdr) *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; part++) {
        uintptr_t start = library->dlpi_addr + part->p_vaddr;
        uintptr_t end = start + part->p_memsz;
        if (part->p_type == PT_GNU_RELRO)
            rebinding->sealed = (struct extent){page_floor(start), page_floor(end)};
        // Some linkers make two, and put them last.
        if (part->p_type == PT_LOAD && part->p_flags & PF_W)
            rebinding->writable = (struct extent){rebinding->writable.start ? rebinding->writable.start : start, end};
    }
}

static bool protect(struct extent pages, int rights)
{
    return mprotect((void *)pages.start, pages.end - pages.start, rights) == 0;
}

static bool store(struct rebinding *rebinding, uintptr_t slot, void *value)
{
    if (!rebinding->unsealed && rebinding->sealed.start <= slot && slot < rebinding->sealed.end) {
        if (!protect(rebinding->sealed, PROT_READ | PROT_WRITE))
            return false;
        rebinding->unsealed = true;
    }
    *(void **)slot = value;
    return true;
}

static void seal_again(const struct rebinding *rebinding)
{
    if (rebinding->unsealed)
        protect(rebinding->sealed, PROT_READ);
}

void imports_store(const struct dl_phdr_info *library, uintptr_t slot, void *value)
{
    struct rebinding rebinding = {.library = library};
    find_segments(&rebinding);
    store(&rebinding, slot, value);
    seal_again(&rebinding);
}

// Skips the first `skipped` relocations.
static bool rebind_table(struct rebinding *rebinding, const struct link_map *library, long table_tag, long size_tag,
                         size_t skipped)
{
    const ElfW(Sym) *symbols = symbols_table(library, DT_SYMTAB);
    const char *names = symbols_table(library, DT_STRTAB);
    const ElfW(Rela) *table = symbols_table(library, table_tag);
    size_t count = table ? symbols_number(library, size_tag) / sizeof *table : 0;
    for (size_t i = skipped; i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        uint64_t type = ELF64_R_TYPE(table[i].r_info);
        uintptr_t slot = library->l_addr + table[i].r_offset;
        if ((type != FOR_CALL && type != FOR_ADDRESS && type != FOR_DATA) || table[i].r_addend ||
            symbol->st_shndx != SHN_UNDEF || slot < rebinding->writable.start || slot >= rebinding->writable.end)
            continue;
        // Until its first call, a lazy import leads to code of the library's own that asks the loader.
        bool lazy = type == FOR_CALL && library_holds(rebinding->library, *(uintptr_t *)slot);
        const struct import import = {.library = library,
                                      .name = names + symbol->st_name,
                                      .target = lazy ? NULL : *(void **)slot,
                                      .lazy = lazy,
                                      .weak = ELF64_ST_BIND(symbol->st_info) == STB_WEAK,
                                      .in_variable = type == FOR_DATA};
        void *chosen = rebinding->choose(&import);
        if (chosen != import.target && !store(rebinding, slot, chosen))
            return false;
    }
    return true;
}

bool imports_rebind(const struct dl_phdr_info *library, import_chooser *choose)
{
    struct rebinding rebinding = {.library = library, .choose = choose};
    const struct link_map *map = imports_map_of(library);
    find_segments(&rebinding);
    // The relocations that name no symbol come first. A large library has hundreds of thousands.
    bool done = rebind_table(&rebinding, map, DT_RELA, DT_RELASZ, symbols_number(map, DT_RELACOUNT)) &&
                rebind_table(&rebinding, map, DT_JMPREL, DT_PLTRELSZ, 0);
    seal_again(&rebinding);
    return done;
}
