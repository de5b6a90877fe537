// Correct programs that closed pages could break, and wrong ones that sloppy records could miss.
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <linux/futex.h>

#include "gpu.h"

enum { PART = 2 << 20 };

static word *counter;

static void start(size_t size)
{
    gpu_start();
    counter = gpu_managed(size);
    *counter = 0;
}

// Each call gets a part that nothing has touched since the sync.
static void *make_system_calls(void *memory)
{
    char *part = memory;
    int ends[2];
    unsigned plain;
    REQUIRE(pipe(ends) == 0 && write(ends[1], "abcd", 4) == 4);
    say("ioctl %d", ioctl(ends[0], FIONREAD, part += PART));
    say("read %ld", syscall(SYS_read, ends[0], part += PART, 4));
    long woken = syscall(SYS_futex, part += PART, FUTEX_WAKE, 1, NULL, NULL, 0);
    // NVIDIA's own pages refuse a futex that processes could share, and the pinned ones of share mode do not.
    if (!getenv("UMGUARD_TEST_GUEST"))
        say("futex %ld", woken);
    say("uname %ld", syscall(SYS_uname, part += PART));
    say("fstat %d", fstat(ends[0], (struct stat *)(part += PART)));
    say("pipe %d", pipe((int *)(part += PART)));
    if (!getenv("UMGUARD_TEST_QEMU"))
        say("process %zd",
            process_vm_readv(getpid(), &(struct iovec){&plain, 4}, 1, &(struct iovec){part + PART, 4}, 1, 0));
    return NULL;
}

static void system_calls_after_the_sync(void)
{
    start(8 * PART);
    for (int round = 0; round < 4; round++) {
        gpu_add(NULL, counter, 0);
        gpu_sync();
        if (round % 2)
            thread_join(thread_start(make_system_calls, (void *)counter));
        else
            make_system_calls((void *)counter);
    }
}

static void async_copies_do_not_block(void)
{
    start(4096);
    CUdeviceptr managed = (CUdeviceptr)counter, other = (CUdeviceptr)gpu_managed(4096);
    word *pinned = gpu_pinned(4096);
    CUstream stream = gpu_stream();
    size_t size = 4, first = 0;
    *pinned = 5;
    gpu_hold(stream, NULL);
    MUST(cuMemcpyHtoDAsync(managed, (void *)pinned, size, stream));
    MUST(cuMemcpyAsync(other, managed, size, stream));
    MUST(cuMemcpy2DAsync(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                                          .srcDevice = other,
                                          .srcPitch = 64,
                                          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                                          .dstDevice = managed + 8,
                                          .dstPitch = 32,
                                          .WidthInBytes = size,
                                          .Height = 2},
                         stream));
    MUST(cuMemcpyBatchAsync(&(CUdeviceptr){other + 8}, &(CUdeviceptr){managed + 8}, &size, 1,
                            &(CUmemcpyAttributes){.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM}, &first, 1,
                            stream));
    MUST(cuMemcpyDtoHAsync((void *)(pinned + 1), other + 8, size, stream));
    gpu_release();
    say("round trip %u", pinned[1]);
}

// More than the memory that umguard takes for such copies at full size.
static void large_async_copies_in_many_streams(void)
{
    enum { STREAMS = 20, SIZE = 9 << 20 };
    start(SIZE);
    word *target = gpu_managed((size_t)STREAMS * SIZE);
    CUstream first = gpu_stream();
    CUevent released = gpu_event();
    counter[SIZE / 4 - 1] = 5;
    gpu_hold(first, NULL);
    MUST(cuEventRecord(released, first));
    for (size_t i = 0; i < STREAMS; i++) {
        CUstream stream = gpu_stream();
        MUST(cuStreamWaitEvent(stream, released, 0));
        MUST(cuMemcpyAsync((CUdeviceptr)target + i * SIZE, (CUdeviceptr)counter, SIZE, stream));
    }
    gpu_release();
    say("last word %u", target[STREAMS * (SIZE / 4) - 1]);
}

static int ends[2];

static void *read_a_word(void *target)
{
    say("read %zd", read(ends[0], target, 4));
    return NULL;
}

static void touch_beside_a_blocked_read(void)
{
    start(4 * (size_t)getpagesize());
    REQUIRE(pipe(ends) == 0);
    pthread_t reader = thread_start(read_a_word, (char *)counter + 2 * getpagesize());
    sleep_ms(100);
    gpu_touch_early(counter);
    REQUIRE(write(ends[1], "abcd", 4) == 4);
    thread_join(reader);
}

static void print_to_a_broken_pipe(void)
{
    start(16);
    REQUIRE(signal(SIGPIPE, SIG_IGN) != SIG_ERR && pipe(ends) == 0 && close(ends[0]) == 0);
    FILE *file = fdopen(ends[1], "w");
    REQUIRE(file && setvbuf(file, NULL, _IOLBF, 0) == 0);
    for (int i = 0; i < 3; i++)
        say("printed %d", fprintf(file, "line %d\n", i));
}

static void dawdle(void *unused)
{
    (void)unused;
    sleep_ms(300);
}

static void queue_slow_callbacks(void)
{
    gpu_add(NULL, counter, 10 * SLOW_US * limit_factor());
    for (int i = 0; i < 2; i++) {
        MUST(cuLaunchHostFunc(NULL, dawdle, NULL));
        gpu_add(NULL, counter, 0);
    }
}

static void slow_callbacks_between_kernels(void)
{
    start(16);
    queue_slow_callbacks();
    gpu_missing_sync();
    say("counter %u", *counter);
}

static void slow_callbacks_before_an_attach(void)
{
    start(16);
    queue_slow_callbacks();
    MUST(cuStreamAttachMemAsync(NULL, (CUdeviceptr)counter, 0, CU_MEM_ATTACH_HOST));
    gpu_missing_sync();
    say("counter %u", *counter);
}

static volatile sig_atomic_t ticks;

static void tick(int signal)
{
    (void)signal;
    ticks++;
}

static void *send_signals(void *toucher)
{
    for (int i = 0; i < 20; i++) {
        sleep_ms(30);
        pthread_kill(*(pthread_t *)toucher, SIGUSR1);
    }
    return NULL;
}

static void signals_during_slow_callbacks(void)
{
    start(16);
    REQUIRE(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_RESTART}, NULL) == 0);
    pthread_t toucher = pthread_self();
    queue_slow_callbacks();
    pthread_t sender = thread_start(send_signals, &toucher);
    gpu_missing_sync();
    say("counter %u", *counter);
    thread_join(sender);
    say("signalled %d", ticks > 0);
}

static void signals_during_slow_callbacks_with_a_small_alternate_stack(void)
{
    static char stack[8 << 10];
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    signals_during_slow_callbacks();
}

static void await_tick(void *toucher)
{
    pthread_kill(*(pthread_t *)toucher, SIGUSR1);
    for (int i = 0; i < 5000 && !ticks; i++)
        sleep_ms(1);
    say("signalled %d", ticks);
}

static void callback_waits_for_a_handler(void)
{
    start(16);
    REQUIRE(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_RESTART}, NULL) == 0);
    pthread_t toucher = pthread_self();
    gpu_add(NULL, counter, 10 * SLOW_US);
    MUST(cuLaunchHostFunc(NULL, await_tick, &toucher));
    gpu_add(NULL, counter, SLOW_US);
    gpu_missing_sync();
    say("counter %u", *counter);
}

static sem_t stopped, resumed;
static atomic_bool finished;
static void *own_page;

static void stand_still(int signal)
{
    (void)signal;
    sem_post(&stopped);
    while (sem_wait(&resumed) != 0)
        continue;
}

static void open_own_page(int signal)
{
    (void)signal;
    mprotect(own_page, 1, PROT_READ | PROT_WRITE);
}

static void *launch_until_finished(void *unused)
{
    gpu_join();
    while (!finished) {
        gpu_add(NULL, counter, 0);
        gpu_sync();
    }
    return unused;
}

// As a garbage collector does. Now and then the thread stops while it holds umguard's lock.
static void own_fault_while_a_thread_is_stopped(void)
{
    start(16);
    own_page = page_map(PROT_NONE);
    sem_init(&stopped, 0, 0);
    sem_init(&resumed, 0, 0);
    signal(SIGUSR1, stand_still);
    signal(SIGSEGV, open_own_page);
    pthread_t launcher = thread_start(launch_until_finished, NULL);
    for (int i = 0; i < 300; i++) {
        usleep(50);
        pthread_kill(launcher, SIGUSR1);
        while (sem_wait(&stopped) != 0)
            continue;
        mprotect(own_page, 1, PROT_NONE);
        ++*(word *)own_page;
        sem_post(&resumed);
    }
    finished = true;
    thread_join(launcher);
    say("faults %u", *(word *)own_page);
}

static void graph_node_disabled_twice(void)
{
    start(16);
    CUstream stream = gpu_stream();
    CUgraph graph;
    CUgraphExec executable;
    CUgraphNode nodes[2];
    size_t count = COUNT(nodes);
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    gpu_add(stream, counter, SLOW_US);
    gpu_add(stream, counter, SLOW_US);
    MUST(cuStreamEndCapture(stream, &graph));
    MUST(cuGraphGetNodes(graph, nodes, &count));
    MUST(cuGraphInstantiate(&executable, graph, 0));
    MUST(cuGraphNodeSetEnabled(executable, nodes[0], 0));
    MUST(cuGraphNodeSetEnabled(executable, nodes[0], 0));
    MUST(cuGraphLaunch(executable, stream));
    gpu_missing_sync();
    say("counter %u", *counter);
}

static void refused_frees(void)
{
    start(16);
    CUdeviceptr device = gpu_device(64);
    gpu_add(NULL, counter, SLOW_US);
    say("refused %d %d", cuMemFree(device + 8) != CUDA_SUCCESS, cuMemFree((CUdeviceptr)counter + 8) != CUDA_SUCCESS);
    gpu_missing_sync();
    say("counter %u", *counter);
}

static void callback_behind_a_failed_kernel(void)
{
    start(16);
    gpu_fail(NULL);
    MUST(cuLaunchHostFunc(NULL, dawdle, NULL));
    gpu_add(NULL, counter, 0);
    say("sync %d", cuCtxSynchronize());
    MUST(cuDevicePrimaryCtxReset(0));
    gpu_touch_early(gpu_start_and_touch());
}

// It runs inside the driver, where nothing can wait.
static void say_goodbye(void)
{
    counter[1] = 5;
    say("stored %u", counter[1]);
}

static void leave(int signal)
{
    (void)signal;
    exit(0);
}

static void interrupt(enum umguard_sim_point point)
{
    if (point == UMGUARD_SIM_SYNC_BEGINS)
        raise(SIGTERM);
}

static void exit_from_a_handler_during_a_sync(void)
{
    start(16);
    atexit(say_goodbye);
    signal(SIGTERM, leave);
    gpu_add(NULL, counter, SLOW_US);
    ((umguard_sim_set_pause_fn *)gpu_control("umguard_sim_set_pause"))(interrupt);
    gpu_sync();
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(system_calls_after_the_sync),
        CASE(async_copies_do_not_block),
        CASE(large_async_copies_in_many_streams),
        CASE(touch_beside_a_blocked_read),
        CASE(slow_callbacks_between_kernels),
        CASE(slow_callbacks_before_an_attach),
        CASE(signals_during_slow_callbacks),
        CASE(signals_during_slow_callbacks_with_a_small_alternate_stack),
        CASE(callback_waits_for_a_handler),
        CASE(own_fault_while_a_thread_is_stopped),
        CASE(graph_node_disabled_twice),
        CASE(refused_frees),
        CASE(print_to_a_broken_pipe),
        CASE(callback_behind_a_failed_kernel),
        CASE(exit_from_a_handler_during_a_sync),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
