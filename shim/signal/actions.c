#include "shim/signal/actions.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/base/symbols.h"
#include "shim/base/system.h"
#include "shim/signal/key_rights.h"
#include "shim/signal/masks.h"
#include "shim/signal/stand_ins.h"

static atomic_flag lock = ATOMIC_FLAG_INIT;
static signal_handler *_Atomic front[NSIG];
static struct sigaction kept[3];
static _Atomic bool any_handler;
static _Atomic bool handlers_need_keys;
static pid_t process; // a vfork child shares this memory, but not the actions

// What was taken out of each other action's mask.
static _Atomic hidden_signals hidden[NSIG];

static bool can_be_kept(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGTRAP;
}

static struct sigaction *kept_for(int signal)
{
    return &kept[signal == SIGTRAP ? 2 : signal == SIGBUS];
}

static bool is_function(sighandler_t handler)
{
    return handler != SIG_DFL && handler != SIG_IGN && handler != SIG_ERR;
}

static void spin(void)
{
    // A yield would never let in a holder of lower real-time priority.
    while (atomic_flag_test_and_set_explicit(&lock, memory_order_acquire))
        system_sleep(10 * MICROSECOND, NULL, 0);
}

static void release(void)
{
    atomic_flag_clear_explicit(&lock, memory_order_release);
}

// It runs on the alternate stack only if the program's handler would: that handler is called on the same stack.
static void install_front(int signal)
{
    struct sigaction action = {.sa_sigaction = front[signal]};
    const struct sigaction *program = kept_for(signal);
    action.sa_flags = SA_SIGINFO | SA_NODEFER | (program->sa_flags & (SA_ONSTACK | SA_RESTART));
    if (!is_function(program->sa_handler))
        action.sa_flags |= SA_RESTART;
    else
        any_handler = true;
    masks_all_but_faults(&action.sa_mask);
    NEXT(sigaction)(signal, &action, NULL);
}

// The kernel passes all three arguments whatever SA_SIGINFO says, and old handlers count on it. A sanitizer, or a
// handler that chains to this one, may pass something else. `frame` is known to be the kernel's if `info` lies right
// after it.
static void run_handler(uintptr_t signal, uintptr_t info, uintptr_t frame, stand_in *handler)
{
    const size_t kernels_context_size = offsetof(ucontext_t, uc_sigmask) + sizeof(uint64_t);
    key_rights_apply();
    handler(signal, info, frame);
    // The thread's denials may have changed in this handler, or in one that was delivered together with it.
    if (info - frame == kernels_context_size)
        key_rights_apply_to((ucontext_t *)frame);
}

sighandler_t actions_hide(sighandler_t handler)
{
    return handlers_need_keys && is_function(handler) ? stand_in_for(handler, run_handler) : handler;
}

sighandler_t actions_show(sighandler_t handler)
{
    return stand_in_original(handler);
}

static int change_real(int signal, const struct sigaction *action, struct sigaction *old, action_setter *set)
{
    struct sigaction real;
    hidden_signals named = 0;
    if (action) {
        real = *action;
        real.sa_handler = actions_hide(real.sa_handler);
        named = masks_hide(&real.sa_mask);
    }
    if (set(signal, action ? &real : NULL, old) != 0)
        return -1;
    if (old)
        old->sa_handler = actions_show(old->sa_handler);
    hidden_signals was = action ? atomic_exchange(&hidden[signal], named) : hidden[signal];
    if (old)
        masks_show_noted(&old->sa_mask, was);
    return 0;
}

static void reset_in_child(void)
{
    process = getpid();
    release();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
}

bool actions_take_over(int signal, signal_handler *handler)
{
    sigset_t mask;
    masks_hold_off(&mask);
    spin();
    bool first = !front[signal];
    if (first) {
        process = getpid();
        change_real(signal, NULL, kept_for(signal), NEXT(sigaction));
        front[signal] = handler;
        install_front(signal);
    }
    release();
    masks_restore(&mask);
    return first;
}

void actions_give_keys_to(int signal)
{
    struct sigaction installed;
    if (!handlers_need_keys || actions_kept(signal) || NEXT(sigaction)(signal, NULL, &installed) != 0)
        return;
    // Another thread may set an action between the reading and the setting. That one must then be put back.
    for (struct sigaction wanted = installed, replaced; actions_hide(wanted.sa_handler) != installed.sa_handler;) {
        wanted.sa_handler = actions_hide(wanted.sa_handler);
        if (NEXT(sigaction)(signal, &wanted, &replaced) != 0 || replaced.sa_handler == installed.sa_handler)
            return;
        installed = wanted;
        wanted = replaced;
    }
}

void actions_give_keys(void)
{
    handlers_need_keys = true;
    for (int signal = 1; signal < NSIG; signal++)
        actions_give_keys_to(signal);
}

bool actions_need_keys(void)
{
    return handlers_need_keys;
}

// libc's sigaction refuses this signal.
void actions_give_keys_to_cancellation(void)
{
    struct kernel_action action = {0};
    if (system_call(SYS_rt_sigaction, (long)SIGNAL_FOR_CANCELLING, NULL, &action, sizeof action.mask) != 0)
        return;
    action.handler = actions_hide(action.handler);
    system_call(SYS_rt_sigaction, (long)SIGNAL_FOR_CANCELLING, &action, NULL, sizeof action.mask);
}

bool actions_kept(int signal)
{
    return can_be_kept(signal) && front[signal];
}

bool actions_any_handler(void)
{
    return any_handler;
}

int actions_change(int signal, const struct sigaction *action, struct sigaction *old, action_setter *set)
{
    if (!can_be_kept(signal) || (front[signal] && process != getpid()))
        return change_real(signal, action, old, set);

    // The program's structures are read and written outside the lock, where a fault can be handled.
    struct sigaction wanted = action ? *action : (struct sigaction){0};
    struct sigaction previous = {0};
    int result = 0;
    sigset_t mask;
    masks_hold_off(&mask);
    spin();
    if (!front[signal]) {
        result = change_real(signal, action ? &wanted : NULL, &previous, set);
    } else {
        previous = *kept_for(signal);
        if (action) {
            *kept_for(signal) = wanted;
            install_front(signal);
        }
    }
    release();
    masks_restore(&mask);
    if (old && result == 0)
        *old = previous;
    return result;
}

static void block_really(void)
{
    sigset_t all;
    sigfillset(&all);
    masks_restore(&all);
}

// The signal is sent again as it came. It arrives when the handler returns, so a core shows the real place. Leaving
// it to the instruction to fault again would not do: another thread may have opened the page by then.
static void die(int signal, const siginfo_t *info)
{
    block_really();
    NEXT(sigaction)(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    system_call(SYS_rt_tgsigqueueinfo, (long)getpid(), system_call(SYS_gettid), (long)signal, info);
}

// A signal that was sent, and that the program has blocked, must stay pending: this is the one case where the block
// is real.
static void keep_pending(int signal, ucontext_t *context)
{
    block_really();
    sigaddset(&context->uc_sigmask, signal);
    (void)raise(signal);
}

void actions_forward(int signal, siginfo_t *info, ucontext_t *context)
{
    bool fault = info->si_code > 0;
    if (masks_blocked(&context->uc_sigmask, signal)) {
        if (fault)
            die(signal, info);
        else
            keep_pending(signal, context);
        return;
    }

    spin();
    struct sigaction action = *kept_for(signal);
    if (is_function(action.sa_handler) && (unsigned)action.sa_flags & SA_RESETHAND)
        kept_for(signal)->sa_handler = SIG_DFL;
    release();
    if (!is_function(action.sa_handler)) {
        if (fault || action.sa_handler == SIG_DFL)
            die(signal, info);
        return;
    }

    if (!(action.sa_flags & SA_NODEFER))
        sigaddset(&action.sa_mask, signal);
    hidden_signals before = masks_enter_handler(&context->uc_sigmask, &action.sa_mask);
    run_handler((uintptr_t)signal, (uintptr_t)info, (uintptr_t)context, (void *)action.sa_sigaction);
    masks_leave_handler(before);
}
