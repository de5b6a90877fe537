// dlsym cannot serve the hooks: it takes the loader's lock, before glibc 2.34 it allocates, and before 2.36 RTLD_NEXT
// gives a function's oldest version. So the libraries' hash tables are read here.
#include "shim/base/symbols.h"

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

dlsym_function *symbols_dlsym(void)
{
    static _Atomic(void *) cache;
    return (dlsym_function *)symbols_next(&cache, "dlsym");
}

struct link_map symbols_map_of(const struct dl_phdr_info *library)
{
    struct link_map map = {.l_addr = library->dlpi_addr};
    for (const ElfW(Phdr) *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; part++)
        if (part->p_type == PT_DYNAMIC)
            map.l_ld = (ElfW(Dyn) *)(library->dlpi_addr + part->p_vaddr);
    return map;
}

size_t symbols_number(const struct link_map *library, long tag)
{
    for (const ElfW(Dyn) *entry = library->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

const void *symbols_table(const struct link_map *library, long tag)
{
    uintptr_t address = symbols_number(library, tag);
    // The loader leaves the address relative where the section is read-only.
    return (const void *)(address && address < library->l_addr ? library->l_addr + address : address);
}

// Not strcmp, which a sanitizer may be about to set up.
static bool same(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

struct symbol_table {
    const ElfW(Sym) * symbols;
    const char *names;
    const ElfW(Half) * versions;
};

static bool defines(const struct symbol_table *table, uint32_t index, const char *name)
{
    enum { OLD_VERSION = 0x8000 };
    return table->symbols[index].st_shndx != SHN_UNDEF && !(table->versions && table->versions[index] & OLD_VERSION) &&
           same(table->names + table->symbols[index].st_name, name);
}

struct gnu_hash {
    uint32_t buckets, first_symbol, bloom_words, bloom_shift;
    uintptr_t bloom[];
};

// Both searches return the symbol's index, or 0.
static uint32_t search_gnu(const struct gnu_hash *hashes, const struct symbol_table *table, const char *name)
{
    const uint32_t *buckets = (const uint32_t *)(hashes->bloom + hashes->bloom_words);
    const uint32_t *chain = buckets + hashes->buckets - hashes->first_symbol;
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    uint32_t index = hashes->buckets ? buckets[hash % hashes->buckets] : 0;
    while (index && !defines(table, index, name))
        index = chain[index] & 1 ? 0 : index + 1;
    return index;
}

struct system_v_hash {
    uint32_t buckets, symbols;
    uint32_t firsts[]; // of each bucket, and then each symbol's successor
};

static uint32_t search_system_v(const struct system_v_hash *hashes, const struct symbol_table *table, const char *name)
{
    uint32_t hash = 0;
    for (const char *letter = name; *letter; letter++) {
        hash = (hash << 4) + (unsigned char)*letter;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    uint32_t index = hashes->buckets ? hashes->firsts[hash % hashes->buckets] : 0;
    while (index && !defines(table, index, name))
        index = hashes->firsts[hashes->buckets + index];
    return index;
}

static const ElfW(Sym) * definition_in(const struct link_map *library, const char *name)
{
    const struct symbol_table table = {symbols_table(library, DT_SYMTAB), symbols_table(library, DT_STRTAB),
                                       symbols_table(library, DT_VERSYM)};
    const struct gnu_hash *gnu = symbols_table(library, DT_GNU_HASH);
    const struct system_v_hash *system_v = gnu ? NULL : symbols_table(library, DT_HASH);
    uint32_t index = gnu ? search_gnu(gnu, &table, name) : system_v ? search_system_v(system_v, &table, name) : 0;
    return index ? &table.symbols[index] : NULL;
}

void *symbols_defined_in(const struct link_map *library, const char *name)
{
    const ElfW(Sym) *symbol = definition_in(library, name);
    return symbol ? (void *)(library->l_addr + symbol->st_value) : NULL;
}

const struct link_map *symbols_own_library(void)
{
    const struct link_map *library = _r_debug.r_map;
    while (library && library->l_ld != _DYNAMIC)
        library = library->l_next;
    return library;
}

// Searches from `*library` on, and leaves it at the one that has the name.
static const ElfW(Sym) * definition_from(const struct link_map **library, const char *name)
{
    for (; *library; *library = (*library)->l_next) {
        const ElfW(Sym) *symbol = (*library)->l_ld == _DYNAMIC ? NULL : definition_in(*library, name);
        if (symbol)
            return symbol;
    }
    return NULL;
}

bool symbols_precede_libc(void)
{
    const struct link_map *library = symbols_own_library();
    return definition_from(&library, "gnu_get_libc_version");
}

// NOLINTNEXTLINE(misc-no-recursion): dlsym itself is an ordinary function
void *symbols_find_next(_Atomic(void *) *cache, const char *name)
{
    const struct link_map *library = symbols_precede_libc() ? symbols_own_library() : _r_debug.r_map;
    const ElfW(Sym) *symbol = definition_from(&library, name);
    if (!symbol)
        return NULL;
    void *found = ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? symbols_dlsym()(RTLD_NEXT, name)
                                                                  : (void *)(library->l_addr + symbol->st_value);
    atomic_store_explicit(cache, found, memory_order_relaxed);
    return found;
}
