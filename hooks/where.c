// The exports of umguard.h.
#include "shim/observers/where.h"

#include <errno.h>
#include <link.h>

#include "hooks/sanitizer.h"
#include "shim/cuda/served.h"
#include "shim/observers/residence.h"

// umguard.h calls us when the program loads, so that no touch is missed. The Fortran module cannot, so we search the
// program's read-only data for the name that it passes to dlsym. That lies before the kernels, which may be huge.
static int search_program(struct dl_phdr_info *program, size_t size, void *unused)
{
    static const char name[] = "umguard_describe";
    enum { MOST_SEARCHED = 8 << 20 };
    (void)size, (void)unused;
    for (const ElfW(Phdr) *part = program->dlpi_phdr; part < program->dlpi_phdr + program->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && (part->p_flags & (PF_R | PF_W)) == PF_R &&
            NEXT(memmem)((void *)(program->dlpi_addr + part->p_vaddr), smaller(part->p_filesz, MOST_SEARCHED), name,
                         sizeof name - 1))
            residence_start();
    return 1;
}

// A sanitizer's memmem would report the gaps between the constants as overflows. This test misses a sanitizer that is
// linked statically, so search_program calls the memmem after umguard's library, which is then libc's.
static void look_for_fortran_module(void)
{
    if (!__sanitizer_print_stack_trace)
        dl_iterate_phdr(search_program, NULL);
}

__attribute__((constructor)) static void at_load(void)
{
    guard_when_starting(look_for_fortran_module);
}

static enum umguard_kind ask_driver(uintptr_t address)
{
    if (self.in_driver || self.in_callback)
        return UMGUARD_UNKNOWN;
    if (driver_pointer_attribute(address, DRV_POINTER_IS_MANAGED))
        return UMGUARD_MANAGED;
    uint64_t type = driver_pointer_attribute(address, DRV_POINTER_MEMORY_TYPE);
    return type == DRV_MEMORY_HOST ? UMGUARD_PINNED : type ? UMGUARD_DEVICE : UMGUARD_ORDINARY;
}

// A debugger may have stopped this thread while it holds one of our locks. The answer is then UMGUARD_UNKNOWN.
static void look_up(struct answer *answer)
{
    if (self.locks || guard_status.phase == PHASE_OFF)
        return;
    residence_start();
    if (!guard_running() && (self.in_driver || !driver_symbol("cuInit") || !cuda_start()))
        answer->info.kind = UMGUARD_ORDINARY;
    else if (!where_managed(answer))
        answer->info.kind = served_holds(answer->address) ? UMGUARD_VACANT : (int)ask_driver(answer->address);
}

size_t umguard_describe(const void *pointer, struct umguard_info *info, size_t size)
{
    if (!size) {
        residence_start();
        return 0;
    }
    int error = errno;
    struct answer answer = {.address = (uintptr_t)pointer};
    look_up(&answer);
    size_t known = smaller(size, sizeof answer.info);
    memset(info, 0, size);
    memcpy(info, &answer.info, known);
    errno = error;
    return known;
}

void umguard_print(const void *pointer)
{
    int error = errno;
    struct answer answer = {.address = (uintptr_t)pointer};
    guard_load();
    look_up(&answer);
    where_print(&answer);
    errno = error;
}
