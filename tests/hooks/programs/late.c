// Loads umguard, which the argument names, into a process that is already running.
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shim/include/umguard.h"
#include "tests/support/programs/gpu.h"

static void use(void *library)
{
    REQUIRE(library);
    struct umguard_info info;
    ((__typeof__(&umguard_describe))dlsym(library, "umguard_describe"))(&info, &info, sizeof info);
    ((__typeof__(&umguard_print))dlsym(library, "umguard_print"))(&info);
    say("kind %d", info.kind);

    pid_t child = fork();
    if (child == 0)
        exit(7);
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    say("the child's status is %d", WEXITSTATUS(status));
}

static void locally(void)
{
    void *library = dlopen(program_argument(), RTLD_NOW);
    use(library);
    REQUIRE(dlclose(library) == 0);
}

static void in_a_new_namespace(void)
{
    use(dlmopen(LM_ID_NEWLM, program_argument(), RTLD_NOW));
}

// What is loaded afterwards must not be bound to its hooks.
static void globally(void)
{
    use(dlopen(program_argument(), RTLD_NOW | RTLD_GLOBAL));
    say("finds a driver %d", dlsym(RTLD_DEFAULT, "cuInit") != NULL);
    gpu_start();
    word *counter = gpu_managed(256);
    *counter = 0;
    gpu_add(NULL, counter, 0);
    gpu_sync();
    say("counter %u", *counter);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {CASE(locally), CASE(in_a_new_namespace), CASE(globally)};
    return program_run(cases, COUNT(cases), argc, argv);
}
