// Lets one file stand for every version of a library.
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// `place` is in one of this library's read-only tables, and does not cross a page.
static inline void withdraw_store(void *place, const void *value, size_t size)
{
    size_t page_size = (size_t)getpagesize();
    char *page = (char *)place - (uintptr_t)place % page_size;
    // Code may share the page, this function included.
    if (mprotect(page, page_size, PROT_READ | PROT_WRITE | PROT_EXEC) == 0) {
        memcpy(place, value, size);
        mprotect(page, page_size, PROT_READ | PROT_EXEC);
    }
}

static inline void *withdraw_table(long tag, uintptr_t base)
{
    const ElfW(Dyn) *entry = _DYNAMIC;
    while (entry->d_tag != tag)
        entry++;
    // The loader leaves the address relative where the section is read-only.
    return (void *)(entry->d_un.d_ptr < base ? base + entry->d_un.d_ptr : entry->d_un.d_ptr);
}

// Hides an exported function from dlsym. An import that the loader binds later gets `stand_in`, or with NULL is an
// error.
static inline void withdraw(void (*function)(void), int (*stand_in)(void))
{
    Dl_info info;
    ElfW(Sym) *symbol = NULL;
    if (!function || !dladdr1((void *)function, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
        return;
    uintptr_t base = (uintptr_t)info.dli_fbase;
    // The loader passes over a symbol whose value is 0.
    ElfW(Addr) value = stand_in ? (uintptr_t)stand_in - base : 0;
    withdraw_store(&symbol->st_value, &value, sizeof value);

    // dlsym passes over a hidden version. An import with no version takes a library's first one, hidden or not.
    const ElfW(Half) hidden_first_version = 0x8002;
    ElfW(Half) *versions = withdraw_table(DT_VERSYM, base);
    const ElfW(Sym) *symbols = withdraw_table(DT_SYMTAB, base);
    withdraw_store(&versions[symbol - symbols], &hidden_first_version, sizeof hidden_first_version);
}
