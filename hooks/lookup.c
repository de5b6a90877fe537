// The two routes by which a program finds the driver's functions at run time: dlsym and cuGetProcAddress.
#include <dlfcn.h>
#include <string.h>

#include "hooks/entries.h"
#include "hooks/exports.h"
#include "hooks/optional.h"
#include "hooks/plugins.h"
#include "hooks/trampoline.h"
#include "hooks/unknown.h"
#include "shim/base/code.h"
#include "shim/base/symbols.h"
#include "shim/base/system.h"
#include "shim/driver/driver.h"
#include "shim/report/report.h"

EXPORT cu_result cuGetProcAddress(const char *name, void **function, int version, uint64_t flags);
EXPORT cu_result cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, void *status);

static _Atomic(void *) real_lookups[2];

static const struct entry lookup_entries[] = {
    {"cuGetProcAddress", "cuGetProcAddress", 11030, false, (void *)cuGetProcAddress, &real_lookups[0]},
    {"cuGetProcAddress_v2", "cuGetProcAddress", 12000, false, (void *)cuGetProcAddress_v2, &real_lookups[1]},
};

// NULL past the last.
static const struct entry *entry_at(size_t index)
{
    if (index < COUNT(lookup_entries))
        return &lookup_entries[index];
    index -= COUNT(lookup_entries);
    return index < driver_entry_count ? &driver_entries[index] : NULL;
}

void *entry_bind(_Atomic(void *) *real, const char *symbol)
{
    void *found = driver_symbol(symbol);
    if (found)
        *real = found;
    return found;
}

static void *substitute(const struct entry *entry, void *function)
{
    if (function != entry->hook) {
        void *unset = NULL;
        atomic_compare_exchange_strong(entry->real, &unset, function);
        code_find(function);
    }
    return entry->hook;
}

// The newest form of `name` at that version, per-thread if that is wanted and there is one.
static const struct entry *entry_for_name(const char *name, int version, bool per_thread, bool *named)
{
    const struct entry *best = NULL;
    const struct entry *entry;
    for (size_t i = 0; (entry = entry_at(i)); i++) {
        if (strcmp(entry->name, name) != 0)
            continue;
        *named = true;
        if (entry->version > version || (entry->per_thread && !per_thread))
            continue;
        if (!best || entry->per_thread > best->per_thread ||
            (entry->per_thread == best->per_thread && entry->version > best->version))
            best = entry;
    }
    return best;
}

// Whether the driver gives the same function at the version that the table knows.
static bool unchanged(const struct entry *entry, const void *function, int version, uint64_t flags)
{
    int known_version = entry->version > ENTRIES_VERSION ? entry->version : ENTRIES_VERSION;
    if (version <= known_version)
        return true;
    void *known = NULL;
    __typeof__(&cuGetProcAddress) real =
        (__typeof__(&cuGetProcAddress))entry_real(&real_lookups[0], "cuGetProcAddress");
    return real && real(entry->name, &known, known_version, flags) == DRV_SUCCESS && known == function;
}

static cu_result looked_up(cu_result result, const char *name, void **function, int version, uint64_t flags)
{
    // An unknown name gives success and no function.
    if (result != DRV_SUCCESS || !name || !function || !*function)
        return result;
    bool named = false;
    const struct entry *entry = entry_for_name(name, version, flags & DRV_LOOKUP_PER_THREAD, &named);
    if (entry && unchanged(entry, *function, version, flags))
        *function = substitute(entry, *function);
    else if (entry || (!named && unknown_matters(name)))
        *function = unknown_wrap(name, version, *function);
    return result;
}

cu_result cuGetProcAddress(const char *name, void **function, int version, uint64_t flags)
{
    __typeof__(&cuGetProcAddress) real = (__typeof__(&cuGetProcAddress))entry_real(&real_lookups[0], __func__);
    return real ? looked_up(real(name, function, version, flags), name, function, version, flags) : DRV_ERROR_NOT_FOUND;
}

cu_result cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, void *status)
{
    __typeof__(&cuGetProcAddress_v2) real = (__typeof__(&cuGetProcAddress_v2))entry_real(&real_lookups[1], __func__);
    return real ? looked_up(real(name, function, version, flags, status), name, function, version, flags)
                : DRV_ERROR_NOT_FOUND;
}

static const struct entry *entry_for_symbol(const char *symbol, bool *named)
{
    const struct entry *entry;
    for (size_t i = 0; (entry = entry_at(i)); i++) {
        if (strcmp(entry->symbol, symbol) == 0)
            return entry;
        *named |= strcmp(entry->name, symbol) == 0;
    }
    return NULL;
}

// Whether a function that libcuda.so.1 does not export is the driver's all the same. Under WSL2 that file is a loader,
// libcuda.so is a copy of it, and the driver proper is a third file.
static bool in_other_file_of_driver(const void *function)
{
    Dl_info place;
    if (!dladdr(function, &place) || !code_is_driver_file(place.dli_fname))
        return false;
    if (driver_has_file(place.dli_fname))
        return true;
    report_lost_coverage("%s is a second CUDA driver in this process: calls to it are not checked", place.dli_fname);
    return false;
}

// In these three, the last look-up is the one whose answer is returned, so that dlerror is left as it would have been.

// umguard's own export must not make it seem that the driver has a function.
static void *look_past_umguard(void *handle, const char *symbol)
{
    (void)handle;
    void *volatile found = symbols_dlsym()(RTLD_NEXT, symbol); // after a tail call, "next" would start from the program
    return found;
}

static void *look_in_handle(void *handle, const char *symbol)
{
    bool named = false;
    const struct entry *entry = entry_for_symbol(symbol, &named);
    void *in_driver = driver_symbol(symbol);
    void *found = symbols_dlsym()(handle, symbol);
    if (entry && found == entry->hook)
        return in_driver ? found : look_past_umguard(handle, symbol);
    if (!found || (!entry && (named || !unknown_matters(symbol))) ||
        (found != in_driver && !in_other_file_of_driver(found)))
        return found;
    return entry ? substitute(entry, in_driver ? in_driver : found) : unknown_wrap(symbol, 0, found);
}

// For a plugin whose own scope starts past the hooks.
static void *look_from_umguard(void *handle, const char *symbol)
{
    void *volatile found = symbols_dlsym()(handle, symbol); // as above, no tail call
    return found;
}

ROUTE dlsym_function *route_dlsym(void *handle, const char *symbol, uintptr_t unused, uintptr_t caller)
{
    (void)unused;
    if (!symbol || !is_driver_name(symbol)) {
        dlsym_function *optional = symbol ? optional_route(handle, symbol, caller) : NULL;
        return optional ? optional : symbols_dlsym();
    }
    if (handle == RTLD_DEFAULT || handle == RTLD_NEXT) {
        bool named = false;
        const struct entry *entry = entry_for_symbol(symbol, &named);
        if (entry && handle == RTLD_DEFAULT && plugins_bind_deeply() && driver_symbol(symbol))
            return look_from_umguard;
        bool only_ours = entry && !driver_symbol(symbol) && symbols_dlsym()(RTLD_DEFAULT, symbol) == entry->hook;
        return only_ours && (handle == RTLD_DEFAULT || !symbols_dlsym()(RTLD_NEXT, symbol)) ? look_past_umguard
                                                                                            : symbols_dlsym();
    }
    // Under WSL2 the driver is a loader that looks the rest of itself up.
    if (!code_in_driver(caller))
        code_find(NULL);
    return code_in_driver(caller) ? symbols_dlsym() : look_in_handle;
}
TRAMPOLINE(dlsym, route_dlsym);
