#include "hooks/optional.h"

#include <dlfcn.h>
#include <string.h>

#include "hooks/plugins.h"
#include "shim/base/code.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
extern struct optional_hook __start_optional_hooks[] __attribute__((visibility("hidden")));
extern struct optional_hook __stop_optional_hooks[] __attribute__((visibility("hidden")));
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

#define EACH_HOOK(hook) for (struct optional_hook *hook = __start_optional_hooks; hook < __stop_optional_hooks; hook++)

// Every import of every library is looked up among the hooks, so they are listed by their first two letters.
static struct optional_hook **hooks_starting_like(const char *name)
{
    static struct optional_hook *firsts[256];
    return &firsts[(unsigned char)(name[0] ? name[0] * 31 + name[1] : 0)];
}

static void list_hooks(void)
{
    static bool listed;
    if (listed)
        return;
    listed = true;
    EACH_HOOK(hook) {
        hook->other = *hooks_starting_like(hook->name);
        *hooks_starting_like(hook->name) = hook;
    }
}

// NULL too before the first library is bound, which is when a sanitizer makes its look-ups.
static struct optional_hook *hook_named(const char *name)
{
    struct optional_hook *hook = *hooks_starting_like(name);
    while (hook && strcmp(hook->name, name) != 0)
        hook = hook->other;
    return hook;
}

// Whether the library's function of that name is the one that the hook was written for. Any library may have an
// io_setup of its own, but MPI reserves its names.
static bool owns(const char *path, const char *name)
{
    return strstr(name, "MPI_") || code_is_libc_file(path) || code_is_named(path, "libaio") ||
           code_is_named(path, "liburing");
}

// What the loaded libraries define under a name.
struct survey {
    const char *name;
    const void *sought;
    bool has_sought, sought_is_owned; // it is one of the definitions; and its library owns the name
    bool has_owner;
    unsigned count;
    void *first;
    bool first_is_global; // its library comes no later than libc, so every ordinary look-up finds it first
    bool past_libc;
};

static int survey_library(struct dl_phdr_info *library, size_t size, void *argument)
{
    (void)size;
    struct survey *survey = argument;
    struct link_map map = symbols_map_of(library);
    void *definition = symbols_defined_in(&map, survey->name);
    bool owned = definition && owns(library->dlpi_name, survey->name);
    if (definition && survey->count++ == 0) {
        survey->first = definition;
        survey->first_is_global = !survey->past_libc;
    }
    if (definition && definition == survey->sought) {
        survey->has_sought = true;
        survey->sought_is_owned = owned;
    }
    survey->has_owner |= owned;
    survey->past_libc |= code_is_named(library->dlpi_name, "libc.so");
    return 0;
}

static struct survey survey_of(const char *name, const void *sought)
{
    struct survey survey = {.name = name, .sought = sought};
    dl_iterate_phdr(survey_library, &survey);
    return survey;
}

// Returns whether the hook now stands for the function. It can stand for the owner's, or for one that takes the place
// of the owner's in the whole process, as a sanitizer's does. It keeps to one until that one's library is unloaded.
static bool adopt(struct optional_hook *hook, void *function)
{
    void *real = hook->real;
    if (real == function)
        return true;
    struct survey survey = survey_of(hook->name, function);
    bool suits = survey.sought_is_owned || (function == survey.first && survey.first_is_global && survey.has_owner);
    if (suits && (!real || !survey_of(hook->name, real).has_sought))
        atomic_compare_exchange_strong(&hook->real, &real, function);
    return hook->real == function;
}

// What the loader will find for a lazy import. NULL where that depends on which library asks.
static void *certain_definition(const char *name)
{
    struct survey survey = survey_of(name, NULL);
    return survey.count == 1 || (survey.first_is_global && !plugins_bind_deeply()) ? survey.first : NULL;
}

// The driver's hooks are exported, since programs link to them. Whether this weak import has found one with no driver
// behind it, or with a driver that is too old for the function.
static bool finds_only_a_driver_hook(const struct import *import)
{
    if (!import->weak || strncmp(import->name, "cu", 2) != 0 || !import->target)
        return false;
    struct survey survey = survey_of(import->name, NULL);
    return survey.count == 1 && import->target == symbols_defined_in(symbols_own_library(), import->name);
}

static void *choose_hook(const struct import *import)
{
    if (finds_only_a_driver_hook(import))
        return NULL;
    struct optional_hook *hook = hook_named(import->name);
    if (!hook || import->target == hook->hook)
        return import->target;
    void *function = import->lazy ? certain_definition(import->name) : import->target;
    return function && adopt(hook, function) ? hook->hook : import->target;
}

void optional_bind(const struct dl_phdr_info *library)
{
    list_hooks();
    // An import may have outlived the library that it was bound for, and this may be that library loaded again.
    struct link_map map = symbols_map_of(library);
    EACH_HOOK(hook) {
        void *definition = hook->real ? symbols_defined_in(&map, hook->name) : NULL;
        if (definition)
            adopt(hook, definition);
    }
    imports_rebind(library, choose_hook);
}

// Searches the library that holds `caller`, and those that it needs.
static void *look_from(uintptr_t caller, const char *name)
{
    struct dl_phdr_info library;
    void *handle =
        code_find_library(caller, &library) ? NEXT(dlopen)(library.dlpi_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *found = handle ? symbols_dlsym()(handle, name) : NULL;
    if (handle)
        dlclose(handle);
    return found;
}

static void *give_hook(void *handle, const char *name)
{
    (void)handle;
    return hook_named(name)->hook;
}

// The look-up that finds the function leaves dlerror empty, as the program's own would have.
dlsym_function *optional_route(void *handle, const char *name, uintptr_t caller)
{
    // RTLD_NEXT is for a layer that has the same function, so the call has been through the hook already.
    struct optional_hook *hook = handle == RTLD_NEXT ? NULL : hook_named(name);
    if (!hook || (handle == RTLD_DEFAULT && !certain_definition(name)))
        return NULL;
    void *found = symbols_dlsym()(handle, name);
    // RTLD_DEFAULT also covers a plugin's own libraries, but not when umguard is the one that asks.
    if (!found && handle == RTLD_DEFAULT)
        found = look_from(caller, name);
    return found && adopt(hook, found) ? give_hook : NULL;
}
