// Threads that meet inside the hooks.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/programs/gpu.h"

#define DRIVER_FUNCTION(symbol) ((__typeof__(&symbol))dlsym(dlopen("libcuda.so.1", RTLD_NOW), #symbol))

// How long a case that depends on chance keeps trying.
#define TRYING_SECONDS 0.4

static word *managed;
static atomic_bool finished;
static atomic_int stage;

static void start(void)
{
    gpu_start();
    managed = gpu_managed(256);
    *managed = 0;
}

static void await_stage(int awaited)
{
    while (stage < awaited)
        sleep_ms(1);
}

static void fork_and_wait(void (*in_child)(void))
{
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        if (in_child)
            in_child();
        _exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void wait_for_launch(void)
{
    stage = 1;
    await_stage(2);
}

static void *launch_when_asked(void *unused)
{
    gpu_join();
    await_stage(1);
    gpu_add(NULL, managed, 0);
    gpu_sync();
    stage = 2;
    return unused;
}

// As a library's handler does when it takes a lock that is held around a launch. Those registered first run last.
static void fork_handler_waits_for_launcher(void)
{
    pthread_atfork(wait_for_launch, NULL, NULL);
    start();
    pthread_t launcher = thread_start(launch_when_asked, NULL);
    fork_and_wait(NULL);
    thread_join(launcher);
    say("counter %u", *managed);
}

static void reset_action(void)
{
    REQUIRE(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = SIG_DFL}, NULL) == 0);
}

static void *keep_resetting_action(void *unused)
{
    while (!finished)
        reset_action();
    return unused;
}

// In a program that has not called CUDA.
static void fork_during_sigaction(void)
{
    pthread_t other = thread_start(keep_resetting_action, NULL);
    for (double end = seconds_now() + TRYING_SECONDS; seconds_now() < end;)
        fork_and_wait(reset_action);
    finished = true;
    thread_join(other);
    say("every child ended");
}

typedef void fault_handler(int number, siginfo_t *info, void *context);

static fault_handler *guards_handler;

static void *touch(void *address)
{
    sigset_t none;
    sigemptyset(&none);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &none, NULL, _NSIG / 8);
    (void)*(volatile char *)address;
    return NULL;
}

// Lets another thread open the page between the main thread's fault and umguard's handler.
static void lose_race(int number, siginfo_t *info, void *context)
{
    if (syscall(SYS_gettid) == getpid())
        thread_join(thread_start(touch, info->si_addr));
    guards_handler(number, info, context);
}

// Past the hooks, which would keep umguard's handler first.
static void lose_every_race(void)
{
    struct sigaction action;
    REQUIRE(unhooked_sigaction(SIGSEGV, NULL, &action) == 0);
    guards_handler = action.sa_sigaction;
    action.sa_sigaction = lose_race;
    REQUIRE(unhooked_sigaction(SIGSEGV, &action, NULL) == 0);
}

static void copy_byte(word *target, const word *source)
{
#ifdef __x86_64__
    size_t count = 1;
    __asm__ volatile("rep movsb" : "+D"(target), "+S"(source), "+c"(count) : : "memory");
#else
    *target = *source;
#endif
}

// Two faults with the same registers, on pages that are open by then, are not one fault that repeats.
static void one_instruction_touches_two_allocations(void)
{
    start();
    word *target = gpu_managed(256);
    *target = 0;
    lose_every_race();
    for (int round = 0; round < 2; round++) {
        gpu_add(NULL, managed, 0);
        gpu_sync();
        copy_byte(target, managed);
        say("copied %u", *target);
    }
}

static __typeof__(&cuDevicePrimaryCtxRelease_v2) release_primary;

static void *borrow_primary_context(void *unused)
{
    unsigned round = 0;
    for (double end = seconds_now() + TRYING_SECONDS; seconds_now() < end;) {
        CUcontext context;
        CUDA(cuDevicePrimaryCtxRetain(&context, 0));
        CUDA(cuCtxSetCurrent(context));
        word *memory = gpu_managed(64);
        *memory = 1;
        gpu_free(memory);
        CUDA(cuCtxSetCurrent(NULL));
        REQUIRE(release_primary(0) == CUDA_SUCCESS);
        usleep(round++ % 100);
    }
    return unused;
}

// One thread's retain revives the context while the other's last release is still in its hook.
static void primary_context_comes_and_goes(void)
{
    gpu_start();
    release_primary = DRIVER_FUNCTION(cuDevicePrimaryCtxRelease_v2);
    REQUIRE(release_primary(0) == CUDA_SUCCESS);
    pthread_t other = thread_start(borrow_primary_context, NULL);
    borrow_primary_context(NULL);
    thread_join(other);
    say("every call succeeded");
}

// Resets the device while the callback, which the reset waits for, is running.
static void reset_during(CUhostFn callback)
{
    CUDA(cuLaunchHostFunc(NULL, callback, NULL));
    await_stage(1);
    CUDA(cuDevicePrimaryCtxReset(0));
    say("reset at stage %d", stage);
}

static void let_reset_begin(void)
{
    await_stage(1);
    sleep_ms(100);
}

static CUcontext primary;

static void call_cuda(void *unused)
{
    (void)unused;
    __typeof__(&cuCtxSynchronize_v2) sync_context = DRIVER_FUNCTION(cuCtxSynchronize_v2);
    stage = 1;
    let_reset_begin();
    say("sync: %d", sync_context(primary));
    say("retain: %d", driver.cuDevicePrimaryCtxRetain(&primary, 0));
    stage = 2;
}

// The driver refuses the calls, and many programs never notice.
static void callback_calls_cuda_during_reset(void)
{
    start();
    CUDA(cuDevicePrimaryCtxRetain(&primary, 0));
    reset_during(call_cuda);
}

static void wait_for_second_device(void *unused)
{
    (void)unused;
    stage = 1;
    await_stage(2);
}

static void *start_second_device(void *unused)
{
    let_reset_begin();
    CUDA(cuDevicePrimaryCtxRetain(&primary, 1));
    stage = 2;
    return unused;
}

static void second_device_starts_during_reset(void)
{
    const char *device = getenv("UMGUARD_SIM_DEVICE");
    char two[64];
    REQUIRE(device && snprintf(two, sizeof two, "%s,%s", device, device) > 0);
    setenv("UMGUARD_SIM_DEVICE", two, true);
    start();
    pthread_t other = thread_start(start_second_device, NULL);
    reset_during(wait_for_second_device);
    thread_join(other);
}

static void *keep_freeing(void *unused)
{
    gpu_join();
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    REQUIRE(DRIVER_FUNCTION(cuThreadExchangeStreamCaptureMode)(&mode) == CUDA_SUCCESS);
    while (!finished)
        gpu_free(gpu_managed(64));
    return unused;
}

// The sync with which umguard stands in for a free must not spoil a capture that is just beginning.
static void free_during_capture(void)
{
    start();
    __typeof__(&cuGraphDestroy) destroy_graph = DRIVER_FUNCTION(cuGraphDestroy);
    CUstream stream = gpu_stream();
    pthread_t other = thread_start(keep_freeing, NULL);
    for (double end = seconds_now() + TRYING_SECONDS; seconds_now() < end;) {
        CUgraph graph;
        CUDA(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
        gpu_add(stream, managed, 0);
        CUDA(cuStreamEndCapture(stream, &graph));
        destroy_graph(graph);
    }
    finished = true;
    thread_join(other);
    say("every capture succeeded");
}

static void touch_when_asked(void *unused)
{
    (void)unused;
    stage = 1;
    await_stage(2);
    stage = 3;
    *managed = 10;
}

// The kernel cannot start before the callback of a blocking stream ends.
static void legacy_launch_during_callback(void)
{
    start();
    gpu_add(NULL, managed, 0);
    gpu_sync();
    CUstream stream;
    CUDA(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    CUDA(cuLaunchHostFunc(stream, touch_when_asked, NULL));
    await_stage(1);
    gpu_add(NULL, managed, 0);
    stage = 2;
    gpu_sync();
    say("counter %u", *managed);
}

// Returns the end to read from.
static int make_stderr_a_full_pipe(void)
{
    int ends[2];
    REQUIRE(pipe2(ends, O_NONBLOCK) == 0 && dup2(ends[1], STDERR_FILENO) == STDERR_FILENO);
    static const char filler[4096];
    while (write(ends[1], filler, sizeof filler) > 0)
        continue;
    REQUIRE(fcntl(ends[1], F_SETFL, 0) == 0);
    return ends[0];
}

// A callback's illegal touch is fatal on a limited device. The full pipe holds its report up until a sync has opened
// the page. A process that lived on after that would have lost its fault handler.
static void page_opens_during_fatal_report(void)
{
    int reader = make_stderr_a_full_pipe();
    start();
    CUstream busy = gpu_stream();
    CUDA(cuLaunchHostFunc(gpu_stream(), touch_when_asked, NULL));
    await_stage(1);
    gpu_add(busy, managed, 0);
    stage = 2;
    await_stage(3);
    sleep_ms(100);
    CUDA(cuStreamSynchronize(busy));
    for (char drained[4096]; read(reader, drained, sizeof drained) > 0;)
        continue;
    gpu_sync();
    say("survived");
}

// Under the pinned gate each copy goes through device memory, which must not be shared while its stream is busy.
static void copies_in_many_destroyed_streams(void)
{
    enum { STREAMS = 600 };
    gpu_start();
    word *source = gpu_managed(STREAMS * sizeof *source);
    word *target = gpu_managed(STREAMS * sizeof *target);
    for (unsigned i = 0; i < STREAMS; i++)
        source[i] = i;
    word *flag = gpu_pinned_word();
    CUstream first = gpu_stream();
    CUevent released = gpu_event();
    gpu_await(first, flag, gpu_pinned_word(), 20000);
    CUDA(cuEventRecord(released, first));
    for (unsigned i = 0; i < STREAMS; i++) {
        CUstream stream = gpu_stream();
        CUDA(cuStreamWaitEvent(stream, released, 0));
        CUDA(cuMemcpyAsync((CUdeviceptr)&target[i], (CUdeviceptr)&source[i], sizeof *source, stream));
        CUDA(cuStreamDestroy(stream));
    }
    *flag = 1;
    gpu_sync();
    unsigned wrong = 0;
    for (unsigned i = 0; i < STREAMS; i++)
        wrong += target[i] != i;
    say("%u wrong", wrong);
}

// As Abseil and LLVM's unwinder ask whether an address can be read.
static void address_probe_while_active(void)
{
    gpu_start();
    word *seen = gpu_managed(sizeof *seen);
    word *flag = gpu_pinned_word();
    gpu_await(NULL, flag, seen, 3000);
    long result = syscall(SYS_rt_sigprocmask, ~0L, page_map(PROT_NONE), NULL, _NSIG / 8, 0L, 0L);
    say("unreadable %d", result == -1 && errno == EFAULT);
    *flag = 1;
    gpu_sync();
    say("seen %u", *seen);
}

// No hook can know that the structure points to managed memory.
static void ioctl_with_inner_pointer(void)
{
    gpu_start();
    word *memory = gpu_managed(4096);
    struct ifconf list = {.ifc_len = 4096, .ifc_buf = (char *)memory};
    int endpoint = socket(AF_UNIX, SOCK_DGRAM, 0);
    gpu_add(NULL, gpu_pinned_word(), SLOW_US);
    gpu_missing_sync();
    say("bad pointer %d", strcmp(program_argument(), "bad") == 0 && ioctl(endpoint, SIOCGIFCONF, NULL) == -1);
    say("listed %d", ioctl(endpoint, SIOCGIFCONF, &list));
}

// umguard.h announces itself like this when a library is loaded. umguard would find the function's name in the
// program's constants and start early, so it comes as the argument.
static void child_announces_itself(void)
{
    gpu_start();
    gpu_managed(256);
    size_t (*describe)(const void *, void *, size_t) = (__typeof__(describe))dlsym(RTLD_DEFAULT, program_argument());
    pid_t child = fork();
    if (child == 0) {
        alarm(10);
        _exit(describe && describe(NULL, NULL, 0));
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    say("status %d", status);
}

// The number has no row in umguard's table.
static void unlisted_system_call(void)
{
    gpu_start();
    word *memory = gpu_managed(256);
    gpu_add(NULL, memory, SLOW_US);
    gpu_missing_sync();
    say("filled %ld", syscall(SYS_sysinfo, memory));
}

static void print_in_callback(void *unused)
{
    (void)unused;
    puts("callback");
}

__attribute__((format(printf, 1, 2))) static void log_line(const char *pattern, ...)
{
    __typeof__(&vprintf) volatile not_inlined = vprintf;
    va_list arguments;
    va_start(arguments, pattern);
    not_inlined(pattern, arguments);
    va_end(arguments);
}

// The cure must not wait for the callback with stdout locked.
static void vprintf_waits_for_callback(void)
{
    gpu_start();
    word *text = gpu_managed(256);
    *text = 'a';
    gpu_add(NULL, text, 5 * SLOW_US);
    CUDA(cuLaunchHostFunc(NULL, print_in_callback, NULL));
    gpu_add(NULL, text, 0);
    gpu_missing_sync();
    log_line("%s\n", (const char *)text);
}

static int status_of_child(void (*run)(void))
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        run();
        _exit(0);
    }
    REQUIRE(waitpid(child, &status, 0) == child);
    return status;
}

// The call fails, and that is enough for umguard to take note.
static void set_up_async_io(void)
{
    syscall(SYS_io_setup, 0, NULL);
}

static void *keep_setting_up(void *stop)
{
    while (!*(volatile bool *)stop)
        set_up_async_io();
    return NULL;
}

// CUDA never starts.
static void fork_during_async_io(void)
{
    static bool stop;
    int statuses = 0;
    pthread_t other = thread_start(keep_setting_up, &stop);
    for (int i = 0; i < 200; i++)
        statuses |= status_of_child(set_up_async_io);
    *(volatile bool *)&stop = true;
    thread_join(other);
    say("statuses %x", statuses);
}

static word *once_managed;

static void write_once_managed(void)
{
    say("wrote %ld", unhooked_write(memfd_create("data", 0), once_managed, 1));
}

static void map_closed_page_and_fork(void)
{
    void *page = (void *)((uintptr_t)once_managed & -(uintptr_t)getpagesize());
    REQUIRE(mmap(page, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page);
    status_of_child(write_once_managed);
}

static void grandchild_keeps_its_parents_rights(void)
{
    gpu_start();
    once_managed = gpu_managed(256);
    status_of_child(map_closed_page_and_fork);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(fork_handler_waits_for_launcher),
        CASE(fork_during_sigaction),
        CASE(fork_during_async_io),
        CASE(grandchild_keeps_its_parents_rights),
        CASE(one_instruction_touches_two_allocations),
        CASE(primary_context_comes_and_goes),
        CASE(callback_calls_cuda_during_reset),
        CASE(second_device_starts_during_reset),
        CASE(free_during_capture),
        CASE(legacy_launch_during_callback),
        CASE(copies_in_many_destroyed_streams),
        CASE(address_probe_while_active),
        CASE(ioctl_with_inner_pointer),
        CASE(child_announces_itself),
        CASE(unlisted_system_call),
        CASE(vprintf_waits_for_callback),
        CASE(page_opens_during_fatal_report),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
