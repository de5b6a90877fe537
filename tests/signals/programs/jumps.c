// Handlers that interrupt a call at a known point, and then jump out of it, exit, or touch managed memory. The schedule
// must be `lazy`: a kernel then runs only if something waits for it, so a touch that is not cured reads an old value.
#include <fcntl.h>
#include <malloc.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "tests/support/programs/gpu.h"

// A thread that umguard makes wait gives no sign of that, so it gets this long to do something wrong instead.
enum { PATIENCE_MS = 300 };

static sigjmp_buf landing;
static CUstream stream;
static word *counter;
static _Thread_local umguard_sim_pause *own_pause;

static void pause_thread(enum umguard_sim_point point)
{
    if (own_pause)
        own_pause(point);
}

static void jump(int number)
{
    (void)number;
    siglongjmp(landing, 1);
}

static void start(void)
{
    gpu_start();
    ((umguard_sim_set_pause_fn *)gpu_control("umguard_sim_set_pause"))(pause_thread);
    stream = gpu_stream();
    counter = gpu_managed(256);
    *counter = 0;
}

// ---- Jumps out of the driver ----

static bool begins(enum umguard_sim_point point)
{
    return point == UMGUARD_SIM_LAUNCH_BEGINS || point == UMGUARD_SIM_SYNC_BEGINS || point == UMGUARD_SIM_COPY_BEGINS ||
           point == UMGUARD_SIM_FREE_BEGINS;
}

static bool ends(enum umguard_sim_point point)
{
    return point == UMGUARD_SIM_LAUNCH_ENDS || point == UMGUARD_SIM_SYNC_ENDS || point == UMGUARD_SIM_COPY_ENDS ||
           point == UMGUARD_SIM_FREE_ENDS;
}

// The argument is "begins" or "ends".
static bool jumps_early(void)
{
    return strcmp(program_argument(), "begins") == 0;
}

// Any kind of point will do, since umguard may make another call in the place of the program's.
static void interrupt(enum umguard_sim_point point)
{
    if (jumps_early() ? begins(point) : ends(point)) {
        own_pause = NULL;
        raise(SIGALRM);
    }
}

static void jump_out_of(void (*call)(void))
{
    signal(SIGALRM, jump);
    if (sigsetjmp(landing, 1))
        return;
    own_pause = interrupt;
    call();
    REQUIRE(!"the call is interrupted");
}

static void *touch_early(void *unused)
{
    gpu_join();
    gpu_touch_early(counter);
    return unused;
}

// Both this thread and another are still guarded, and nothing waits for the call that was left.
static void go_on(void)
{
    gpu_missing_sync();
    say("counter %u", *counter);
    gpu_sync();
    gpu_touch_early(counter);
    thread_join(thread_start(touch_early, NULL));
    CUDA(cuStreamDestroy(stream));
    CUDA(cuDevicePrimaryCtxReset(0));
}

static void launch(void)
{
    gpu_add(stream, counter, 0);
}

static void sync_stream(void)
{
    CUDA(cuStreamSynchronize(stream));
}

static void copy(void)
{
    word *five = gpu_pinned_word();
    *five = 5;
    CUDA(cuMemcpyAsync((CUdeviceptr)counter, (CUdeviceptr)five, sizeof *five, stream));
}

static word *doomed;

static void free_doomed(void)
{
    gpu_free(doomed);
}

static void out_of_a_stream_sync(void)
{
    start();
    launch();
    jump_out_of(sync_stream);
    go_on();
}

static void out_of_a_context_sync(void)
{
    start();
    launch();
    jump_out_of(gpu_sync);
    go_on();
}

static void out_of_a_launch(void)
{
    start();
    jump_out_of(launch);
    go_on();
}

static void out_of_a_later_launch(void)
{
    start();
    launch();
    launch();
    jump_out_of(launch);
    go_on();
}

// The program cannot tell whether the copy was queued, so it makes it again.
static void out_of_a_copy(void)
{
    start();
    jump_out_of(copy);
    copy();
    go_on();
}

// A free that has not begun leaves the allocation in use.
static void jump_out_of_free(size_t size)
{
    start();
    doomed = gpu_managed(size);
    *doomed = 0;
    counter = jumps_early() ? doomed : counter;
    launch();
    jump_out_of(free_doomed);
    go_on();
}

static void out_of_a_small_free(void)
{
    jump_out_of_free(256);
}

static void out_of_a_large_free(void)
{
    jump_out_of_free(8 << 20);
}

// ---- Jumps out of memcpy ----

static void copy_from_bad_source(volatile void *target, size_t size)
{
    void *(*volatile not_inlined)(void *, const void *, size_t) = memcpy;
    signal(SIGSEGV, jump);
    if (!sigsetjmp(landing, 1))
        not_inlined((void *)target, page_map(PROT_NONE), size);
    signal(SIGSEGV, SIG_DFL);
}

static void out_of_memcpy_to_managed_memory(void)
{
    start();
    launch();
    gpu_missing_sync();
    copy_from_bad_source(counter + 1, 64);
    go_on();
}

// The memcpy is legal, and has the download's page opened for it.
static void out_of_memcpy_beside_a_download(void)
{
    start();
    word *page = gpu_pinned((size_t)getpagesize());
    CUdeviceptr source = gpu_device(sizeof *page);
    CUDA(cuMemsetD8(source, 1, sizeof *page));
    gpu_sync();
    CUDA(cuMemcpyDtoHAsync((void *)page, source, sizeof *page, stream));
    copy_from_bad_source(page + 200, 64);
    CUDA(cuMemcpyDtoHAsync((void *)(page + 1), source, sizeof *page, stream));
    gpu_missing_sync();
    say("downloaded %x", page[1]);
}

// ---- Jumps out of a system call's hook ----

static void read_until_jump(int file)
{
    if (sigsetjmp(landing, 1))
        return;
    REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 300}, NULL) == 0);
    for (;;)
        (void)!read(file, (void *)counter, sizeof *counter);
}

// The hook has no pause points, so chance picks the instructions. The driver's threads start with the signal blocked.
static void out_of_many_reads(void)
{
    sigset_t alarm_only;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm_only, NULL);
    start();
    int zeros = open("/dev/zero", O_RDONLY);
    REQUIRE(zeros >= 0);
    signal(SIGALRM, jump);
    pthread_sigmask(SIG_UNBLOCK, &alarm_only, NULL);
    for (int i = 0; i < 200; i++)
        read_until_jump(zeros);
    REQUIRE(read(zeros, (void *)counter, sizeof *counter) == sizeof *counter);
    launch();
    go_on();
}

// ---- An exit ----

static pthread_t toucher;
static atomic_bool polling, context_ended;

static void hold_poll(enum umguard_sim_point point)
{
    if (point != UMGUARD_SIM_QUERY_ENDS)
        return;
    own_pause = NULL;
    polling = true;
    for (int waited = 0; waited < PATIENCE_MS && !context_ended; waited++)
        sleep_ms(1);
}

// A system call, because that survives the end of the memory.
static void *save_result(void *unused)
{
    gpu_join();
    int file = memfd_create("result", 0);
    gpu_add(stream, counter, 10 * SLOW_US);
    own_pause = hold_poll;
    (void)!write(file, (void *)counter, sizeof *counter);
    polling = true;
    return unused;
}

static void end_context(void)
{
    CUDA(cuDevicePrimaryCtxReset(0));
    context_ended = true;
    thread_join(toucher);
    say("both threads ended");
}

static void quit(int number)
{
    (void)number;
    exit(0);
}

// The exit ends the context, as the runtime's does, while another thread's cure is asking the driver about it.
static void exit_during_a_sync(void)
{
    start();
    atexit(end_context);
    signal(SIGALRM, quit);
    toucher = thread_start(save_result, NULL);
    while (!polling)
        sleep_ms(1);
    own_pause = interrupt;
    gpu_sync();
    REQUIRE(!"the sync is interrupted");
}

// ---- A touch ----

static char *trap;
static volatile unsigned counter_in_handler;

static void read_counter(int number)
{
    (void)number;
    counter_in_handler = *counter;
}

// SIGALRM is blocked here, so it arrives at the very instruction that faulted.
static void spring_trap(int number)
{
    (void)number;
    mprotect(trap, (size_t)getpagesize(), PROT_READ | PROT_WRITE);
    raise(SIGALRM);
}

// To shrink a block, the allocator writes a header behind the part that is kept, and holds its lock meanwhile. The
// driver allocates too, so a cure would never end.
static void touch_inside_malloc(void)
{
    start();
    *counter = 7;
    size_t page = (size_t)getpagesize();
    REQUIRE(mallopt(M_MMAP_THRESHOLD, (int)(8 * page)));
    char *block = malloc(4 * page);
    REQUIRE(block);
    trap = block + 2 * page - (uintptr_t)block % page;
    struct sigaction action = {.sa_handler = spring_trap};
    sigaddset(&action.sa_mask, SIGALRM);
    REQUIRE(sigaction(SIGSEGV, &action, NULL) == 0);
    signal(SIGALRM, read_counter);
    gpu_hold(stream, NULL);
    REQUIRE(mprotect(trap, page, PROT_NONE) == 0);
    free(realloc(block, (size_t)(trap - block) + page / 2));
    say("the handler read %u", counter_in_handler);
    gpu_release();
    gpu_touch_early(counter);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(out_of_a_stream_sync),
        CASE(out_of_a_context_sync),
        CASE(out_of_a_launch),
        CASE(out_of_a_later_launch),
        CASE(out_of_a_copy),
        CASE(out_of_a_small_free),
        CASE(out_of_a_large_free),
        CASE(out_of_memcpy_to_managed_memory),
        CASE(out_of_memcpy_beside_a_download),
        CASE(out_of_many_reads),
        CASE(exit_during_a_sync),
        CASE(touch_inside_malloc),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
