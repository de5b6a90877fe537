// Touches that meet a callback while they wait. Each case begins with a kernel that ends only once something waits for
// it, so the touch always comes before the callback starts. That takes the simulated driver.
#include <err.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "tests/support/programs/gpu.h"

// A touch gives a running callback about 50 ms, if no work may use its memory.
enum { MOMENT_MS = 50, LONG_CALLBACK_MS = 4 * MOMENT_MS, DEADLOCK_SECONDS = 15 };

static CUstream stream;
static word *counter;
static word *elsewhere; // device memory
static word *release_flag;
static atomic_bool armed, callback_began;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void release_when_asked(enum umguard_sim_point point)
{
    if ((point == UMGUARD_SIM_QUERY_BEGINS || point == UMGUARD_SIM_SYNC_BEGINS) && atomic_exchange(&armed, false))
        *release_flag = 1;
}

static void start(void)
{
    gpu_start();
    ((umguard_sim_set_pause_fn *)gpu_control("umguard_sim_set_pause"))(release_when_asked);
    stream = gpu_stream();
    counter = memset((void *)gpu_managed(64), 0, 64);
    elsewhere = (word *)gpu_device(sizeof *elsewhere);
    release_flag = gpu_pinned(2 * sizeof *release_flag);
}

static void block_stream(void)
{
    *release_flag = 0;
    gpu_await(stream, release_flag, release_flag + 1, 20000);
}

// From here on a wait releases the stream, be it the program's or umguard's.
static void missing_sync(void)
{
    armed = true;
    gpu_missing_sync();
}

static void finish(void)
{
    *release_flag = 1;
    gpu_sync();
}

static void take_lock(void *unused)
{
    (void)unused;
    struct timespec deadline = {.tv_sec = time(NULL) + DEADLOCK_SECONDS * limit_factor()};
    REQUIRE(pthread_mutex_timedlock(&lock, &deadline) == 0);
    pthread_mutex_unlock(&lock);
}

static unsigned read_under_lock(void)
{
    missing_sync();
    pthread_mutex_lock(&lock);
    unsigned value = *counter;
    pthread_mutex_unlock(&lock);
    return value;
}

static void queue_callback_between_kernels(CUhostFn callback)
{
    block_stream();
    CUDA(cuLaunchHostFunc(stream, callback, NULL));
    gpu_add(stream, elsewhere, 0);
}

// ---- No unfinished work may use the memory, so the touch goes ahead ----

static void wants_the_touchers_mutex(void)
{
    start();
    queue_callback_between_kernels(take_lock);
    say("counter %u", read_under_lock());
    finish();
}

static void wants_the_mutex_with_no_work_behind(void)
{
    start();
    block_stream();
    CUDA(cuLaunchHostFunc(stream, take_lock, NULL));
    say("counter %u", read_under_lock());
    finish();
}

static void wants_the_mutex_after_work_on_the_memory(void)
{
    start();
    block_stream();
    gpu_add(stream, counter, SLOW_US);
    CUDA(cuLaunchHostFunc(stream, take_lock, NULL));
    gpu_add(stream, elsewhere, 0);
    say("counter %u", read_under_lock());
    finish();
}

static void wants_the_mutex_while_another_stream_works(void)
{
    start();
    queue_callback_between_kernels(take_lock);
    gpu_add(gpu_stream(), counter, LONG_CALLBACK_MS * 1000);
    say("counter %u", read_under_lock());
    finish();
}

static void print_progress(void *unused)
{
    (void)unused;
    fputs("progress\n", stderr);
}

// libc holds stderr's lock while it reads the string.
static void wants_stderr(void)
{
    start();
    *counter = 'a';
    queue_callback_between_kernels(print_progress);
    missing_sync();
    warnx("%s", (const char *)counter);
    finish();
    say("warned");
}

static void memory_is_guarded_afterwards(void)
{
    wants_the_touchers_mutex();
    block_stream();
    gpu_add(stream, counter, 0);
    missing_sync();
    say("counter %u", *counter);
    finish();
}

// A slow machine only needs more rounds to have a quick one.
static void site_is_remembered(void)
{
    start();
    bool quick = false;
    for (int round = 0; round < 300 && !quick; round++) {
        queue_callback_between_kernels(take_lock);
        double began = seconds_now();
        read_under_lock();
        quick = seconds_now() - began < MOMENT_MS * 0.8e-3;
        finish();
    }
    say("quick %d", quick);
}

// ---- Work behind the callback may use the memory, so the touch waits ----

static void dawdle(void *unused)
{
    (void)unused;
    callback_began = true;
    sleep_ms(LONG_CALLBACK_MS);
}

static void read_after_callback(void)
{
    missing_sync();
    say("counter %u", *counter);
    finish();
}

static void work_behind_is_given_the_memory(void)
{
    start();
    queue_callback_between_kernels(dawdle);
    gpu_add(stream, counter, 0);
    read_after_callback();
}

static int add_through_pointer(const struct umguard_sim_launch *launch)
{
    ++*(word *)launch->reach(**(void ***)launch->arguments[0]);
    return 0;
}

static void follow_behind_callback(const volatile void *table)
{
    queue_callback_between_kernels(dawdle);
    gpu_run(stream, "add_through_pointer", add_through_pointer, 1, (size_t[]){sizeof table}, (void *[]){&table});
    read_after_callback();
}

static void work_behind_has_a_managed_pointer(void)
{
    start();
    word **table = (word **)gpu_managed(sizeof *table);
    *table = counter;
    follow_behind_callback(table);
}

static void work_behind_has_an_uploaded_pointer(void)
{
    start();
    CUdeviceptr table = gpu_device(sizeof counter);
    CUDA(cuMemcpyAsync(table, (CUdeviceptr)&counter, sizeof counter, stream));
    gpu_sync();
    follow_behind_callback((void *)table);
}

// ---- After such a wait, launches behind that callback are held ----

// The second read would fall inside the callback, where it does not trap. The last kernel runs until it is waited for.
static void read_falls_inside_the_callback(void)
{
    work_behind_is_given_the_memory();
    callback_began = false;
    CUDA(cuLaunchHostFunc(stream, dawdle, NULL));
    block_stream();
    gpu_add(stream, counter, 0);
    while (!callback_began)
        sleep_ms(1);
    read_after_callback();
}

// The hold must end, since the callback cannot.
static void launch_is_made_under_the_callbacks_mutex(void)
{
    start();
    queue_callback_between_kernels(take_lock);
    gpu_add(stream, counter, 0);
    read_after_callback();
    pthread_mutex_lock(&lock);
    CUDA(cuLaunchHostFunc(stream, take_lock, NULL));
    gpu_add(stream, counter, 0);
    pthread_mutex_unlock(&lock);
    finish();
    say("counter %u", *counter);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(wants_the_touchers_mutex),
        CASE(wants_the_mutex_with_no_work_behind),
        CASE(wants_the_mutex_after_work_on_the_memory),
        CASE(wants_the_mutex_while_another_stream_works),
        CASE(wants_stderr),
        CASE(memory_is_guarded_afterwards),
        CASE(site_is_remembered),
        CASE(work_behind_is_given_the_memory),
        CASE(work_behind_has_a_managed_pointer),
        CASE(work_behind_has_an_uploaded_pointer),
        CASE(read_falls_inside_the_callback),
        CASE(launch_is_made_under_the_callbacks_mutex),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
