// A C program that loads C++ only after umguard has made a report, and so has loaded its own unwinder.
#include <dlfcn.h>

#include "tests/support/programs/gpu.h"

// The argument is the library.
static void plugin_throws(void)
{
    word *counter = gpu_start_and_touch();
    say("an unwinder is global: %d", dlsym(RTLD_DEFAULT, "_Unwind_Resume") != NULL);
    void *plugin = dlopen(program_argument(), RTLD_NOW);
    REQUIRE(plugin);
    void (*run)(word *) = (void (*)(word *))dlsym(plugin, "plugin_run");
    gpu_add(NULL, counter, SLOW_US);
    gpu_missing_sync();
    run(counter);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {CASE(plugin_throws)};
    return program_run(cases, COUNT(cases), argc, argv);
}
