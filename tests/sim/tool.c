#include "tests/sim/tool.h"

#include <dlfcn.h>

struct sanitizer_calls sanitizer;

void tool_load(void)
{
    void *file = dlopen("libsanitizer-public.so", RTLD_NOW);
    CHECK(file);
#define FIND(member, symbol, parameters) sanitizer.member = dlsym(file, #symbol);
    SANITIZER_CALLS(FIND)
    sanitizer.leave = dlsym(file, "sanitizerUnsubscribe");
}

void *tool_subscribe(san_callback *callback)
{
    void *subscriber;
    tool_load();
    OK(sanitizer.subscribe(&subscriber, callback, &sanitizer));
    OK(sanitizer.enable(1, subscriber, SAN_DOMAIN_RESOURCE, SAN_RESOURCE_MODULE_LOADED));
    OK(sanitizer.enable(1, subscriber, SAN_DOMAIN_RESOURCE, SAN_RESOURCE_MODULE_UNLOAD_STARTING));
    OK(sanitizer.enable(1, subscriber, SAN_DOMAIN_LAUNCH, SAN_LAUNCH_BEGIN));
    OK(sanitizer.enable(1, subscriber, SAN_DOMAIN_GRAPHS, SAN_GRAPHS_NODE_LAUNCH_BEGIN));
    return subscriber;
}

void tool_patch(CUcontext owner, CUmodule patched)
{
    OK(sanitizer.add_patches("any image", owner));
    OK(sanitizer.choose_patch(SAN_INSTRUCTION_GLOBAL_MEMORY_ACCESS, patched, "any name"));
    OK(sanitizer.patch(patched));
}

const struct san_launch *tool_launch_of(int domain, const void *details)
{
    if (domain == SAN_DOMAIN_GRAPHS)
        return &((const struct san_node *)details)->launch;
    return domain == SAN_DOMAIN_LAUNCH ? details : NULL;
}

CUlibrary library(void)
{
    CUlibrary loaded;
    OK(cuLibraryLoadData(&loaded, "any image", NULL, NULL, 0, NULL, NULL, 0));
    return loaded;
}

CUfunction library_kernel(CUlibrary owner, const char *name)
{
    CUkernel found;
    OK(cuLibraryGetKernel(&found, owner, name));
    return (CUfunction)found;
}
