// Correct programs whose code comes to run without the keys of managed memory. The cases run under the other gates too.
#include <errno.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "keys.h"

enum { STACK_SIZE = 1 << 18 };

static sigjmp_buf jump_target;
static ucontext_t switch_target;

static void leave_handler(int signal)
{
    if (signal == SIGUSR1)
        siglongjmp(jump_target, 1);
    setcontext(&switch_target);
}

static void *save_after_leaving(void *number)
{
    static volatile bool raised;
    signal((int)(intptr_t)number, leave_handler);
    if (!sigsetjmp(jump_target, true) && getcontext(&switch_target) == 0 && !raised) {
        raised = true;
        raise((int)(intptr_t)number);
    }
    sem_post(&touched);
    sem_wait(&launched);
    save();
    return NULL;
}

// That does not make them the program's.
static void count_keys(unsigned rights)
{
    int keys[16], count = 0;
    while ((keys[count] = pkey_alloc(0, rights)) > 0)
        count++;
    while (count)
        pkey_free(keys[--count]);
}

static void leave_before_cuda(intptr_t signal)
{
    count_keys(0);
    pthread_t thread = thread_start(save_after_leaving, (void *)signal);
    sem_wait(&touched);
    start();
    launch_and_sync(NULL);
    tell_and_join(thread);
}

static void thread_jumped_out_of_a_handler(void)
{
    leave_before_cuda(SIGUSR1);
}

static void thread_switched_out_of_a_handler(void)
{
    leave_before_cuda(SIGUSR2);
}

static void *stat_when_told(void *unused)
{
    sem_wait(&launched);
    say("stat %d", stat("/", (struct stat *)managed));
    return unused;
}

static void thread_starts_after_keys_were_counted(void)
{
    count_keys(PKEY_DISABLE_WRITE);
    pthread_t thread = thread_start(stat_when_told, NULL);
    start();
    launch_and_sync(NULL);
    tell_and_join(thread);
}

static void save_in_handler(int signal)
{
    (void)signal;
    save();
}

// They are never called, so any addresses will do.
static void install_many_handlers(void)
{
    for (uintptr_t address = 0x1000; address < 0x1100; address++)
        signal(SIGUSR2, (sighandler_t)address);
}

static void many_handlers(void)
{
    start();
    launch_and_sync(NULL);
    install_many_handlers();
    signal(SIGUSR1, save_in_handler);
    raise(SIGUSR1);
}

// Timers' functions take stand-ins from the start.
static void many_handlers_before_cuda(void)
{
    for (uintptr_t address = 0x1000; address < 0x1100; address++) {
        struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = (void (*)(sigval_t))address};
        timer_t timer;
        REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 && timer_delete(timer) == 0);
    }
    signal(SIGUSR1, save_in_handler);
    start();
    launch_and_sync(NULL);
    raise(SIGUSR1);
}

static void handler_from_a_system_call(void)
{
    start();
    launch_and_sync(NULL);
    struct {
        sighandler_t handler;
        unsigned long flags, restorer, mask;
    } action;
    // libc fills in how to return from a handler.
    signal(SIGUSR1, leave_handler);
    REQUIRE(syscall(SYS_rt_sigaction, SIGUSR1, NULL, &action, sizeof action.mask) == 0);
    action.handler = save_in_handler;
    REQUIRE(syscall(SYS_rt_sigaction, SIGUSR1, &action, NULL, sizeof action.mask) == 0);
    raise(SIGUSR1);
    REQUIRE(syscall(SYS_rt_sigaction, SIGUSR1, NULL, &action, sizeof action.mask) == 0);
    REQUIRE(action.handler == save_in_handler);
    REQUIRE(syscall(SYS_rt_sigaction, SIGSEGV, NULL, &action, sizeof action.mask) == 0 && action.handler == SIG_DFL);
    REQUIRE(syscall(SYS_rt_sigaction, SIGUSR1, 8, NULL, sizeof action.mask) == -1 && errno == EFAULT);
}

static void *launch_once(void *unused)
{
    gpu_join();
    launch_and_sync(NULL);
    return unused;
}

static void *sync_for_another(void *unused)
{
    gpu_join();
    gpu_sync();
    return unused;
}

static void do_nothing(int signal)
{
    (void)signal;
}

static void write_with_a_hook(int signal)
{
    (void)signal;
    say("wrote %zd", write(memfd_create("data", 0), (void *)managed, sizeof *managed));
}

// The kernel makes both frames first. The handler that runs first takes back the key that the thread had denied itself.
static void two_signals_at_once(void)
{
    start();
    gpu_add(NULL, managed, 0);
    thread_join(thread_start(sync_for_another, NULL));
    signal(SIGUSR1, do_nothing);
    signal(SIGUSR2, write_with_a_hook);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    raise(SIGUSR1);
    raise(SIGUSR2);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    thread_join(thread_start(launch_once, NULL));
    save();
}

static void jump_keeps_the_programs_own_keys(void)
{
    int last = 0;
    for (int key; (key = pkey_alloc(0, PKEY_DISABLE_ACCESS)) > 0;)
        last = key;
    static int denied;
    denied = last;
    if (!sigsetjmp(jump_target, false))
        siglongjmp(jump_target, 1);
    say("rights %d", denied ? pkey_get(denied) : 0);
}

static atomic_bool synced;

// It shares its creator's thread-local storage, so it keeps out of libc.
static int write_after_sync(void *file)
{
    while (!synced)
        continue;
    return (int)unhooked_write((int)(intptr_t)file, managed, sizeof *managed);
}

static void cloned_during_a_kernel(void)
{
    static _Alignas(16) char stack[STACK_SIZE];
    start();
    intptr_t file = memfd_create("data", 0);
    gpu_add(NULL, managed, SLOW_US);
    pid_t child = clone(write_after_sync, stack + sizeof stack, CLONE_VM | SIGCHLD, (void *)file);
    gpu_sync();
    synced = true;
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && WIFEXITED(status));
    say("wrote %d", WEXITSTATUS(status));
}

static void cancelled_when_no_thread_can_be_made(void)
{
    start();
    pthread_t thread = thread_start(save_when_cancelled, NULL);
    launch_and_sync(NULL);
    sleep_ms(100);
    pthread_attr_t too_large;
    REQUIRE(pthread_attr_init(&too_large) == 0 && pthread_attr_setstacksize(&too_large, (size_t)1 << 60) == 0);
    REQUIRE(pthread_setattr_default_np(&too_large) == 0 && pthread_cancel(thread) == 0);
    thread_join(thread);
}

static void *managed_stack(void)
{
    start();
    void *stack = (void *)gpu_managed(STACK_SIZE);
    launch_and_sync(NULL);
    REQUIRE(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = save_in_handler, .sa_flags = SA_ONSTACK}, NULL) == 0);
    return stack;
}

static void take_signal(void)
{
    raise(SIGUSR1);
}

static void alternate_stack_in_managed_memory(void)
{
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = managed_stack(), .ss_size = STACK_SIZE}, NULL) == 0);
    take_signal();
}

static void *take_signal_in_thread(void *unused)
{
    take_signal();
    sem_post(&touched);
    return unused;
}

static void thread_stack_in_managed_memory(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    REQUIRE(pthread_attr_init(&attributes) == 0 &&
            pthread_attr_setstack(&attributes, managed_stack(), STACK_SIZE) == 0);
    REQUIRE(pthread_create(&thread, &attributes, take_signal_in_thread, NULL) == 0);
    sem_wait(&touched); // a join needs a shared futex, which the driver's own pages refuse
}

static void context_stack_in_managed_memory(void)
{
    ucontext_t context;
    REQUIRE(getcontext(&context) == 0);
    context.uc_stack = (stack_t){.ss_sp = managed_stack(), .ss_size = STACK_SIZE};
    context.uc_link = &switch_target;
    makecontext(&context, take_signal, 0);
    REQUIRE(swapcontext(&switch_target, &context) == 0);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(thread_jumped_out_of_a_handler),
        CASE(thread_switched_out_of_a_handler),
        CASE(thread_starts_after_keys_were_counted),
        CASE(many_handlers),
        CASE(many_handlers_before_cuda),
        CASE(handler_from_a_system_call),
        CASE(two_signals_at_once),
        CASE(jump_keeps_the_programs_own_keys),
        CASE(cloned_during_a_kernel),
        CASE(cancelled_when_no_thread_can_be_made),
        CASE(alternate_stack_in_managed_memory),
        CASE(thread_stack_in_managed_memory),
        CASE(context_stack_in_managed_memory),
    };
    return keys_run(cases, COUNT(cases), argc, argv);
}
