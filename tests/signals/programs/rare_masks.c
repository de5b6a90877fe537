// The rarer ways to block every signal, each around a touch. A fault with SIGSEGV really blocked kills.
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/support/programs/gpu.h"

// Under other names, since signal.h deprecates the first three and renames the fourth.
int bsd_block(int bits) __asm__("sigblock");
int bsd_set(int bits) __asm__("sigsetmask");
int bsd_pause(int bits) __asm__("sigpause");
int inner_suspend(const sigset_t *mask) __asm__("__sigsuspend");

static word *counter;

static void touch(void)
{
    sigset_t mask;
    gpu_touch_early(counter);
    REQUIRE(sigprocmask(SIG_BLOCK, NULL, &mask) == 0);
    say("SEGV %d BUS %d USR2 %d", sigismember(&mask, SIGSEGV), sigismember(&mask, SIGBUS), sigismember(&mask, SIGUSR2));
}

static void bsd_calls(void)
{
    counter = gpu_start_and_touch();
    int before = bsd_block(~0);
    touch();
    say("was %x", bsd_set(before));
    touch();
    say("was %x", bsd_set(~0));
    touch();
}

static void on_signal(int number)
{
    (void)number;
    touch();
}

static void waits(void)
{
    counter = gpu_start_and_touch();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    bsd_block(1 << (SIGUSR1 - 1));
    raise(SIGUSR1);
    bsd_pause(~(1 << (SIGUSR1 - 1)));

    sigset_t others;
    sigfillset(&others);
    sigdelset(&others, SIGUSR1);
    raise(SIGUSR1);
    inner_suspend(&others);
#if __GLIBC_PREREQ(2, 35)
    raise(SIGUSR1);
    epoll_pwait2(epoll_create1(0), &(struct epoll_event){0}, 1, NULL, &others);
#endif
}

static void waits_by_number(void)
{
    enum { CALL_EPOLL_PWAIT2 = 441 };
    counter = gpu_start_and_touch();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    bsd_block(1 << (SIGUSR1 - 1));
    unsigned long others = ~(1UL << (SIGUSR1 - 1));
    struct epoll_event event;

    raise(SIGUSR1);
    syscall(SYS_rt_sigsuspend, &others, sizeof others);
    raise(SIGUSR1);
    syscall(SYS_ppoll, NULL, 0, NULL, &others, sizeof others);
    raise(SIGUSR1);
    syscall(SYS_pselect6, 0, NULL, NULL, NULL, NULL, (size_t[]){(size_t)&others, sizeof others});
    raise(SIGUSR1);
    syscall(SYS_epoll_pwait, epoll_create1(0), &event, 1, -1, &others, sizeof others);
    raise(SIGUSR1);
    syscall(CALL_EPOLL_PWAIT2, epoll_create1(0), &event, 1, NULL, &others, sizeof others);
}

static void contexts(void)
{
    static ucontext_t outer, inner;
    static char stack[1 << 20];
    static volatile int passes;
    counter = gpu_start_and_touch();
    REQUIRE(getcontext(&inner) == 0);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    inner.uc_link = &outer;
    sigfillset(&inner.uc_sigmask);
    makecontext(&inner, touch, 0);
    REQUIRE(swapcontext(&outer, &inner) == 0);
    touch();
    if (passes++ == 0) {
        sigfillset(&outer.uc_sigmask);
        setcontext(&outer);
    }
}

static void say_mask(void)
{
    sigset_t mask;
    REQUIRE(sigprocmask(SIG_BLOCK, NULL, &mask) == 0);
    say("SEGV %d BUS %d STKFLT %d", sigismember(&mask, SIGSEGV), sigismember(&mask, SIGBUS),
        sigismember(&mask, SIGSTKFLT));
}

static void block_only(int signal)
{
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, signal);
    REQUIRE(sigprocmask(SIG_SETMASK, &mask, NULL) == 0);
}

static void jumps_restore_the_mask(void)
{
    static const int signals[] = {SIGUSR1, SIGSEGV, SIGBUS, SIGSTKFLT};
    static sigjmp_buf target;
    static volatile size_t pair;
    gpu_start_and_touch();
    for (; pair < COUNT(signals) * COUNT(signals); pair++) {
        block_only(signals[pair / COUNT(signals)]);
        if (!sigsetjmp(target, true)) {
            block_only(signals[pair % COUNT(signals)]);
            siglongjmp(target, 1);
        }
        say_mask();
        static jmp_buf bsd_target;
        if (!(setjmp)(bsd_target)) {
            block_only(signals[pair % COUNT(signals)]);
            longjmp(bsd_target, 1);
        }
        say_mask();
    }
}

static void jump_within_handler(int signal)
{
    (void)signal;
    sigjmp_buf target;
    if (!sigsetjmp(target, true))
        siglongjmp(target, 1);
}

// The kernel really blocks the signal in this handler.
static void jump_in_a_handler_before_cuda(void)
{
    signal(SIGBUS, jump_within_handler);
    raise(SIGBUS);
    say_mask();
    gpu_start_and_touch();
}

// Daemons and sandboxes do this to every signal.
static void actions_reset_by_number(void)
{
    counter = gpu_start_and_touch();
    const unsigned long default_action[4] = {0};
    for (long signal = 1; signal < SIGSYS; signal++)
        syscall(SYS_rt_sigaction, signal, default_action, NULL, sizeof(unsigned long));
    unsigned long action[4];
    REQUIRE(syscall(SYS_rt_sigaction, SIGUSR1, NULL, action, sizeof(unsigned long)) == 0);
    say("flags %#lx, restorer %#lx", action[1], action[2]);
    touch();
}

// The kernel sets the action before it finds that it cannot store the old one.
static void old_action_is_not_writable(void)
{
    counter = gpu_start_and_touch();
    static const unsigned long ignore[4] = {(unsigned long)SIG_IGN}, default_action[4] = {0};
    void *read_only = mmap(NULL, sizeof ignore, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(syscall(SYS_rt_sigaction, SIGUSR1, ignore, read_only, sizeof(unsigned long)) == -1 && errno == EFAULT);
    raise(SIGUSR1);
    REQUIRE(syscall(SYS_rt_sigaction, SIGSEGV, NULL, read_only, sizeof(unsigned long)) == -1 && errno == EFAULT);
    REQUIRE(syscall(SYS_rt_sigaction, SIGSEGV, default_action, 8L, sizeof(unsigned long)) == -1 && errno == EFAULT);
    touch();
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {CASE(bsd_calls),
                                                CASE(waits),
                                                CASE(waits_by_number),
                                                CASE(contexts),
                                                CASE(jumps_restore_the_mask),
                                                CASE(jump_in_a_handler_before_cuda),
                                                CASE(actions_reset_by_number),
                                                CASE(old_action_is_not_writable)};
    return program_run(cases, COUNT(cases), argc, argv);
}
