// Usage: scenes NAME. Each scene is a small program, and each sync in it ends in a comment with its right verdict:
//
//   needed REASON [+N]   N lines from here is the access that depends on it
//   unsure REASON [+N]   the same, where umguard cannot tell
//   , stream legacy|-N   a sync of that stream, or of the one that is used N lines from here, would do
//   , clock              a timing may depend on it
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "tests/syncs/gpu.h"

enum { SIZE = 64 << 10 };

#define MIX(stream, to) LAUNCH(gpu_mix, stream, to, to)
#define LAUNCH_FOR(milliseconds) LAUNCH(gpu_linger, 0, (void *)(milliseconds), NULL)
#define READ(pointer) ((void)*(volatile uint64_t *)(pointer))

static uint64_t *managed, *pinned, *device;
static CUstream left, right; // neither is ordered with any other
static sem_t ready;

static void after_every_launch(void)
{
    for (int i = 0; i < 5; i++) {
        MIX(0, managed);
        MUST(cuCtxSynchronize()); // removable
    }
    MIX(0, managed);
    MUST(cuCtxSynchronize()); // needed managed +1, stream legacy
    READ(managed);
    READ(managed);
    MUST(cuCtxSynchronize()); // removable
}

static void three_in_a_row(void)
{
    CUevent event = gpu_event();
    MIX(left, managed);
    MUST(cuEventRecord(event, left));
    MUST(cuCtxSynchronize());        // removable
    MUST(cuStreamSynchronize(left)); // removable
    MUST(cuEventSynchronize(event)); // needed managed +1
    READ(managed);
}

// A full device would do without it.
static void memory_that_the_kernel_never_uses(void)
{
    MIX(left, device);
    MUST(cuCtxSynchronize()); // needed managed +1, stream -1
    *managed = 1;
}

static void needed_in_one_round_of_many(void)
{
    for (int i = 0; i < 100; i++) {
        MIX(0, managed);
        MUST(cuCtxSynchronize()); // needed managed +2, stream legacy
        if (i == 50)
            READ(managed);
    }
}

static void the_rarer_one_stays(void)
{
    for (int i = 0; i < 10; i++) {
        MIX(0, managed);
        if (i == 9)
            MUST(cuStreamSynchronize(0)); // needed managed +3
        MUST(cuCtxSynchronize());         // removable
    }
    READ(managed);
}

static void two_streams(void)
{
    MIX(left, managed);
    MIX(right, device);
    MUST(cuCtxSynchronize()); // needed managed +1
    READ(managed);
}

static void attached_memory(void)
{
    MUST(cuStreamAttachMemAsync(left, ADDRESS(managed), 0, CU_MEM_ATTACH_SINGLE));
    MIX(left, managed);
    MUST(cuMemsetD32Async(ADDRESS(device), 0, 1, right));
    MUST(cuCtxSynchronize()); // needed managed +1, stream -2
    READ(managed);
}

static void system_call(void)
{
    int ends[2];
    MIX(0, managed);
    MUST(cuCtxSynchronize()); // needed managed +1, stream legacy
    if (pipe(ends) != 0 || write(ends[1], managed, sizeof *managed) < 0)
        abort();
}

static void blocking_copy(void)
{
    uint64_t value;
    MIX(0, device);
    MUST(cuCtxSynchronize()); // removable
    MUST(cuMemcpyDtoH(&value, ADDRESS(device), sizeof value));
    READ(managed);
    MIX(left, device);
    MUST(cuCtxSynchronize()); // needed order +1, stream -1
    MUST(cuMemcpyDtoH(&value, ADDRESS(device), sizeof value));
}

static void pinned_memory(void)
{
    MUST(cuMemcpyHtoDAsync(ADDRESS(device), pinned, SIZE, left));
    MUST(cuStreamSynchronize(left)); // needed pinned +1
    *pinned = 1;
    MUST(cuMemsetD32Async(ADDRESS(device), 0, 1, left));
    MUST(cuStreamSynchronize(left)); // removable
    MUST(cuMemcpyDtoHAsync(pinned, ADDRESS(device), SIZE, left));
    MUST(cuStreamSynchronize(left)); // needed pinned +1
    READ(pinned);
    MIX(left, device);
    MUST(cuStreamSynchronize(left)); // unsure pinned +1
    READ(pinned);
}

static void pageable_memory(void)
{
    uint64_t value = 1;
    MUST(cuMemcpyHtoDAsync(ADDRESS(device), &value, sizeof value, left));
    MUST(cuStreamSynchronize(left)); // unsure unwatched -1
    MUST(cuStreamSynchronize(left)); // removable
}

static void order_between_streams(void)
{
    CUevent event = gpu_event();
    MIX(left, device);
    MUST(cuCtxSynchronize()); // needed order +1, stream -1
    MIX(right, device);
    MUST(cuEventRecord(event, right));
    MUST(cuCtxSynchronize()); // removable
    MUST(cuStreamWaitEvent(left, event, 0));
    MIX(left, device);
    MUST(cuStreamSynchronize(left)); // needed exit
}

static void order_through_the_legacy_stream(void)
{
    MIX(gpu_stream(CU_STREAM_DEFAULT), device);
    MUST(cuCtxSynchronize()); // removable
    MIX(0, device);
    MUST(cuCtxSynchronize()); // removable
    MIX(gpu_stream(CU_STREAM_DEFAULT), device);
    MUST(cuCtxSynchronize()); // needed exit, stream -1
}

static void frees(void)
{
    MIX(left, device);
    MUST(cuStreamSynchronize(left)); // needed free +1
    MUST(cuMemFree(ADDRESS(device)));
    MIX(left, pinned);
    MUST(cuStreamSynchronize(left)); // needed free +1
    MUST(cuMemFreeHost(pinned));
}

static void do_nothing(void *unused)
{
    (void)unused;
}

static void callback(void)
{
    MIX(left, device);
    MUST(cuStreamSynchronize(left)); // removable
    MUST(cuLaunchHostFunc(left, do_nothing, NULL));
    MUST(cuStreamSynchronize(left)); // unsure callback -1
    MUST(cuStreamSynchronize(left)); // removable
}

static void read_and_post(void *unused)
{
    (void)unused;
    READ(managed);
    sem_post(&ready);
}

// The callback's touch opens the page, so the program's own is not seen.
static void touch_behind_a_callback(void)
{
    MIX(left, managed);
    MUST(cuStreamSynchronize(left)); // needed managed -8
    MUST(cuLaunchHostFunc(left, read_and_post, NULL));
    sem_wait(&ready);
    READ(managed);
}

static void *read_when_ready(void *unused)
{
    sem_wait(&ready);
    READ(managed);
    return unused;
}

static void another_thread_reads(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, read_when_ready, NULL);
    MIX(left, managed);
    MUST(cuStreamSynchronize(left)); // removable
    MIX(left, managed);
    MUST(cuStreamSynchronize(left)); // unsure thread -11
    sem_post(&ready);
    pthread_join(thread, NULL);
}

static void *launch_when_ready(void *unused)
{
    gpu_start();
    sem_wait(&ready);
    MIX(right, device);
    return unused;
}

static void another_thread_launches(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, launch_when_ready, NULL);
    MIX(left, device);
    MUST(cuStreamSynchronize(left)); // unsure thread -9
    sem_post(&ready);
    pthread_join(thread, NULL);
    MUST(cuCtxSynchronize()); // needed exit
}

static sem_t done;

static void *launch_on_request(void *stream)
{
    gpu_start();
    for (;; sem_post(&done)) {
        sem_wait(&ready);
        MIX(stream, device);
    }
    return NULL;
}

static void start_launcher(CUstream stream)
{
    pthread_t thread;
    sem_init(&done, 0, 0);
    pthread_create(&thread, NULL, launch_on_request, stream);
}

static void launch_there(void)
{
    sem_post(&ready);
    sem_wait(&done);
}

// As PyTorch's backward() does.
static void another_thread_shares_the_stream(void)
{
    uint64_t value;
    start_launcher(0);
    for (int i = 0; i < 5; i++) {
        MIX(0, device);
        MUST(cuCtxSynchronize()); // removable
        launch_there();
        MUST(cuCtxSynchronize()); // removable
    }
    MUST(cuMemcpyDtoH(&value, ADDRESS(device), sizeof value));
}

// As a training loop that calls item() now and then.
static void scalars_are_read_beside_another_thread(void)
{
    uint64_t *scalar = gpu_pinned(sizeof *scalar);
    start_launcher(0);
    for (int i = 0; i < 9; i++) {
        launch_there();
        MUST(cuCtxSynchronize()); // removable
        if (i % 4)
            continue;
        MUST(cuMemcpyDtoHAsync(scalar, ADDRESS(device), sizeof *scalar, 0));
        MUST(cuStreamSynchronize(0)); // needed pinned +1
        READ(scalar);
    }
}

// The first sync has covered the other thread's work, but in another run it may come too early.
static void only_the_latest_sync_is_sure(void)
{
    uint64_t value;
    start_launcher(0);
    launch_there();
    MUST(cuMemcpyDtoH(&value, ADDRESS(device), sizeof value));
    MUST(cuCtxSynchronize()); // needed exit
}

static void *launch_and_post(void *unused)
{
    gpu_start();
    MIX(left, managed);
    sem_post(&ready);
    return unused;
}

static void sync_after_the_join_stays(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, launch_and_post, NULL);
    sem_wait(&ready);
    MUST(cuCtxSynchronize()); // removable
    pthread_join(thread, NULL);
    MUST(cuCtxSynchronize()); // needed managed +1, stream -12
    READ(managed);
}

static void call_library(const char *name, uint64_t *memory)
{
    int (*call)(uint64_t *) = dlsym(dlopen("$ORIGIN/libcudnn_mock.so", RTLD_NOW), name);
    MUST(call(memory));
}

// The library's own stream, which it fills once, is never ordered with the program's.
static void stream_of_a_cuda_library(void)
{
    uint64_t value;
    call_library("cudnnCreate", gpu_device(SIZE));
    MUST(cuCtxSynchronize()); // removable
    MIX(0, device);
    MUST(cuMemcpyDtoH(&value, ADDRESS(device), sizeof value));
    MUST(cuMemFree(ADDRESS(device)));
}

static void library_works_in_its_own_stream(void)
{
    call_library("cudnnCreate", gpu_device(SIZE));
    MIX(0, device);
    MUST(cuStreamSynchronize(0)); // needed order -18
    call_library("cudnnTransform", device);
}

static void *read_pinned_when_ready(void *unused)
{
    sem_wait(&ready);
    READ(pinned);
    return unused;
}

// The reader may have been told after the first sync, and be slow.
static void another_thread_reads_after_any_kernel(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, read_pinned_when_ready, NULL);
    MIX(left, device);
    MUST(cuStreamSynchronize(left)); // unsure thread -10
    MIX(left, device);
    MUST(cuStreamSynchronize(left)); // unsure thread -12
    sem_post(&ready);
    pthread_join(thread, NULL);
}

// The download leaves bytes that the kernel may have written, for a thread whose touch is hidden.
static void part_of_a_small_buffer_is_read(void)
{
    uint64_t *pair = gpu_pinned(2 * sizeof *pair);
    start_launcher(0);
    MIX(0, device);
    MUST(cuCtxSynchronize()); // unsure thread +3
    MUST(cuMemcpyDtoHAsync(pair, ADDRESS(device), sizeof *pair, 0));
    MUST(cuStreamSynchronize(0)); // needed pinned +1
    READ(pair);
}

static void *download_and_post(void *unused)
{
    gpu_start();
    MUST(cuMemcpyDtoHAsync(pinned + 1, ADDRESS(device), sizeof *pinned, left));
    sem_post(&ready);
    pause();
    return unused;
}

// The first touch is not of the other thread's download, so only the later sync is sure to cover that.
static void touch_beside_another_threads_download(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, download_and_post, NULL);
    sem_wait(&ready);
    MUST(cuStreamSynchronize(left)); // needed pinned +1
    READ(pinned);
    MUST(cuStreamSynchronize(left)); // needed pinned +1
    READ(pinned + 1);
}

// Named as in PyTorch.
static void CachingHostAllocator_query(CUevent event)
{
    while (cuEventQuery(event) == CUDA_ERROR_NOT_READY)
        continue;
}

static void pytorch_pins_each_batch(void)
{
    CUevent event = gpu_event();
    uint64_t value;
    start_launcher(0);
    for (int i = 0; i < 5; i++) {
        call_library("pin_memory", pinned);
        MUST(cuMemcpyHtoDAsync(ADDRESS(device), pinned, SIZE, 0));
        MUST(cuEventRecord(event, 0));
        launch_there();
        MUST(cuCtxSynchronize()); // removable
        CachingHostAllocator_query(event);
    }
    call_library("pin_memory", pinned);
    MIX(0, pinned);
    MUST(cuEventRecord(event, 0));
    MUST(cuStreamSynchronize(0)); // needed pinned -98
    CachingHostAllocator_query(event);
    call_library("pin_memory", pinned);
    MUST(cuMemcpyDtoH(&value, ADDRESS(device), sizeof value));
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

static void read_clock(int number)
{
    (void)number;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
}

static void clock_is_read_on_a_small_stack(void)
{
    size_t size = 8192, page = (size_t)getpagesize();
    char *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory, page, PROT_NONE);
    sigaltstack(&(stack_t){.ss_sp = memory + page, .ss_size = size}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = read_clock, .sa_flags = SA_ONSTACK}, NULL);
    read_clock(0);
    MIX(0, device);
    MUST(cuCtxSynchronize()); // needed exit, stream legacy, clock
    raise(SIGUSR1);
}

// The simulated driver refuses the call, which umguard has heard of by then.
static void another_process(void)
{
    CUipcMemHandle handle;
    MIX(left, device);
    MUST(cuStreamSynchronize(left)); // unsure shared +1
    cuIpcGetMemHandle(&handle, ADDRESS(device));
    MIX(left, device);
    MUST(cuStreamSynchronize(left)); // unsure shared -2
    MUST(cuStreamSynchronize(left)); // removable
}

static void shared_mapping(void)
{
    void *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    MUST(cuMemHostRegister(memory, SIZE, 0));
    MUST(cuMemcpyDtoHAsync(memory, ADDRESS(device), SIZE, left));
    MUST(cuStreamSynchronize(left)); // unsure unwatched -2
}

static void timing(void)
{
    CUevent start = gpu_event(), end = gpu_event();
    float elapsed;
    struct timespec now;
    MIX(0, device);
    MUST(cuCtxSynchronize()); // removable, clock
    clock_gettime(CLOCK_MONOTONIC, &now);
    MUST(cuEventRecord(start, 0));
    MIX(0, device);
    MUST(cuEventRecord(end, 0));
    MUST(cuEventSynchronize(end)); // needed query +1
    MUST(cuEventElapsedTime(&elapsed, start, end));
}

static void timed_loop(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    for (int i = 0; i < 5; i++) {
        MIX(0, device);
        MUST(cuCtxSynchronize()); // removable, clock
    }
    clock_gettime(CLOCK_MONOTONIC, &now);
    for (int i = 0; i < 5; i++) {
        MIX(0, device);
        MUST(cuCtxSynchronize()); // removable
    }
    MUST(cuCtxSynchronize()); // needed exit, stream legacy, clock
    clock_gettime(CLOCK_MONOTONIC, &now);
}

static void loop_before_a_timing(void)
{
    struct timespec now;
    for (int i = 0; i < 5; i++) {
        MIX(0, device);
        MUST(cuCtxSynchronize()); // removable
    }
    clock_gettime(CLOCK_MONOTONIC, &now);
    MIX(0, device);
    MUST(cuStreamSynchronize(0)); // needed exit, clock
    clock_gettime(CLOCK_MONOTONIC, &now);
}

static void polling(void)
{
    MIX(left, managed);
    MUST(cuStreamSynchronize(left)); // removable
    MIX(left, managed);
    while (cuStreamQuery(left) == CUDA_ERROR_NOT_READY)
        continue;
    READ(managed);
    MIX(left, managed);
    MUST(cuStreamSynchronize(left)); // needed exit
}

static void graph(void)
{
    CUgraph captured;
    CUgraphExec ready_to_run;
    MUST(cuStreamBeginCapture(left, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(cuMemcpyDtoHAsync(pinned, ADDRESS(device), SIZE, left));
    MUST(cuStreamEndCapture(left, &captured));
    MUST(cuGraphInstantiate(&ready_to_run, captured, 0));
    MUST(cuGraphLaunch(ready_to_run, left));
    MUST(cuStreamSynchronize(left)); // removable
    MUST(cuGraphLaunch(ready_to_run, left));
    MUST(cuStreamSynchronize(left)); // needed pinned +1
    READ(pinned);
}

static void failing_kernel(void)
{
    MIX(0, NULL);
    if (cuCtxSynchronize() == CUDA_SUCCESS) // needed failed
        abort();
}

static void race(void)
{
    MUST(cuCtxSynchronize()); // unsure race
    MIX(0, managed);
    READ(managed);
}

// ---- These are for command_test.c, which finds their lines by the comments. ----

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

int main(int argc, char **argv)
{
#define SCENE(name) \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        SCENE(after_every_launch),
        SCENE(three_in_a_row),
        SCENE(memory_that_the_kernel_never_uses),
        SCENE(needed_in_one_round_of_many),
        SCENE(the_rarer_one_stays),
        SCENE(two_streams),
        SCENE(attached_memory),
        SCENE(system_call),
        SCENE(blocking_copy),
        SCENE(pinned_memory),
        SCENE(pageable_memory),
        SCENE(order_between_streams),
        SCENE(order_through_the_legacy_stream),
        SCENE(frees),
        SCENE(callback),
        SCENE(touch_behind_a_callback),
        SCENE(another_thread_reads),
        SCENE(another_thread_launches),
        SCENE(another_thread_shares_the_stream),
        SCENE(scalars_are_read_beside_another_thread),
        SCENE(only_the_latest_sync_is_sure),
        SCENE(sync_after_the_join_stays),
        SCENE(stream_of_a_cuda_library),
        SCENE(library_works_in_its_own_stream),
        SCENE(another_thread_reads_after_any_kernel),
        SCENE(part_of_a_small_buffer_is_read),
        SCENE(touch_beside_another_threads_download),
        SCENE(clock_is_read_on_a_small_stack),
        SCENE(timed_worker),
        SCENE(pytorch_pins_each_batch),
        SCENE(another_process),
        SCENE(shared_mapping),
        SCENE(timing),
        SCENE(timed_loop),
        SCENE(loop_before_a_timing),
        SCENE(polling),
        SCENE(graph),
        SCENE(failing_kernel),
        SCENE(race),
        SCENE(fences),
        SCENE(portable_code),
        SCENE(branches),
        SCENE(idle_times),
        SCENE(many_rounds),
    };
    gpu_start();
    managed = gpu_managed(SIZE, CU_MEM_ATTACH_GLOBAL);
    pinned = gpu_pinned(SIZE);
    device = gpu_device(SIZE);
    left = gpu_stream(CU_STREAM_NON_BLOCKING);
    right = gpu_stream(CU_STREAM_NON_BLOCKING);
    sem_init(&ready, 0, 0);
    for (size_t i = 0; argc == 2 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            return 0;
        }
    }
    fputs("usage: scenes NAME\n", stderr);
    return 2;
}
