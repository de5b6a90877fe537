// Touching threads and launching threads must both advance.
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/programs/gpu.h"

enum { THREADS = 8, STEPS_PER_ROUND = 3, ROUND_LIMIT_S = 15, KERNEL_US = 200, LINE_WORDS = 32 };

struct worker {
    pthread_t thread;
    word *counter;
    word *spare; // a second allocation, for touches that need two open at once
    atomic_uint steps;
};

static atomic_bool stopping;

// Syncs only with the launch before the last, so that the GPU is never idle of its own accord.
static void *keep_launching(void *argument)
{
    struct worker *worker = argument;
    gpu_join();
    CUstream stream = gpu_stream();
    CUevent events[2] = {gpu_event(), gpu_event()};
    for (unsigned step = 0; !stopping; step++, worker->steps++) {
        gpu_add(stream, worker->counter, KERNEL_US);
        CUDA(cuEventRecord(events[step % 2], stream));
        CUDA(cuEventSynchronize(events[(step + 1) % 2]));
    }
    return NULL;
}

// Has no context: the threads that crash in real programs often know nothing of CUDA.
static void *keep_touching(void *argument)
{
    static void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    struct worker *worker = argument;
    for (; !stopping; worker->steps++) {
        ++*worker->counter;
        if (worker->spare) {
            copy((void *)worker->spare, (void *)worker->counter, sizeof(word));
            REQUIRE(*worker->spare == worker->steps + 1);
        }
        sleep_ms(1);
    }
    return NULL;
}

static void await_round(struct worker workers[2 * THREADS])
{
    unsigned before[2 * THREADS];
    for (int i = 0; i < 2 * THREADS; i++)
        before[i] = workers[i].steps;
    // In the emulated guest, writing the first reports alone takes seconds.
    double deadline = seconds_now() + ROUND_LIMIT_S * limit_factor();
    for (int i = 0; i < 2 * THREADS; i++) {
        while (workers[i].steps < before[i] + STEPS_PER_ROUND) {
            if (seconds_now() > deadline)
                program_fail(__FILE__, __LINE__, i < THREADS ? "no launcher starves" : "no toucher starves");
            sleep_ms(5);
        }
    }
}

// The argument is the duration in seconds. Half of the counters share one allocation.
static void contend(void)
{
    static struct worker workers[2 * THREADS];
    gpu_start();
    word *shared = gpu_managed(sizeof(word) * LINE_WORDS * 2 * THREADS);
    for (size_t i = 0; i < COUNT(workers); i++) {
        workers[i].counter = i % 2 ? shared + i * LINE_WORDS : gpu_managed(sizeof(word));
        workers[i].spare = i % 4 == 0 ? gpu_managed(sizeof(word)) : NULL;
        *workers[i].counter = 0;
    }
    for (int i = 0; i < 2 * THREADS; i++)
        workers[i].thread = thread_start(i < THREADS ? keep_launching : keep_touching, &workers[i]);

    double end = seconds_now() + strtod(program_argument(), NULL);
    do
        await_round(workers);
    while (seconds_now() < end);

    stopping = true;
    for (int i = 0; i < 2 * THREADS; i++)
        thread_join(workers[i].thread);
    gpu_sync();
    for (int i = 0; i < 2 * THREADS; i++) {
        say("%s %u of %u", i < THREADS ? "launched" : "touched", *workers[i].counter, workers[i].steps);
        REQUIRE(*workers[i].counter == workers[i].steps);
    }
    say("exact");
}

static word *flag;

static void *launch_release(void *stream)
{
    gpu_join();
    sleep_ms(200);
    gpu_add(stream, flag, 0);
    return NULL;
}

static void awaited_kernel_needs_held_launch(void)
{
    gpu_start();
    word *seen = gpu_managed(sizeof *seen);
    CUstream first = gpu_stream();
    CUstream second = gpu_stream();
    flag = gpu_pinned_word();
    *seen = 0;
    gpu_await(first, flag, seen, 8000);
    pthread_t releaser = thread_start(launch_release, second);
    if (gpu_with_sync())
        thread_join(releaser);
    gpu_missing_sync();
    say("seen %u", *seen);
    if (!gpu_with_sync())
        thread_join(releaser);
    gpu_sync();
}

struct lane {
    CUstream stream;
    word *memory;
};

static struct lane lane_create(void)
{
    struct lane lane = {gpu_stream(), gpu_managed_for_host(sizeof(word))};
    *lane.memory = 0;
    gpu_attach(lane.memory, lane.stream);
    return lane;
}

static void lane_read(const struct lane *lane, const char *name)
{
    if (gpu_with_sync())
        CUDA(cuStreamSynchronize(lane->stream));
    say("%s %u", name, *lane->memory);
}

static void *cure_then_release(void *argument)
{
    const struct lane *lane = argument;
    gpu_join();
    sleep_ms(200);
    gpu_add(lane->stream, lane->memory, SLOW_US);
    lane_read(lane, "second");
    *flag = 1;
    return NULL;
}

// The first wait ends only after the second has.
static void waits_do_not_queue(void)
{
    gpu_start();
    flag = gpu_pinned_word();
    struct lane first = lane_create();
    struct lane second = lane_create();
    gpu_await(first.stream, flag, first.memory, 8000);
    pthread_t other = thread_start(cure_then_release, &second);
    lane_read(&first, "first");
    thread_join(other);
}

static void add_ten(void *counter)
{
    *(word *)counter += 10;
}

static void awaited_callback_touches(void)
{
    gpu_start();
    struct lane lane = lane_create();
    gpu_add(lane.stream, lane.memory, 10 * SLOW_US);
    CUDA(cuLaunchHostFunc(lane.stream, add_ten, (void *)lane.memory));
    gpu_add(lane.stream, lane.memory, SLOW_US);
    lane_read(&lane, "counter");
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(contend),
        CASE(awaited_kernel_needs_held_launch),
        CASE(waits_do_not_queue),
        CASE(awaited_callback_touches),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
