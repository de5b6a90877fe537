// Loads umguard, which the argument names, into a process that is already running.
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shim/include/umguard.h"
#include "tests/production/programs/gpu.h"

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

// A library that is loaded afterwards is bound to umguard's driver hooks, which must only pass the calls on.
static void globally(void)
{
    use(dlopen(program_argument(), RTLD_NOW | RTLD_GLOBAL));
    gpu_start();
    word *counter = gpu_managed(256);
    *counter = 0;
    __typeof__(&cuCtxSynchronize) hook = dlsym(RTLD_DEFAULT, "cuCtxSynchronize");
    gpu_add(NULL, counter, 0);
    REQUIRE(hook && hook() == CUDA_SUCCESS);
    say("counter %u", *counter);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {CASE(locally), CASE(in_a_new_namespace), CASE(globally)};
    return program_run(cases, COUNT(cases), argc, argv);
}
