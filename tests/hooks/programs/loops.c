// Loops that run long enough for umguard to take its shortcuts, and then go wrong.
#include <stdlib.h>
#include <string.h>

#include "tests/support/programs/gpu.h"

// The round after these is one in which a sync would open the allocation out of habit.
enum { ROUNDS = 410 };

static word *managed;

static void start(void)
{
    gpu_start();
    managed = gpu_managed(256);
    *managed = 0;
}

static void run_rounds(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        gpu_add(NULL, managed, 0);
        gpu_sync();
        ++*managed;
    }
}

static void touch_after_rounds(void)
{
    start();
    run_rounds();
    gpu_touch_early(managed);
}

static void copy_after_rounds(void)
{
    start();
    unsigned copy[4];
    for (int round = 0; round <= ROUNDS; round++) {
        gpu_add(NULL, managed, round < ROUNDS ? 0 : SLOW_US);
        if (round < ROUNDS || gpu_with_sync())
            gpu_sync();
        memcpy(copy, (void *)managed, sizeof copy);
    }
    say("counter %u", copy[0]);
}

static void *print_counter(void *unused)
{
    say("counter %u", *managed);
    return unused;
}

static void other_thread_touches_after_rounds(void)
{
    start();
    run_rounds();
    gpu_add(NULL, managed, SLOW_US);
    gpu_missing_sync();
    thread_join(thread_start(print_counter, NULL));
}

static void *launch_slowly(void *unused)
{
    gpu_join();
    gpu_add(NULL, managed, SLOW_US);
    return unused;
}

static void other_thread_launches_after_rounds(void)
{
    start();
    run_rounds();
    thread_join(thread_start(launch_slowly, NULL));
    gpu_missing_sync();
    print_counter(NULL);
}

// The sync is of a stream that has nothing to do, while the other one's kernel is running.
static void wrong_sync_after_rounds(void)
{
    start();
    CUstream idle = gpu_stream();
    run_rounds();
    gpu_add(NULL, managed, SLOW_US);
    CUDA(cuStreamSynchronize(idle));
    gpu_missing_sync();
    print_counter(NULL);
}

// The last round touches after the launch that the argument names, 0 or 1. Each launch says on which line it is.
static __attribute__((noinline)) void after_launch(int round, int which, int line)
{
    if (round == ROUNDS) {
        bool chosen = which == strtol(program_argument(), NULL, 10);
        say("%s line %d", chosen ? "guilty" : "innocent", line);
        if (chosen)
            print_counter(NULL);
    }
    gpu_sync();
}

#define LAUNCH(call, round, which) (call, after_launch(round, which, __LINE__))

// Volatile, or the compiler could give the last round call sites of its own.
static volatile int last_round = ROUNDS;

static void two_sites(void)
{
    start();
    void *arguments[] = {&managed, &(unsigned long long){0}};
    for (int round = 0; round <= last_round; round++) {
        LAUNCH(driver.cuLaunchKernel(gpu_add_kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL), round, 0);
        LAUNCH(driver.cuLaunchKernel(gpu_add_kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL), round, 1);
    }
}

static __attribute__((noinline)) void launch_for_caller(void)
{
    gpu_add(NULL, managed, 0);
}

static void two_callers(void)
{
    start();
    for (int round = 0; round <= last_round; round++) {
        LAUNCH(launch_for_caller(), round, 0);
        LAUNCH(launch_for_caller(), round, 1);
    }
}

enum { LONGEST_MOVE = 40, ROOM = 4 * LONGEST_MOVE };

static bool moves_right(void *(*move)(void *, const void *, size_t), volatile unsigned char *bytes, size_t to,
                        size_t from, size_t size)
{
    for (size_t i = 0; i < ROOM; i++)
        bytes[i] = (unsigned char)i;
    bool right = move((void *)(bytes + to), (void *)(bytes + from), size) == bytes + to;
    for (size_t i = 0; i < ROOM; i++)
        right &= bytes[i] == (i >= to && i < to + size ? i - to + from : i);
    return right;
}

// Programs that were linked long ago count on memcpy to allow overlap, as glibc's does.
static void small_moves(void)
{
    start();
    unsigned char ordinary[ROOM];
    volatile unsigned char *places[] = {ordinary, (volatile unsigned char *)managed};
    const size_t from = LONGEST_MOVE + 1;
    unsigned count = 0;
    for (size_t place = 0; place < COUNT(places); place++)
        for (size_t size = 0; size <= LONGEST_MOVE; size++)
            for (size_t to = 0; to <= 2 * from; to++, count++) {
                REQUIRE(moves_right(memmove, places[place], to, from, size));
                REQUIRE(moves_right(memcpy, places[place], to, from, size));
            }
    say("%u moves", count);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(touch_after_rounds),
        CASE(copy_after_rounds),
        CASE(other_thread_touches_after_rounds),
        CASE(other_thread_launches_after_rounds),
        CASE(wrong_sync_after_rounds),
        CASE(two_sites),
        CASE(two_callers),
        CASE(small_moves),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
