#include "hooks/plugins.h"

#include <dlfcn.h>
#include <errno.h>

#include "hooks/optional.h"
#include "hooks/trampoline.h"
#include "shim/base/code.h"
#include "shim/base/symbols.h"
#include "shim/guard/guard.h"
#include "shim/report/report.h"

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

// umguard's export of that name, unless some library but libc and the driver has one: that may be what the plugin was
// bound deeply for.
static void *choose_export(const struct import *import)
{
    const struct link_map *umguard = symbols_own_library();
    void *hook = import->target || import->lazy ? symbols_defined_in(umguard, import->name) : NULL;
    for (const struct link_map *library = _r_debug.r_map; hook && library; library = library->l_next)
        if (library != umguard && symbols_defined_in(library, import->name) && !code_is_libc_file(library->l_name) &&
            !code_is_driver_file(library->l_name))
            return import->target;
    return hook ? hook : import->target;
}

static int bind_library(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (code_in_library(library, (uintptr_t)&deep))
        return 0;
    optional_bind(library);
    // A library that is not bound deeply has the exports already, so there is no need to tell the two kinds apart.
    if (deep && !imports_rebind(library, choose_export)) {
        guard_load();
        report_lost_coverage("%s cannot be bound to umguard's hooks: what it does with CUDA may not be checked",
                             library->dlpi_name);
    }
    return 0;
}

void plugins_load(void)
{
    int error = errno;
    dl_iterate_phdr(bind_library, NULL);
    errno = error;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

// The profiler's entry. The start-up code of every library calls it if it exists: after relocation, before the
// library's constructors, and with the loader's lock held.
EXPORT void __gmon_start__(void);
void __gmon_start__(void)
{
    int error = errno;
    struct dl_phdr_info library;
    if (guard_status.phase != PHASE_OFF && code_find_library(CALLER, &library))
        bind_library(&library, sizeof library, NULL);
    errno = error;
}

// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
