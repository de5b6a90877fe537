// Usage: scenes NAME. Programs with one thread. stage.h says what the comments on their syncs mean.
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "tests/syncs/stage.h"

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

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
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
        SCENE(clock_is_read_on_a_small_stack),
        SCENE(another_process),
        SCENE(shared_mapping),
        SCENE(timing),
        SCENE(timed_loop),
        SCENE(loop_before_a_timing),
        SCENE(polling),
        SCENE(graph),
        SCENE(failing_kernel),
        SCENE(race),
        {0},
    };
    stage_set();
    return stage_play(scenes, argc, argv);
}
