// Touches that race with another thread's fault, or with a callback.
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "stages.h"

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

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(one_instruction_touches_two_allocations),
        CASE(legacy_launch_during_callback),
        CASE(page_opens_during_fatal_report),
        CASE(vprintf_waits_for_callback),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
