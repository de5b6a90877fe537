// Signals that arrive inside a hook or a cure, and masks that the program does not set itself.
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "tests/support/programs/gpu.h"

static word *managed;
static sigjmp_buf landing;
static atomic_bool finished;

static void start(void)
{
    gpu_start();
    managed = gpu_managed(256);
    *managed = 0;
}

static void change_alarm_mask(int how)
{
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(how, &alarm, NULL);
}

// The driver's threads inherit the mask, so the alarm goes only to a thread that unblocks it.
static void start_with_alarm(void (*handler)(int))
{
    signal(SIGALRM, handler);
    change_alarm_mask(SIG_BLOCK);
    start();
    gpu_add(NULL, managed, 0);
    gpu_sync();
}

static void jump(int number)
{
    siglongjmp(landing, number);
}

static void leave(int number)
{
    _exit(number);
}

static void *crash(void *unused)
{
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    say("SEGV blocked: %d", sigismember(&mask, SIGSEGV));
    *(word *)page_map(PROT_NONE) = 1;
    return unused;
}

static void thread_inherits_all_but_faults_blocked(void)
{
    start();
    signal(SIGSEGV, leave);
    sigset_t mask;
    sigfillset(&mask);
    sigdelset(&mask, SIGSEGV);
    sigdelset(&mask, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    thread_join(thread_start(crash, NULL));
}

static void count(union sigval value)
{
    *managed += (unsigned)value.sival_int;
    finished = true;
}

// glibc blocks every signal on a timer's thread.
static void timer_thread_touches(void)
{
    start();
    gpu_add(NULL, managed, 0);
    gpu_sync();
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = count, .sigev_value.sival_int = 10};
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    REQUIRE(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL) == 0);
    while (!finished)
        sleep_ms(1);
    say("counter %u", *managed);
}

static void *launch_and_sync(void *unused)
{
    gpu_join();
    gpu_add(NULL, managed, 0);
    gpu_sync();
    return unused;
}

// A jump that left umguard's lock held would stop the next launch.
static void jump_out_of_memset(void)
{
    static volatile size_t size = 16;
    start_with_alarm(jump);
    for (volatile int i = 0; i < 50; i++) {
        if (sigsetjmp(landing, true))
            continue;
        change_alarm_mask(SIG_UNBLOCK);
        ualarm(500, 0);
        for (;;)
            memset((void *)managed, 0, size);
    }
    thread_join(thread_start(launch_and_sync, NULL));
    say("launched");
}

static void jump_out_of_read(void)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    if (sigsetjmp(landing, true))
        return;
    change_alarm_mask(SIG_UNBLOCK);
    ualarm(50000, 0);
    REQUIRE(read(ends[0], (void *)managed, sizeof *managed) < 0);
}

// The read must not keep its buffer open for good.
static void touch_after_jump_out_of_read(void)
{
    start_with_alarm(jump);
    jump_out_of_read();
    gpu_touch_early(managed);
}

__attribute__((noinline)) static void overwrite_dead_frames(void)
{
    volatile char filler[8192];
    for (size_t i = 0; i < sizeof filler; i++)
        filler[i] = 'A';
}

static void *jump_and_end(void *unused)
{
    jump_out_of_read();
    overwrite_dead_frames();
    pthread_exit(unused);
}

// pthread_exit runs any clean-up that the read left registered.
static void thread_ends_after_jump_out_of_read(void)
{
    start_with_alarm(jump);
    thread_join(thread_start(jump_and_end, NULL));
    say("joined");
}

static void *set_group(void *unused)
{
    while (!finished) {
        REQUIRE(setgid(getgid()) == 0);
        sleep_ms(5);
    }
    return unused;
}

// setgid sends each thread a signal that cannot be blocked, and that runs on the alternate stack.
static void setgid_during_cure(void)
{
    static char stack[1 << 16];
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = leave, .sa_flags = SA_ONSTACK}, NULL);
    start();
    pthread_t setter = thread_start(set_group, NULL);
    gpu_add(NULL, managed, 3 * SLOW_US);
    gpu_missing_sync();
    say("counter %u", *managed);
    finished = true;
    thread_join(setter);
}

static atomic_bool launching;

// Each kernel outlasts the time to the next launch, so the GPU is idle only if launches are held back.
static void *keep_launching(void *counter)
{
    gpu_join();
    for (int i = 0; i < 1000 && !finished; i++) {
        gpu_add(NULL, counter, SLOW_US);
        launching = true;
        sleep_ms(5);
    }
    launching = false;
    return NULL;
}

static void ignore(int number)
{
    (void)number;
}

static void periodic_signal_during_cure(void)
{
    start_with_alarm(ignore);
    pthread_t launcher = thread_start(keep_launching, (void *)gpu_pinned_word());
    while (!launching)
        sleep_ms(1);
    change_alarm_mask(SIG_UNBLOCK);
    ualarm(10000, 10000);
    *managed = 1;
    say("the launches went on: %d", launching);
    change_alarm_mask(SIG_BLOCK);
    finished = true;
    thread_join(launcher);
}

static void open_own_page(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    REQUIRE(mprotect(info->si_addr, 1, PROT_READ) == 0);
}

// As a garbage collector that starts late, and is given addresses that once were managed memory.
static void late_handler_guards_reused_addresses(void)
{
    start();
    word *large = gpu_managed(32 << 20);
    gpu_free(large);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = open_own_page, .sa_flags = SA_SIGINFO}, NULL);
    word *own = mmap((void *)large, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (own != large) // the driver has kept them
        own = page_map(PROT_NONE);
    say("own page %u", *own);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(thread_inherits_all_but_faults_blocked),
        CASE(late_handler_guards_reused_addresses),
        CASE(timer_thread_touches),
        CASE(jump_out_of_memset),
        CASE(touch_after_jump_out_of_read),
        CASE(thread_ends_after_jump_out_of_read),
        CASE(setgid_during_cure),
        CASE(periodic_signal_during_cure),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
