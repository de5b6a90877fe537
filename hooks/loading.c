#include "hooks/loading.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "hooks/exports.h"
#include "hooks/optional.h"
#include "hooks/trampoline.h"
#include "shim/base/code.h"
#include "shim/base/symbols.h"
#include "shim/guard/guard.h"
#include "shim/report/report.h"
#include "shim/signal/key_rights.h"

atomic_bool loading_used_deepbind;

ROUTE void *route_dlopen(const char *path, int flags)
{
    if (path && flags & RTLD_DEEPBIND)
        loading_used_deepbind = true;
    return (void *)NEXT(dlopen);
}
TRAMPOLINE(dlopen, route_dlopen);

ROUTE void *route_dlmopen(Lmid_t namespace, const char *path, int flags)
{
    route_dlopen(path, flags);
    if (path && namespace != LM_ID_BASE && !(flags & RTLD_NOLOAD)) {
        guard_load();
        report_lost_coverage("%s is loaded with dlmopen, into a namespace that umguard is not in: what it does with "
                             "CUDA is not checked",
                             path);
    }
    return (void *)NEXT(dlmopen);
}
TRAMPOLINE(dlmopen, route_dlmopen);

// A library that is opened with RTLD_DEEPBIND finds libc and the driver before umguard, so it is pointed at the hooks
// here. If some other library defines the name too, the import is left alone: the flag may be meant to reach that one.
static void *choose_for_deepbind(const struct import *import)
{
    const struct link_map *umguard = symbols_own_library();
    if (import->library == umguard || code_is_driver_file(import->library->l_name) || !(import->target || import->lazy))
        return import->target;
    void *hook = symbols_defined_in(umguard, import->name);
    for (const struct link_map *library = _r_debug.r_map; hook && library; library = library->l_next)
        if (library != umguard && symbols_find(library, import->name) && !code_is_libc_file(library->l_name) &&
            !code_is_driver_file(library->l_name) && strcmp(library->l_name, "linux-vdso.so.1") != 0)
            return import->target;
    return hook ? hook : import->target;
}

// The driver calls these many times for each launch, and none of that is the program's touch. So its imports of them
// bypass the hooks. The hooks on threads and signals stay, because the program's callbacks run on the driver's threads.
// clang-format off
static const char *const bypassed[] = {
#define LIBC(result, symbol, ...) #symbol,
#define ALIAS LIBC
#define SYSTEM LIBC
#include "hooks/libc.def"
    "ioctl", "syscall", "clock_gettime", "gettimeofday",
    "memcpy", "memmove", "memset", "__memcpy_chk", "__memmove_chk", "__memset_chk",
};
// clang-format on

// For a lazy import, umguard must predict the loader's choice. It can if only libc has the function.
static bool leads_to_hook(const struct import *import)
{
    return import->lazy ? symbols_count_definitions(import->name) == 1 : code_in_umguard((uintptr_t)import->target);
}

static void *choose_for_driver(const struct import *import)
{
    for (size_t i = 0; i < COUNT(bypassed) && !import->in_variable; i++) {
        _Atomic(void *) next;
        if (strcmp(bypassed[i], import->name) == 0 && leads_to_hook(import) && symbols_find_next(&next, import->name))
            return next;
    }
    return import->target;
}

static void *choose_for_any_library(const struct import *import)
{
    if (exports_mislead(import))
        return NULL;
    return code_is_driver_file(import->library->l_name) ? choose_for_driver(import) : optional_choose(import);
}

// A library that is built without the usual start-up code never calls __gmon_start__. And one library's constructor may
// call into another whose turn has not come. So the libraries that the program starts with are all corrected at once.
static int bind_at_start(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size, (void)unused;
    imports_rebind(library, choose_for_any_library);
    return 0;
}

static int bind_caller(struct dl_phdr_info *library, size_t size, void *caller)
{
    (void)size;
    if (!library_holds(library, (uintptr_t)caller))
        return 0;
    optional_notice(imports_map_of(library), false);
    // A library that was opened without RTLD_DEEPBIND leads to the hooks already, so the second pass leaves it alone.
    if (!imports_rebind(library, choose_for_any_library) ||
        (loading_used_deepbind && !imports_rebind(library, choose_for_deepbind))) {
        guard_load();
        report_lost_coverage("%s cannot be bound to umguard's hooks: its calls may not be checked", library->dlpi_name);
    }
    return 1;
}

bool loading_start(void)
{
    static bool started, preloaded;
    if (started)
        return preloaded;
    started = true;
    preloaded = symbols_libc_behind();
    int error = errno;
    exports_withdraw();
    if (preloaded) {
        key_rights_start();
        for (const struct link_map *library = _r_debug.r_map; library; library = library->l_next)
            optional_notice(library, true);
        dl_iterate_phdr(bind_at_start, NULL);
    }
    errno = error;
    return preloaded;
}

// This is gprof's entry point. Every library's start-up code calls it if it exists, after relocation and before that
// library's constructors. So umguard can correct the imports before a constructor probes for a function.
EXPORT void __gmon_start__(void);
void __gmon_start__(void)
{
    int error = errno;
    if (loading_start())
        dl_iterate_phdr(bind_caller, (void *)CALLER);
    errno = error;
}
