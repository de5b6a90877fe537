// MPI comes and goes with plugins. The argument is their folder. Each send that a sync is missing before is one error.
#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>

#include "tests/production/programs/gpu.h"

static word *counter;

static void start(void)
{
    gpu_start();
    counter = gpu_managed(256);
    *counter = 0;
}

static void *load(const char *name, int flags)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/lib%s.so", program_argument(), name);
    void *library = dlopen(path, flags);
    REQUIRE(library);
    return library;
}

// The mock never reads the buffer, so only a hook can have noticed the missing sync.
static void send_early(void *plugin, const char *way)
{
    int (*send)(word *) = dlsym(plugin, way);
    gpu_add(NULL, counter, 0);
    gpu_missing_sync();
    say("%s returned %d", way, send(counter));
    gpu_sync();
}

static void send_both_ways(void *plugin)
{
    send_early(plugin, "send_by_call");
    send_early(plugin, "send_by_look_up");
}

#define PLUGIN_CASE(name, file, flags)     \
    static void name(void)                 \
    {                                      \
        start();                           \
        send_both_ways(load(file, flags)); \
    }
PLUGIN_CASE(lazy, "mpi_user_100", RTLD_LAZY)
PLUGIN_CASE(at_once, "mpi_user_100", RTLD_NOW | RTLD_GLOBAL)
PLUGIN_CASE(deep, "mpi_user_100", RTLD_LAZY | RTLD_DEEPBIND)
PLUGIN_CASE(system_v_hash_and_read_only_imports, "mpi_user_200", RTLD_LAZY)

// The library cannot come back at the same address.
static void unload(void *library)
{
    Dl_info place;
    REQUIRE(dladdr(dlsym(library, "io_setup"), &place) && dlclose(library) == 0);
    REQUIRE(mmap(place.dli_fbase, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

static void reloaded(void)
{
    start();
    unload(load("mpi_user_200", RTLD_LAZY));
    send_both_ways(load("mpi_user_100", RTLD_LAZY));
}

// The plugin does not name its MPI, which is replaced before the first send.
static void replaced_under_a_plugin(void)
{
    start();
    void *first = load("mock_mpi_200", RTLD_LAZY | RTLD_GLOBAL);
    void *plugin = load("mpi_user_alone", RTLD_LAZY);
    unload(first);
    load("mock_mpi_100", RTLD_LAZY | RTLD_GLOBAL);
    send_both_ways(plugin);
}

// Only one of the two can be hooked, and each plugin must go on reaching its own.
static void two_libraries(void)
{
    start();
    void *first = load("mpi_user_100", RTLD_LAZY), *second = load("mpi_user_200", RTLD_LAZY | RTLD_DEEPBIND);
    send_both_ways(second);
    send_both_ways(first);
}

static void namesake(void)
{
    void *plugin = load("mpi_user_100", RTLD_LAZY);
    double (*looked_up)(double, long, long, long, long, long, long, long) = dlsym(plugin, "io_setup");
    say("called %g", ((double (*)(void))dlsym(plugin, "use_own_io_setup"))());
    say("looked up %g", looked_up(0.5, 1, 2, 3, 4, 5, 6, 7));
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(lazy),          CASE(at_once),
        CASE(deep),          CASE(system_v_hash_and_read_only_imports),
        CASE(reloaded),      CASE(replaced_under_a_plugin),
        CASE(two_libraries), CASE(namesake),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
