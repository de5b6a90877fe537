#include "tools/umguard/info/libcuda.h"

#include <dlfcn.h>

#include "tools/umguard/common/command.h"

const char *libcuda_open(struct libcuda *driver)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return dlerror();
#define LIBCUDA_LOOK_UP(name, parameters) \
    driver->name = dlsym(library, #name); \
    if (!driver->name)                    \
        return "libcuda.so.1 has no " #name;
    LIBCUDA_CALLS(LIBCUDA_LOOK_UP)
#undef LIBCUDA_LOOK_UP
    driver->register_kernel = dlsym(library, "umguard_sim_register_kernel");
    return NULL;
}

char *libcuda_describe_failure(const struct libcuda *driver, const char *call, cu_result result)
{
    const char *name = NULL;
    if (driver->cuGetErrorName(result, &name) != DRV_SUCCESS || !name)
        name = "an error";
    return command_format("%s failed with %s (%d)", call, name, (int)result);
}
