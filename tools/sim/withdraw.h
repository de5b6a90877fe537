// Lets one file stand for every version of a library.
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

// Hides an exported function from dlsym. The loader passes over a symbol whose value is 0.
static inline void withdraw(void (*function)(void))
{
    Dl_info info;
    ElfW(Sym) *symbol = NULL;
    if (!function || !dladdr1((void *)function, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
        return;
    size_t page_size = (size_t)getpagesize();
    char *page = (char *)&symbol->st_value - (uintptr_t)&symbol->st_value % page_size;
    // Code may share the page, this function included.
    if (mprotect(page, page_size, PROT_READ | PROT_WRITE | PROT_EXEC) == 0) {
        symbol->st_value = 0;
        mprotect(page, page_size, PROT_READ | PROT_EXEC);
    }
}
