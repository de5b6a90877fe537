// Says whether NVIDIA's Sanitizer API has been loaded. With an argument, it first takes that for itself, as a profiler
// would.
#include <dlfcn.h>

#include "shim/driver/sanitizer_abi.h"
#include "tests/support/programs/gpu.h"

#define LIBRARY "libsanitizer-public.so"

static void ignore(void *data, int domain, uint32_t id, const void *details)
{
    (void)data, (void)domain, (void)id, (void)details;
}

static void subscribe(void)
{
    void *library = dlopen(LIBRARY, RTLD_NOW), *subscriber;
    REQUIRE(library);
    san_result (*call)(void **, san_callback *, void *) = (__typeof__(call))dlsym(library, "sanitizerSubscribe");
    REQUIRE(call && call(&subscriber, ignore, NULL) == SAN_SUCCESS);
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        subscribe();
    gpu_start();
    gpu_delay(NULL);
    gpu_sync();
    say("loaded %d", dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD) != NULL);
    return 0;
}
