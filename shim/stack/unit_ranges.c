#include "shim/stack/unit_ranges.h"

#include <link.h>
#include <stddef.h>
#include <stdint.h>

#include "shim/base/system.h"

static THREAD_LOCAL bool mending;

void unit_ranges_mend(bool on)
{
    mending = on;
}

#ifdef HAVE_LIBBACKTRACE
// libbacktrace's struct unit_addrs.
struct unit_range {
    uintptr_t low, high;
    void *unit;
};

// A linker that drops a function, and points at no other copy, gives it the offset 0 or 1 in its module.
static int is_dropped_from(struct dl_phdr_info *module, size_t size, void *range)
{
    (void)size;
    return ((struct unit_range *)range)->low - module->dlpi_addr <= 1;
}

// The ranges are sorted by `low`, and stay so. The search takes the last one that starts at or before an address, so
// each must reach as far as all those before it.
static void ranges_mend(struct unit_range *range, size_t count)
{
    // A long function that was dropped would seem to enclose the module's first real ones.
    for (size_t i = 0; i < count && dl_iterate_phdr(is_dropped_from, &range[i]); i++)
        range[i].high = range[i].low;
    for (size_t i = 1; i < count; i++)
        if (range[i].high <= range[i - 1].high)
            range[i] = range[i - 1];
}

typedef void sort_function(void *table, size_t count, size_t size, int (*compare)(const void *, const void *));
sort_function sort_plainly __asm__("__real_backtrace_qsort");
sort_function sort_and_mend __asm__("__wrap_backtrace_qsort");

// A state that starts sorts one other table with entries of this size: the ELF symbols. Mending spoils that one, but
// only backtrace_syminfo reads it, and umguard never calls that.
void sort_and_mend(void *table, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    sort_plainly(table, count, size, compare);
    if (mending && size == sizeof(struct unit_range))
        ranges_mend(table, count);
}
#endif
