#include "tools/sim/driver/loaded.h"

#include <stdlib.h>

#include "tools/sim/driver/subscriber.h"

static LIST_HEAD(, loaded) all;

static void announce(const struct loaded *loaded, uint32_t id)
{
    void *library = loaded->owner == loaded->handle ? NULL : (void *)loaded->owner;
    subscriber_call(SAN_DOMAIN_RESOURCE, id,
                    &(struct san_module){loaded->context->handle, loaded->handle, .image = "", .library = library});
}

static void add(const void *owner, CUmodule handle, struct context *context)
{
    struct loaded *loaded = base_allocate(sizeof *loaded);
    *loaded = (struct loaded){owner, handle ? handle : (CUmodule)loaded, .context = context};
    LIST_INSERT_HEAD(&all, loaded, link);
    announce(loaded, SAN_RESOURCE_MODULE_LOADED);
}

void loaded_add_module(CUmodule module, struct context *context)
{
    add(module, module, context);
}

void loaded_add_library(CUlibrary library, struct context *context)
{
    if (!loaded_find(library, context))
        add(library, NULL, context);
}

struct loaded *loaded_find(const void *owner, const struct context *context)
{
    struct loaded *loaded;
    LIST_FOREACH(loaded, &all, link)
        if (loaded->owner == owner && loaded->context == context)
            break;
    return loaded;
}

struct loaded *loaded_find_handle(CUmodule handle)
{
    struct loaded *loaded;
    LIST_FOREACH(loaded, &all, link)
        if (loaded->handle == handle)
            break;
    return loaded;
}

static bool belongs_to(const struct loaded *loaded, const void *owner, const struct context *context)
{
    return loaded->owner == owner || loaded->context == context;
}

void loaded_announce_end(const void *owner, const struct context *context)
{
    for (struct loaded *loaded = LIST_FIRST(&all); loaded;) {
        if (loaded->leaving || !belongs_to(loaded, owner, context)) {
            loaded = LIST_NEXT(loaded, link);
            continue;
        }
        loaded->leaving = true;
        announce(loaded, SAN_RESOURCE_MODULE_UNLOAD_STARTING);
        loaded = LIST_FIRST(&all); // the list may have changed meanwhile
    }
}

void loaded_remove(const void *owner, const struct context *context)
{
    for (struct loaded *loaded = LIST_FIRST(&all), *next; loaded; loaded = next) {
        next = LIST_NEXT(loaded, link);
        if (belongs_to(loaded, owner, context)) {
            LIST_REMOVE(loaded, link);
            free(loaded);
        }
    }
}
