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
static signal_handler *_Atomic own_handlers[NSIG];
static struct sigaction kept[SIGSEGV + 1]; // by signal, of which SIGSEGV is the highest that can be kept
static _Atomic bool any_handler;
static _Atomic bool handlers_need_keys;
static pid_t process; // a vfork child shares this memory, but not the actions

// For each action that is not kept: what masks_hide took out of its sa_mask.
static _Atomic signal_bits notes[NSIG];

static bool can_be_kept(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGTRAP;
}

static bool is_function(sighandler_t handler)
{
    return handler != SIG_DFL && handler != SIG_IGN && handler != SIG_ERR;
}

static void take_lock(void)
{
    // sched_yield would never let a holder with a lower real-time priority run.
    while (atomic_flag_test_and_set_explicit(&lock, memory_order_acquire))
        system_sleep(10 * MICROSECOND, NULL, 0);
}

static void release_lock(void)
{
    atomic_flag_clear_explicit(&lock, memory_order_release);
}

// umguard's handler calls the program's on the same stack, so it takes SA_ONSTACK from the program's action.
static void install_own_handler(int signal)
{
    struct sigaction action = {.sa_sigaction = own_handlers[signal]};
    const struct sigaction *program = &kept[signal];
    action.sa_flags = SA_SIGINFO | SA_NODEFER | (program->sa_flags & (SA_ONSTACK | SA_RESTART));
    if (!is_function(program->sa_handler))
        action.sa_flags |= SA_RESTART;
    else
        any_handler = true;
    masks_all_but_faults(&action.sa_mask);
    NEXT(sigaction)(signal, &action, NULL);
}

// The kernel passes all three arguments whatever SA_SIGINFO says, and old handlers count on it. But a sanitizer, or a
// handler that chains to this one, may pass anything. So `frame` is changed only if `info` lies right after it, as it
// does in the kernel's own frame.
static void run_handler(uintptr_t signal, uintptr_t info, uintptr_t frame, stand_in *handler)
{
    const size_t kernels_context_size = offsetof(ucontext_t, uc_sigmask) + sizeof(uint64_t);
    key_rights_apply();
    handler(signal, info, frame);
    // The thread's denials may have changed in this handler, or in one that was delivered together with it.
    if (info - frame == kernels_context_size)
        key_rights_apply_to((ucontext_t *)frame);
}

sighandler_t actions_with_keys(sighandler_t handler)
{
    return handlers_need_keys && is_function(handler) ? stand_in_for(handler, run_handler) : handler;
}

static int change_real(int signal, const struct sigaction *action, struct sigaction *old, action_setter *set)
{
    struct sigaction real;
    signal_bits note = 0;
    if (action) {
        real = *action;
        real.sa_handler = actions_with_keys(real.sa_handler);
        note = masks_hide(&real.sa_mask);
    }
    if (set(signal, action ? &real : NULL, old) != 0)
        return -1;
    signal_bits old_note = action ? atomic_exchange(&notes[signal], note) : notes[signal];
    if (old) {
        old->sa_handler = stand_in_original(old->sa_handler);
        masks_show(&old->sa_mask, old_note);
    }
    return 0;
}

static void reset_in_child(void)
{
    process = getpid();
    release_lock();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
}

bool actions_take_over(int signal, signal_handler *handler)
{
    sigset_t mask;
    masks_hold_off(&mask);
    take_lock();
    bool first = !own_handlers[signal];
    if (first) {
        process = getpid();
        change_real(signal, NULL, &kept[signal], NEXT(sigaction));
        own_handlers[signal] = handler;
        install_own_handler(signal);
    }
    release_lock();
    masks_restore(&mask);
    return first;
}

void actions_give_keys_to(int signal)
{
    struct sigaction installed;
    if (!handlers_need_keys || actions_kept(signal) || NEXT(sigaction)(signal, NULL, &installed) != 0)
        return;
    // Another thread may set an action between our two calls. Ours has then replaced it, so it is installed again.
    for (struct sigaction wanted = installed, replaced; actions_with_keys(wanted.sa_handler) != installed.sa_handler;) {
        wanted.sa_handler = actions_with_keys(wanted.sa_handler);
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
    action.handler = actions_with_keys(action.handler);
    system_call(SYS_rt_sigaction, (long)SIGNAL_FOR_CANCELLING, &action, NULL, sizeof action.mask);
}

bool actions_kept(int signal)
{
    return can_be_kept(signal) && own_handlers[signal];
}

bool actions_any_handler(void)
{
    return any_handler;
}

int actions_change(int signal, const struct sigaction *action, struct sigaction *old, action_setter *set)
{
    if (!can_be_kept(signal) || (own_handlers[signal] && process != getpid()))
        return change_real(signal, action, old, set);

    // The program's structures are read and written outside the lock, where a fault can be handled.
    struct sigaction wanted = action ? *action : (struct sigaction){0};
    struct sigaction previous = {0};
    int result = 0;
    sigset_t mask;
    masks_hold_off(&mask);
    take_lock();
    if (!own_handlers[signal]) {
        result = change_real(signal, action ? &wanted : NULL, &previous, set);
    } else {
        previous = kept[signal];
        if (action) {
            kept[signal] = wanted;
            install_own_handler(signal);
        }
    }
    release_lock();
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

// Sends the signal again with the same siginfo. It arrives when the handler returns, so a core shows the real place. We
// cannot rely on the instruction to fault again: another thread may have opened the page by then.
static void die(int signal, const siginfo_t *info)
{
    block_really();
    NEXT(sigaction)(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    system_call(SYS_rt_tgsigqueueinfo, (long)getpid(), system_call(SYS_gettid), (long)signal, info);
}

// A signal from kill that the program has blocked must stay pending, so here the block has to be real.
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

    take_lock();
    struct sigaction action = kept[signal];
    if (is_function(action.sa_handler) && (unsigned)action.sa_flags & SA_RESETHAND)
        kept[signal].sa_handler = SIG_DFL;
    release_lock();
    if (!is_function(action.sa_handler)) {
        if (fault || action.sa_handler == SIG_DFL)
            die(signal, info);
        return;
    }

    if (!(action.sa_flags & SA_NODEFER))
        sigaddset(&action.sa_mask, signal);
    signal_bits before = masks_enter_handler(&context->uc_sigmask, &action.sa_mask);
    run_handler((uintptr_t)signal, (uintptr_t)info, (uintptr_t)context, (void *)action.sa_sigaction);
    masks_leave_handler(before);
}
