// dlsym cannot serve the hooks: it takes the loader's lock, before glibc 2.34 it allocates, and before 2.36 RTLD_NEXT
// gives a function's oldest version. So the libraries' hash tables are read here.
#include "shim/base/symbols.h"

#include <dlfcn.h>

dlsym_function *symbols_dlsym(void)
{
    static _Atomic(void *) cache;
    return (dlsym_function *)symbols_next(&cache, "dlsym");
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

static bool defines(const struct symbol_index *table, uint32_t index, const char *name)
{
    enum { OLD_VERSION = 0x8000 };
    return table->symbols[index].st_shndx != SHN_UNDEF && table->symbols[index].st_value &&
           !(table->versions && table->versions[index] & OLD_VERSION) &&
           same(table->names + table->symbols[index].st_name, name);
}

struct gnu_hash {
    uint32_t buckets, first_symbol, bloom_words, bloom_shift;
    uintptr_t bloom[];
};

// Both searches return the symbol's index, or 0.
static uint32_t search_gnu(const struct gnu_hash *hashes, const struct symbol_index *table, const char *name)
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

static uint32_t search_system_v(const struct system_v_hash *hashes, const struct symbol_index *table, const char *name)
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

struct symbol_index symbols_index(const struct link_map *library)
{
    return (struct symbol_index){symbols_table(library, DT_SYMTAB), symbols_table(library, DT_STRTAB),
                                 symbols_table(library, DT_VERSYM), symbols_table(library, DT_GNU_HASH),
                                 symbols_table(library, DT_HASH)};
}

const ElfW(Sym) * symbols_find(const struct symbol_index *index, const char *name)
{
    if (!index->symbols || !index->names)
        return NULL;
    uint32_t found = index->gnu        ? search_gnu(index->gnu, index, name)
                     : index->system_v ? search_system_v(index->system_v, index, name)
                                       : 0;
    return found ? &index->symbols[found] : NULL;
}

static const ElfW(Sym) * definition_in(const struct link_map *library, const char *name)
{
    const struct symbol_index index = symbols_index(library);
    return symbols_find(&index, name);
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

// The first library from this one on, besides umguard, that exports the name.
static const struct link_map *first_with(const struct link_map *library, const char *name)
{
    while (library && (library->l_ld == _DYNAMIC || !definition_in(library, name)))
        library = library->l_next;
    return library;
}

unsigned symbols_count_definitions(const char *name)
{
    unsigned count = 0;
    for (const struct link_map *library = _r_debug.r_map; (library = first_with(library, name));
         library = library->l_next)
        count++;
    return count;
}

const struct link_map *symbols_libc_behind(void)
{
    return first_with(symbols_own_library(), "gnu_get_libc_version");
}

// NOLINTNEXTLINE(misc-no-recursion): dlsym itself is an ordinary function
void *symbols_find_next(_Atomic(void *) *cache, const char *name)
{
    const struct link_map *library = first_with(symbols_libc_behind() ? symbols_own_library() : _r_debug.r_map, name);
    const ElfW(Sym) *symbol = library ? definition_in(library, name) : NULL;
    if (!symbol)
        return NULL;
    void *found = ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? symbols_dlsym()(RTLD_NEXT, name)
                                                                  : (void *)(library->l_addr + symbol->st_value);
    atomic_store_explicit(cache, found, memory_order_relaxed);
    return found;
}

void *symbols_find_first(_Atomic(void *) *cache, const char *name)
{
    void *found = symbols_defined_in(first_with(_r_debug.r_map, name), name);
    atomic_store_explicit(cache, found, memory_order_relaxed);
    return found;
}
