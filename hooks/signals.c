// libc's calls that set signal actions and masks. glibc's own calls between them do not come through the hooks, so
// each needs its own.
#include "hooks/signals.h"

#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/base/symbols.h"
#include "shim/base/system.h"
#include "shim/guard/guard.h"
#include "shim/signal/actions.h"
#include "shim/signal/masks.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static void after_installing(int number)
{
    int error = errno;
    actions_give_keys_to(number);
    guard_note_stand_in();
    errno = error;
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    int result = actions_change(number, action, old);
    if (action && result == 0)
        after_installing(number);
    return result;
}

// libc's sigaction replaces the caller's sa_restorer with its own.
static void put_back_restorer(int number, const struct sigaction *wanted)
{
    struct kernel_action action;
    if (actions_kept(number) || system_call(SYS_rt_sigaction, (long)number, NULL, &action, sizeof action.mask) != 0)
        return;
    action.flags = (unsigned)wanted->sa_flags;
    action.restorer = wanted->sa_restorer;
    system_call(SYS_rt_sigaction, (long)number, &action, NULL, sizeof action.mask);
}

// The kernel gets the call as it is if sigaction would refuse it, if a pointer is bad, or if umguard has no SIGSEGV
// handler yet and so cannot test the pointers.
long signals_rt_sigaction(int number, const struct kernel_action *wanted, struct kernel_action *old, size_t mask_size)
{
    bool libcs_own = number >= SIGNAL_FOR_CANCELLING && number < SIGRTMIN;
    if (!actions_kept(SIGSEGV) || libcs_own || mask_size != sizeof wanted->mask ||
        (wanted && !system_readable(wanted, sizeof *wanted)) || (old && !system_readable(old, sizeof *old))) {
        long result = NEXT(syscall)(SYS_rt_sigaction, (long)number, wanted, old, mask_size);
        if (wanted && result == 0 && !libcs_own)
            after_installing(number);
        return result;
    }
    struct sigaction action = {0}, before;
    if (wanted)
        action = (struct sigaction){.sa_handler = wanted->handler,
                                    .sa_flags = (int)wanted->flags,
                                    .sa_restorer = wanted->restorer,
                                    .sa_mask = {{wanted->mask}}};
    int result = sigaction(number, wanted ? &action : NULL, &before);
    if (wanted && result == 0)
        put_back_restorer(number, &action);
    if (old && result == 0)
        *old = (struct kernel_action){before.sa_handler, (unsigned)before.sa_flags, before.sa_restorer,
                                      before.sa_mask.__val[0]};
    return result;
}

EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    return masks_change(how, set, old);
}

EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    int error = masks_change(how, set, old);
    if (error)
        errno = error;
    return error ? -1 : 0;
}

static sighandler_t set_handler(int number, sighandler_t handler, unsigned flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)flags};
    struct sigaction old;
    if (flags & SA_RESTART)
        sigaddset(&action.sa_mask, number);
    return actions_change(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

static sighandler_t install(int number, sighandler_t handler, unsigned flags, __typeof__(&signal) real)
{
    if (actions_kept(number) && handler != SIG_ERR)
        return set_handler(number, handler, flags);
    sighandler_t old = actions_show(real(number, actions_hide(handler)));
    after_installing(number);
    return old;
}

#define SIGNAL(name, flags)                                     \
    EXPORT sighandler_t name(int number, sighandler_t handler); \
    sighandler_t name(int number, sighandler_t handler)         \
    {                                                           \
        return install(number, handler, flags, NEXT(name));     \
    }

SIGNAL(signal, SA_RESTART)
SIGNAL(bsd_signal, SA_RESTART)
SIGNAL(ssignal, SA_RESTART)
SIGNAL(sysv_signal, SA_RESETHAND | SA_NODEFER)
SIGNAL(__sysv_signal, SA_RESETHAND | SA_NODEFER)

static int change_one(int how, int number, sigset_t *old)
{
    sigset_t set;
    sigemptyset(&set);
    return sigaddset(&set, number) == 0 ? sigprocmask(how, &set, old) : -1;
}

EXPORT int sighold(int number)
{
    return change_one(SIG_BLOCK, number, NULL);
}

EXPORT int sigrelse(int number)
{
    return change_one(SIG_UNBLOCK, number, NULL);
}

EXPORT int sigignore(int number)
{
    return set_handler(number, SIG_IGN, 0) == SIG_ERR ? -1 : 0;
}

EXPORT sighandler_t sigset(int number, sighandler_t handler)
{
    struct sigaction old;
    sigset_t mask;
    if (sigaction(number, handler == SIG_HOLD ? NULL : &(struct sigaction){.sa_handler = handler}, &old) != 0 ||
        change_one(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, number, &mask) != 0)
        return SIG_ERR;
    return sigismember(&mask, number) ? SIG_HOLD : old.sa_handler;
}

// A new thread will run with this mask. libc.def has the calls that swap the mask for a while.
EXPORT int pthread_attr_setsigmask_np(pthread_attr_t *attributes, const sigset_t *mask);
int pthread_attr_setsigmask_np(pthread_attr_t *attributes, const sigset_t *mask)
{
    sigset_t real;
    if (mask) {
        real = *mask;
        masks_hide(&real);
    }
    return NEXT(pthread_attr_setsigmask_np)(attributes, mask ? &real : NULL);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
