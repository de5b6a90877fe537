// MPI comes and goes with plugins. The argument is their folder. Each send that a sync is missing before is one error.
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/programs/gpu.h"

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

// The plugin does not link to its MPI, so only the loader's own binding keeps that loaded.
static void closed_under_a_plugin(void)
{
    void *mpi = load("mock_mpi_200", RTLD_LAZY | RTLD_GLOBAL);
    int (*send)(const void *) = dlsym(load("mpi_user_alone", RTLD_LAZY), "send_by_call");
    say("returned %d", send(""));
    REQUIRE(dlclose(mpi) == 0);
    say("returned %d", send(""));
}

static void unloaded_after_a_look_up(void)
{
    void *plugin = load("mpi_user_100", RTLD_LAZY | RTLD_GLOBAL);
    say("returned %d", ((int (*)(const void *))dlsym(plugin, "send_by_look_up"))(""));
    REQUIRE(dlclose(plugin) == 0);
    say("still there %d", dlsym(RTLD_DEFAULT, "PMPI_Type_size") != NULL);
}

// For the build that links to a layer, and to MPI behind it.
static void behind_a_layer(void)
{
    start();
    send_both_ways(load("mpi_user_alone", RTLD_LAZY));
}

static pthread_barrier_t steps;

static int stand_still(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)library, (void)size, (void)unused;
    pthread_barrier_wait(&steps);
    pthread_barrier_wait(&steps);
    return 1;
}

static void *hold_the_list(void *unused)
{
    dl_iterate_phdr(stand_still, NULL);
    return unused;
}

// The child inherits the lock on the list of libraries, which nothing there will release.
static void look_up_in_a_child(void)
{
    int (*send)(const void *) = dlsym(load("mpi_user_100", RTLD_LAZY), "send_by_look_up");
    pthread_barrier_init(&steps, NULL, 2);
    pthread_t holder = thread_start(hold_the_list, NULL);
    pthread_barrier_wait(&steps);
    pid_t child = fork();
    if (child == 0) {
        alarm(5);
        say("returned %d, found %d", send(""), dlsym(RTLD_DEFAULT, "getrandom") != NULL);
        _exit(0);
    }
    pthread_barrier_wait(&steps);
    thread_join(holder);
    REQUIRE(waitpid(child, NULL, 0) == child);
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
        CASE(lazy),
        CASE(at_once),
        CASE(deep),
        CASE(system_v_hash_and_read_only_imports),
        CASE(reloaded),
        CASE(closed_under_a_plugin),
        CASE(unloaded_after_a_look_up),
        CASE(behind_a_layer),
        CASE(look_up_in_a_child),
        CASE(two_libraries),
        CASE(namesake),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
