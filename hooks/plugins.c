#include "hooks/plugins.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "hooks/bypass.h"
#include "hooks/exports.h"
#include "hooks/optional.h"
#include "hooks/trampoline.h"
#include "shim/base/code.h"
#include "shim/base/symbols.h"
#include "shim/guard/guard.h"
#include "shim/report/report.h"
#include "shim/signal/key_rights.h"

static atomic_bool deep;

bool plugins_bind_deeply(void)
{
    return deep;
}

ROUTE void *route_dlopen(const char *path, int flags)
{
    if (path && flags & RTLD_DEEPBIND)
        deep = true;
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

// umguard's export of that name, unless some library but libc, the kernel's and the driver has one: that may be what
// the plugin was bound deeply for.
static void *choose_export(const struct import *import)
{
    const struct link_map *umguard = symbols_own_library();
    void *hook =
        import->library != umguard && !code_is_driver_file(import->library->l_name) && (import->target || import->lazy)
            ? symbols_defined_in(umguard, import->name)
            : NULL;
    for (const struct link_map *library = _r_debug.r_map; hook && library; library = library->l_next)
        if (library != umguard && symbols_defined_in(library, import->name) && !code_is_libc_file(library->l_name) &&
            !code_is_driver_file(library->l_name) && strcmp(library->l_name, "linux-vdso.so.1") != 0)
            return import->target;
    return hook ? hook : import->target;
}

static void *choose_for_any_library(const struct import *import)
{
    if (exports_mislead(import))
        return NULL;
    return code_is_driver_file(import->library->l_name) ? bypass_choose(import) : optional_choose(import);
}

// dl_iterate_phdr calls these three, and keeps dlclose out meanwhile.

static int notice_at_start(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size, (void)unused;
    optional_notice(imports_map_of(library), true);
    return 0;
}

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
    // A library that is not bound deeply has the exports already, so there is no need to tell the two kinds apart.
    if (!imports_rebind(library, choose_for_any_library) || (deep && !imports_rebind(library, choose_export))) {
        guard_load();
        report_lost_coverage("%s cannot be bound to umguard's hooks: its calls may not be checked", library->dlpi_name);
    }
    return 1;
}

bool plugins_start(void)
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
        dl_iterate_phdr(notice_at_start, NULL);
        dl_iterate_phdr(bind_at_start, NULL);
    }
    errno = error;
    return preloaded;
}

// The profiler's entry. The start-up code of every library calls it if it exists: after relocation, and before the
// library's constructors. So the first call comes before any of them could probe for a function.
EXPORT void __gmon_start__(void);
void __gmon_start__(void)
{
    int error = errno;
    if (plugins_start())
        dl_iterate_phdr(bind_caller, (void *)CALLER);
    errno = error;
}
