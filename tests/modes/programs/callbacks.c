// Touches that meet a callback while they wait. Each case begins with a kernel that ends only once something waits for
// it, so the touch always comes before the callback starts. That takes the simulated driver.
#include <err.h>
#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "tests/support/programs/gpu.h"

// If no work may use its memory, a touch gives a blocked callback about 50 ms, and one that is only slow a second.
enum { MOMENT_MS = 50, LONG_MOMENT_MS = 1000, LONG_CALLBACK_MS = 4 * MOMENT_MS, DEADLOCK_SECONDS = 15 };

static CUstream stream;
static word *counter;
static word *elsewhere; // device memory
static word *release_flag;
static atomic_bool armed, callback_began, callback_returned, copy_began;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void release_when_asked(enum umguard_sim_point point)
{
    if (point == UMGUARD_SIM_COPY_BEGINS)
        copy_began = true;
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

// The kernel behind the callback is given Global memory, which the other stream keeps umguard from searching.
static void wants_the_mutex_while_global_memory_is_locked(void)
{
    start();
    word *global = gpu_managed(64);
    gpu_attach(counter, stream);
    block_stream();
    CUDA(cuLaunchHostFunc(stream, take_lock, NULL));
    gpu_add(stream, global, 0);
    gpu_add(gpu_stream(), elsewhere, 0);
    say("counter %u", read_under_lock());
    finish();
}

static void wants_the_mutex_under_a_fast_timer(void)
{
    start();
    queue_callback_between_kernels(take_lock);
    fast_timer_start();
    say("counter %u", read_under_lock());
    finish();
}

// The table names more allocations than umguard follows for one kernel, and the counter is not among them.
static void wants_the_mutex_after_a_table_is_uploaded(void)
{
    start();
    word *table[100];
    for (size_t i = 0; i < COUNT(table); i++)
        table[i] = gpu_managed(64);
    CUDA(cuMemcpyAsync(gpu_device(sizeof table), (CUdeviceptr)table, sizeof table, stream));
    gpu_sync();
    queue_callback_between_kernels(take_lock);
    say("counter %u", read_under_lock());
    finish();
}

static void wants_the_mutex_while_pinned_memory_points_to_it(void)
{
    start();
    *(word **)gpu_pinned(sizeof counter) = counter;
    queue_callback_between_kernels(take_lock);
    say("counter %u", read_under_lock());
    finish();
}

static void wants_the_mutex_after_it_was_copied(void)
{
    start();
    CUDA(cuMemcpyAsync(gpu_device(64), (CUdeviceptr)counter, 64, stream));
    gpu_sync();
    queue_callback_between_kernels(take_lock);
    say("counter %u", read_under_lock());
    finish();
}

static void *upload_and_wait(void *unused)
{
    static const unsigned zero;
    gpu_join();
    MUST(cuMemcpyHtoD((CUdeviceptr)elsewhere, &zero, sizeof zero));
    return unused;
}

static void finish_with(pthread_t thread)
{
    finish();
    thread_join(thread);
}

// The other thread's call cannot return before the callback has.
static void wants_the_mutex_during_a_blocking_upload(void)
{
    start();
    stream = NULL;
    queue_callback_between_kernels(take_lock);
    pthread_t uploader = thread_start(upload_and_wait, NULL);
    while (!copy_began)
        sleep_ms(1);
    if (gpu_with_sync())
        finish_with(uploader);
    say("counter %u", read_under_lock());
    if (!gpu_with_sync())
        finish_with(uploader);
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

static bool take_within(sem_t *semaphore, long milliseconds)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    long nanoseconds = deadline.tv_nsec + milliseconds % 1000 * 1000000;
    deadline.tv_sec += milliseconds / 1000 + nanoseconds / 1000000000;
    deadline.tv_nsec = nanoseconds % 1000000000;
    while (sem_timedwait(semaphore, &deadline) != 0)
        if (errno != EINTR)
            return false;
    return true;
}

// It blocks, and so looks like a callback that wants a lock.
static void dawdle(void *unused)
{
    (void)unused;
    sem_t never;
    sem_init(&never, 0, 0);
    callback_began = true;
    take_within(&never, LONG_CALLBACK_MS);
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

static void follow(const volatile void *table)
{
    gpu_run(stream, "add_through_pointer", add_through_pointer, 1, (size_t[]){sizeof table}, (void *[]){&table});
}

static void follow_behind_callback(const volatile void *table)
{
    queue_callback_between_kernels(dawdle);
    follow(table);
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

static void work_behind_has_a_pinned_pointer(void)
{
    start();
    word **table = gpu_pinned(sizeof *table);
    *table = counter;
    follow_behind_callback(table);
}

static void work_behind_has_a_pointer_from_managed_memory(void)
{
    start();
    word **staging = (word **)gpu_managed(sizeof *staging);
    CUdeviceptr table = gpu_device(sizeof *staging);
    *staging = counter;
    CUDA(cuMemcpyAsync(table, (CUdeviceptr)staging, sizeof *staging, stream));
    gpu_sync();
    follow_behind_callback((void *)table);
}

// The pointer is stored only after the graph is made.
static void work_behind_has_a_pointer_that_a_graph_uploaded(void)
{
    start();
    word **staging = gpu_pinned(sizeof *staging);
    CUdeviceptr table = gpu_device(sizeof *staging);
    CUgraph graph;
    CUgraphExec executable;
    CUDA(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(cuMemcpyHtoDAsync(table, staging, sizeof *staging, stream));
    CUDA(cuStreamEndCapture(stream, &graph));
    CUDA(cuGraphInstantiateWithFlags(&executable, graph, 0));
    *staging = counter;
    CUDA(cuGraphLaunch(executable, stream));
    gpu_sync();
    follow_behind_callback((void *)table);
}

// ---- A callback that is only slow is waited for, since umguard may have missed a pointer ----

static void doze(void *unused)
{
    (void)unused;
    sleep_ms(LONG_CALLBACK_MS);
}

static int store_pointer(const struct umguard_sim_launch *launch)
{
    **(word ***)launch->arguments[0] = counter;
    return 0;
}

// A kernel puts the pointer into device memory, where umguard does not see it. On a slow machine the callback may use
// up its second, and the touch is then right to go ahead.
static void is_only_slow(void)
{
    start();
    CUdeviceptr table = gpu_device(sizeof counter);
    gpu_run(stream, "store_pointer", store_pointer, 1, (size_t[]){sizeof table}, (void *[]){&table});
    gpu_sync();
    queue_callback_between_kernels(doze);
    follow((void *)table);
    missing_sync();
    double began = seconds_now();
    bool cured = *counter == 1;
    say("waited %d", cured || seconds_now() - began >= LONG_MOMENT_MS * 1e-3);
    finish();
}

// ---- A callback holds its stream back until the host has written the input ----

static sem_t input_ready;

static void await_input(void *unused)
{
    (void)unused;
    callback_began = true;
    REQUIRE(take_within(&input_ready, DEADLOCK_SECONDS * 1000L * limit_factor()));
}

// Returns how many seconds the write took.
static double write_input_of(int launches)
{
    sem_init(&input_ready, 0, 0);
    callback_began = false;
    CUDA(cuLaunchHostFunc(stream, await_input, NULL));
    for (int i = 0; i < launches; i++)
        gpu_add(stream, counter, 0);
    while (!callback_began)
        sleep_ms(1);
    double began = seconds_now();
    *counter = 1000;
    double took = seconds_now() - began;
    sem_post(&input_ready);
    finish();
    return took;
}

// If each of the launches got wait_limit, the callback would give up first.
static void awaits_the_input_of_many_launches(void)
{
    start();
    write_input_of(100);
    say("counter %u", *counter);
}

// wait_limit must be one second. A slow machine only needs more rounds to have a quick one.
static void awaits_its_input_in_every_round(void)
{
    start();
    bool quick = false;
    for (int round = 0; round < 10 && !quick; round++)
        quick = write_input_of(1) < 0.8;
    say("quick %d", quick);
    say("counter %u", *counter);
}

// ---- After such a wait, launches behind that callback are held ----

// The second read would fall inside the callback, where it does not trap. The last kernel runs until it is waited for.
static void read_inside_callback(void)
{
    callback_began = false;
    CUDA(cuLaunchHostFunc(stream, dawdle, NULL));
    block_stream();
    gpu_add(stream, counter, 0);
    while (!callback_began)
        sleep_ms(1);
    read_after_callback();
}

static void read_falls_inside_the_callback(void)
{
    work_behind_is_given_the_memory();
    read_inside_callback();
}

static void dawdle_once_returned(enum umguard_sim_point point)
{
    if (point == UMGUARD_SIM_CALLBACK_RETURNED && !atomic_exchange(&callback_returned, true))
        sleep_ms(MOMENT_MS);
}

// The callback has returned before the launch, but its thread is slow to tell the driver.
static void read_falls_just_after_the_callback(void)
{
    work_behind_is_given_the_memory();
    ((umguard_sim_set_pause_fn *)gpu_control("umguard_sim_set_pause"))(dawdle_once_returned);
    CUDA(cuLaunchHostFunc(stream, dawdle, NULL));
    while (!callback_returned)
        sleep_ms(1);
    gpu_add(stream, counter, SLOW_US);
    read_after_callback();
}

// The kernel outlasts what the callback is allowed: a second, plus four times the first cure. That does not count
// against the callback.
static void slow_kernel_comes_before_the_callback(void)
{
    work_behind_is_given_the_memory();
    gpu_add(stream, elsewhere, (LONG_MOMENT_MS + 8 * LONG_CALLBACK_MS) * 1000);
    read_inside_callback();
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

// The hold begins for a callback in another stream, and must end with it.
static void launch_is_made_under_another_callbacks_mutex(void)
{
    work_behind_is_given_the_memory();
    CUstream other = gpu_stream();
    pthread_mutex_lock(&lock);
    callback_began = false;
    CUDA(cuLaunchHostFunc(stream, dawdle, NULL));
    while (!callback_began)
        sleep_ms(1);
    CUDA(cuLaunchHostFunc(other, take_lock, NULL));
    gpu_add(other, counter, 0);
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
        CASE(wants_the_mutex_while_global_memory_is_locked),
        CASE(wants_the_mutex_under_a_fast_timer),
        CASE(wants_the_mutex_after_a_table_is_uploaded),
        CASE(wants_the_mutex_during_a_blocking_upload),
        CASE(wants_the_mutex_while_pinned_memory_points_to_it),
        CASE(wants_the_mutex_after_it_was_copied),
        CASE(wants_stderr),
        CASE(memory_is_guarded_afterwards),
        CASE(site_is_remembered),
        CASE(work_behind_is_given_the_memory),
        CASE(work_behind_has_a_managed_pointer),
        CASE(work_behind_has_an_uploaded_pointer),
        CASE(work_behind_has_a_pinned_pointer),
        CASE(work_behind_has_a_pointer_from_managed_memory),
        CASE(work_behind_has_a_pointer_that_a_graph_uploaded),
        CASE(is_only_slow),
        CASE(awaits_the_input_of_many_launches),
        CASE(awaits_its_input_in_every_round),
        CASE(read_falls_inside_the_callback),
        CASE(read_falls_just_after_the_callback),
        CASE(slow_kernel_comes_before_the_callback),
        CASE(launch_is_made_under_the_callbacks_mutex),
        CASE(launch_is_made_under_another_callbacks_mutex),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
