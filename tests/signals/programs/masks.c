// Programs that block signals, or take asynchronous ones. A fault with SIGSEGV blocked kills whatever the handler.
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/support/programs/gpu.h"

static word *managed;
static word *flag;
static pthread_t main_thread;

static void say_mask(const char *when)
{
    sigset_t mask;
    REQUIRE(pthread_sigmask(SIG_SETMASK, NULL, &mask) == 0);
    say("%s: SEGV %d BUS %d USR1 %d", when, sigismember(&mask, SIGSEGV), sigismember(&mask, SIGBUS),
        sigismember(&mask, SIGUSR1));
}

static sigset_t every_signal(void)
{
    sigset_t set;
    sigfillset(&set);
    return set;
}

static void change_mask(int how, int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    REQUIRE(pthread_sigmask(how, &set, NULL) == 0);
}

static void blocked_before_cuda(void)
{
    sigset_t all = every_signal();
    REQUIRE(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
    gpu_start_and_touch();
    say_mask("after the touch");
}

static void blocked_and_restored(void)
{
    word *counter = gpu_start_and_touch();
    sigset_t all = every_signal();
    sigset_t old;
    REQUIRE(pthread_sigmask(SIG_SETMASK, &all, &old) == 0);
    gpu_touch_early(counter);
    say_mask("all");
    change_mask(SIG_UNBLOCK, SIGBUS);
    gpu_touch_early(counter);
    say_mask("all but one");
    REQUIRE(pthread_sigmask(SIG_SETMASK, &old, &all) == 0);
    say("old: SEGV %d BUS %d", sigismember(&all, SIGSEGV), sigismember(&all, SIGBUS));
    say_mask("restored");
}

static void *touch_in_thread(void *unused)
{
    say_mask("thread");
    gpu_join();
    gpu_touch_early(managed);
    return unused;
}

static void inherited_by_thread(void)
{
    sigset_t all = every_signal();
    REQUIRE(pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
    managed = gpu_start_and_touch();
    thread_join(thread_start(touch_in_thread, NULL));
    REQUIRE(pthread_sigmask(SIG_UNBLOCK, &all, NULL) == 0);
    thread_join(thread_start(touch_in_thread, NULL));
}

#if __GLIBC_PREREQ(2, 32)
static void given_by_thread_attribute(void)
{
    managed = gpu_start_and_touch();
    sigset_t all = every_signal();
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    REQUIRE(pthread_attr_setsigmask_np(&attributes, &all) == 0);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, &attributes, touch_in_thread, NULL) == 0);
    thread_join(thread);
}
#endif

static void *start_and_launch(void *unused)
{
    gpu_start();
    managed = gpu_managed(sizeof *managed);
    *managed = 0;
    gpu_add(NULL, managed, SLOW_US);
    gpu_missing_sync();
    return unused;
}

// The main thread never calls the driver, which would set its mask anew through the hooks.
static void after_exec(void)
{
    thread_join(thread_start(start_and_launch, NULL));
    say("counter %u", *managed);
    say_mask("after exec");
}

// The system call stands for a parent that runs without umguard.
static void inherited_from_parent(void)
{
    sigset_t all = every_signal();
    REQUIRE(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, _NSIG / 8) == 0);
    program_exec("after_exec");
}

static void read_managed(int number)
{
    say("signal %d reads %u", number, *managed);
}

static void handle_with_all_blocked(int number, void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_mask = every_signal(), .sa_flags = SA_RESTART};
    REQUIRE(sigaction(number, &action, NULL) == 0);
}

static void blocked_by_sa_mask(void)
{
    handle_with_all_blocked(SIGUSR1, read_managed);
    managed = gpu_start_and_touch();
    handle_with_all_blocked(SIGUSR2, read_managed);
    for (int i = 0; i < 2; i++) {
        gpu_add(NULL, managed, SLOW_US);
        gpu_missing_sync();
        raise(i ? SIGUSR2 : SIGUSR1);
        struct sigaction found;
        REQUIRE(sigaction(i ? SIGUSR2 : SIGUSR1, NULL, &found) == 0);
        say("own %d, masks SEGV %d BUS %d", found.sa_handler == read_managed, sigismember(&found.sa_mask, SIGSEGV),
            sigismember(&found.sa_mask, SIGBUS));
    }
    say_mask("after the handlers");
}

static void make_signal_pending(void)
{
    gpu_add(NULL, managed, SLOW_US);
    gpu_missing_sync();
    raise(SIGUSR1);
}

static void blocked_while_suspended(void)
{
    managed = gpu_start_and_touch();
    signal(SIGUSR1, read_managed);
    change_mask(SIG_BLOCK, SIGUSR1);
    sigset_t others = every_signal();
    sigdelset(&others, SIGUSR1);
    struct epoll_event event;

    make_signal_pending();
    say("sigsuspend %d", sigsuspend(&others));
    make_signal_pending();
    say("ppoll %d", ppoll(NULL, 0, NULL, &others));
    make_signal_pending();
    say("pselect %d", pselect(0, NULL, NULL, NULL, NULL, &others));
    make_signal_pending();
    say("epoll_pwait %d", epoll_pwait(epoll_create1(0), &event, 1, -1, &others));
    say_mask("awake");
}

static void announce(int number)
{
    say("signal %d", number);
}

static void sent_while_blocked(void)
{
    signal(SIGSEGV, announce);
    word *counter = gpu_start_and_touch();
    change_mask(SIG_BLOCK, SIGSEGV);
    raise(SIGSEGV);
    say("raised");
    change_mask(SIG_UNBLOCK, SIGSEGV);
    say("unblocked");
    gpu_touch_early(counter);
}

static atomic_uint handled;
static atomic_bool stopping;

static void count_in_managed(int number)
{
    (void)number;
    managed[1]++;
    handled++;
}

static void *pester(void *unused)
{
    while (!stopping) {
        pthread_kill(main_thread, SIGUSR1);
        usleep(100);
    }
    return unused;
}

// The handler interrupts the driver, umguard's hooks and umguard's own handler. With the sync, the program is correct:
// it holds the signal back for as long as the GPU is active.
static void handler_touches_anywhere(void)
{
    managed = gpu_start_and_touch();
    managed[0] = managed[1] = 0;
    main_thread = pthread_self();
    signal(SIGUSR1, count_in_managed);
    pthread_t sender = thread_start(pester, NULL);
    unsigned launches = 0;
    while (handled < 1000 || launches < 200) {
        if (gpu_with_sync())
            change_mask(SIG_BLOCK, SIGUSR1);
        gpu_add(NULL, managed, 0);
        gpu_missing_sync();
        change_mask(SIG_UNBLOCK, SIGUSR1);
        word *other = gpu_managed(sizeof *other);
        *other = ++launches;
        gpu_sync();
        gpu_free(other);
        CUDA(cuStreamDestroy(gpu_stream()));
    }
    stopping = true;
    thread_join(sender);
    change_mask(SIG_BLOCK, SIGUSR1);
    say("lost launches %u, lost signals %u", launches - managed[0], handled - managed[1]);
}

static void release_kernel(int number)
{
    (void)number;
    *flag = 1;
}

static void *send_later(void *number)
{
    sleep_ms(500);
    pthread_kill(main_thread, *(int *)number);
    sleep_ms(4000);
    say("the signal has had no effect yet");
    return NULL;
}

static void interrupt_long_wait(int number)
{
    static int sent;
    sent = number;
    word *seen = gpu_start_and_touch();
    *seen = 0;
    flag = gpu_pinned_word();
    main_thread = pthread_self();
    gpu_await(NULL, flag, seen, 8000);
    pthread_detach(thread_start(send_later, &sent));
    gpu_missing_sync();
    say("seen %u", *seen);
}

static void handled_during_long_wait(void)
{
    signal(SIGALRM, release_kernel);
    interrupt_long_wait(SIGALRM);
}

static void leave_at_once(int number)
{
    say("signal %d ends the wait", number);
    _exit(3);
}

static void interrupted_during_long_wait(void)
{
    signal(SIGINT, leave_at_once);
    interrupt_long_wait(SIGINT);
}

static void terminated_during_long_wait(void)
{
    interrupt_long_wait(SIGTERM);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(blocked_before_cuda),
        CASE(blocked_and_restored),
        CASE(inherited_by_thread),
#if __GLIBC_PREREQ(2, 32)
        CASE(given_by_thread_attribute),
#endif
        CASE(inherited_from_parent),
        CASE(after_exec),
        CASE(blocked_by_sa_mask),
        CASE(blocked_while_suspended),
        CASE(sent_while_blocked),
        CASE(handler_touches_anywhere),
        CASE(handled_during_long_wait),
        CASE(interrupted_during_long_wait),
        CASE(terminated_during_long_wait),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
