#include "shim/base/code.h"

#include <string.h>

#include "shim/base/system.h"

struct code {
    _Atomic uintptr_t start, end;
};

// WSL2 splits the driver into a loader and the rest, and a few other set-ups put a thin library in front of it.
static struct code driver_code[8];
static struct code libc_code;

bool code_in_driver(uintptr_t address)
{
    for (size_t i = 0; i < COUNT(driver_code) && driver_code[i].start; i++)
        if (driver_code[i].start <= address && address < driver_code[i].end)
            return true;
    return false;
}

bool code_in_libc(uintptr_t address)
{
    return libc_code.start <= address && address < libc_code.end;
}

// Linkers put the dynamic section after the code.
bool code_in_umguard(uintptr_t address)
{
    return (uintptr_t)&__ehdr_start <= address && address < (uintptr_t)_DYNAMIC;
}

// False if the slot holds other code.
static bool fill(struct code *slot, uintptr_t start, uintptr_t end)
{
    uintptr_t taken = 0;
    if (!atomic_compare_exchange_strong(&slot->start, &taken, start) && taken != start)
        return false;
    slot->end = end;
    return true;
}

static bool named(const char *path, const char *prefix)
{
    const char *slash = strrchr(path, '/');
    return strncmp(slash ? slash + 1 : path, prefix, strlen(prefix)) == 0;
}

bool code_is_driver_file(const char *path)
{
    return named(path, "libcuda.so");
}

// Before 2.34, glibc came in parts.
bool code_is_libc_file(const char *path)
{
    return named(path, "libc.so") || named(path, "libdl.so") || named(path, "libpthread.so") || named(path, "librt.so");
}

static int note_object(struct dl_phdr_info *object, size_t size, void *function)
{
    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        uintptr_t end = start + segment->p_memsz;
        if (code_is_driver_file(object->dlpi_name) || (start <= (uintptr_t)function && (uintptr_t)function < end)) {
            for (size_t slot = 0; slot < COUNT(driver_code) && !fill(&driver_code[slot], start, end);)
                slot++;
        } else if (named(object->dlpi_name, "libc.so")) {
            fill(&libc_code, start, end);
        }
    }
    return 0;
}

void code_find(const void *function)
{
    if (!code_in_driver((uintptr_t)function))
        dl_iterate_phdr(note_object, (void *)function);
}
