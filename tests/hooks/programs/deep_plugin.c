// A plugin that reaches the driver in each way: by dlsym on a handle, from its constructor on, as a static CUDA runtime
// does; by dlsym in its own scope; and by a direct link.
#include <dlfcn.h>
#include <unistd.h>

#include "tests/support/programs/gpu.h"

// The host has one too.
const char *whose(void)
{
    return "the plugin's";
}

__attribute__((constructor)) static void start(void)
{
    gpu_start();
}

static CUresult (*volatile in_a_table)(void) = cuCtxSynchronize;

void plugin_run(void)
{
    say("%s function", whose());
    word *counter = gpu_managed(256);
    *counter = 0;

    // Were a sync not seen, the correct program would get a report.
    gpu_add(NULL, counter, SLOW_US);
    REQUIRE(!cuCtxSynchronize());
    say("linked %u", *counter);
    gpu_add(NULL, counter, SLOW_US);
    REQUIRE(!in_a_table());
    say("from a table %u", *counter);
    gpu_add(NULL, counter, SLOW_US);
    REQUIRE(!((CUresult(*)(void))dlsym(RTLD_DEFAULT, "cuCtxSynchronize"))());
    say("looked up %u", *counter);

    int ends[2];
    unsigned sent = 0;
    REQUIRE(pipe(ends) == 0);
    gpu_add(NULL, counter, SLOW_US);
    gpu_missing_sync();
    REQUIRE(write(ends[1], (void *)counter, sizeof sent) == sizeof sent && read(ends[0], &sent, sizeof sent) > 0);
    say("sent %u", sent);
    gpu_sync();
}
