// Usage: tables NAME. Programs for command_test.c, which finds their lines by the comments.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "tests/syncs/stage.h"

#define LAUNCH_FOR(milliseconds) LAUNCH(gpu_linger, 0, (void *)(milliseconds), NULL)

static void fence(void)
{
    MUST(cuCtxSynchronize()); // the fence
}

static void checked_fence(void)
{
    fence();
}

static void fences(void)
{
    MIX(0, managed);
    checked_fence(); // the first caller
    if (getenv("READ_EARLY"))
        READ(managed);
    MIX(0, managed);
    checked_fence(); // the second caller
    MIX(0, managed);
    checked_fence();
    READ(managed);
}

static void idle_times(void)
{
    for (int i = 0; i < 3; i++) {
        LAUNCH_FOR(60);
        MUST(cuCtxSynchronize()); // the long wait
        LAUNCH_FOR(20);
        MUST(cuCtxSynchronize()); // the wait before the host's work
        usleep(40 * 1000);
    }
    MIX(0, managed);
    MUST(cuCtxSynchronize());
}

static void many_rounds(void)
{
    uint64_t value = 0;
    if (getenv("FULL_DISK"))
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, 1 << 20});
    const char *rounds = getenv("ROUNDS");
    for (long i = rounds ? strtol(rounds, NULL, 10) : 1; i > 0; i--) {
        MIX(0, device);
        MUST(cuCtxSynchronize()); // the spare one of many
        MUST(cuMemcpyHtoDAsync(ADDRESS(device), &value, sizeof value, left));
        MUST(cuStreamSynchronize(left));
    }
}

static void portable_code(void)
{
    int concurrent;
    MUST(cuDeviceGetAttribute(&concurrent, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 0));
    printf("concurrent %d\n", concurrent);
}

static void branches(void)
{
    MIX(left, managed);
    MUST(cuCtxSynchronize()); // the early sync
    if (getenv("READ_EARLY"))
        READ(managed);
    MIX(left, managed);
    MUST(cuCtxSynchronize()); // the spare sync
    MIX(left, managed);       // the last launch
    if (getenv("SECOND_STREAM"))
        MIX(right, device);
    MUST(cuCtxSynchronize()); // the late sync
    READ(managed);            // the late read
}

static void *launch_and_sync(void *unused)
{
    gpu_start();
    MIX(0, device);
    MUST(cuCtxSynchronize()); // the worker's sync
    return unused;
}

static void timed_worker(void)
{
    pthread_t thread;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    pthread_create(&thread, NULL, launch_and_sync, NULL);
    pthread_join(thread, NULL);
    clock_gettime(CLOCK_MONOTONIC, &now);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        SCENE(timed_worker), SCENE(fences), SCENE(portable_code), SCENE(branches), SCENE(idle_times),
        SCENE(many_rounds),  {0},
    };
    stage_set();
    return stage_play(scenes, argc, argv);
}
