// libc's calls that set signal actions and masks. glibc builds most of them on sigaction and sigprocmask, but its
// internal calls bypass the hooks, so each needs a hook of its own.
#include "hooks/signals.h"

#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/base/symbols.h"
#include "shim/base/system.h"
#include "shim/gate/filter.h"
#include "shim/signal/actions.h"
#include "shim/signal/masks.h"
#include "shim/signal/stand_ins.h"
#include "shim/touch/kept.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static void after_installing(int number)
{
    int error = errno;
    actions_give_keys_to(number);
    guard_note_stand_in();
    errno = error;
}

static int change_action(int number, const struct sigaction *action, struct sigaction *old, action_setter *set)
{
    int result = actions_change(number, action, old, set);
    if (action && result == 0)
        after_installing(number);
    return result;
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    return change_action(number, action, old, NEXT(sigaction));
}

static struct sigaction in_libcs_form(struct kernel_action action)
{
    return (struct sigaction){.sa_handler = action.handler,
                              .sa_flags = (int)action.flags,
                              .sa_restorer = action.restorer,
                              .sa_mask = {{action.mask}}};
}

static struct kernel_action in_kernels_form(const struct sigaction *action)
{
    return (struct kernel_action){action->sa_handler, (unsigned)action->sa_flags, action->sa_restorer,
                                  SIGNAL_BITS(&action->sa_mask)};
}

// Unlike libc's sigaction, this keeps the caller's sa_restorer.
static int set_by_number(int number, const struct sigaction *action, struct sigaction *old)
{
    struct kernel_action wanted = action ? in_kernels_form(action) : (struct kernel_action){0}, before;
    long result = NEXT(syscall)(SYS_rt_sigaction, (long)number, action ? &wanted : NULL, &before, sizeof before.mask);
    if (old && result == 0)
        *old = in_libcs_form(before);
    return (int)result;
}

// The call goes to the kernel unchanged if sigaction would refuse it or `wanted` is a bad pointer. It also does before
// umguard has a SIGSEGV handler, without which that pointer cannot be tested.
long signals_rt_sigaction(int number, const struct kernel_action *wanted, struct kernel_action *old, size_t mask_size)
{
    bool libcs_own = number >= SIGNAL_FOR_CANCELLING && number < SIGRTMIN;
    if (!actions_kept(SIGSEGV) || libcs_own || mask_size != sizeof wanted->mask ||
        (wanted && !system_readable(wanted, sizeof *wanted))) {
        long result = NEXT(syscall)(SYS_rt_sigaction, (long)number, wanted, old, mask_size);
        if (wanted && result == 0 && !libcs_own)
            after_installing(number);
        return result;
    }
    struct sigaction action = wanted ? in_libcs_form(*wanted) : (struct sigaction){0}, before;
    int result = change_action(number, wanted ? &action : NULL, &before, set_by_number);
    if (!old || result != 0)
        return result;
    // The kernel tests `old` by storing the real action there. Guarded memory may be closed, and is left to fault.
    if (!filter_hits((uintptr_t)old, sizeof *old) &&
        NEXT(syscall)(SYS_rt_sigaction, (long)number, NULL, old, mask_size) != 0)
        return -1;
    *old = in_kernels_form(&before);
    return 0;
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

// The real function is used where it can be, because only libc knows which signals siginterrupt has been called for.
static sighandler_t install(int number, sighandler_t handler, unsigned flags, __typeof__(&signal) real)
{
    if (!actions_kept(number) || handler == SIG_ERR) {
        sighandler_t replaced = stand_in_original(real(number, actions_with_keys(handler)));
        after_installing(number);
        return replaced;
    }
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)flags}, old;
    if (flags & SA_RESTART)
        sigaddset(&action.sa_mask, number);
    return sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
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
    sigset_t set = {{0}};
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
    return sigaction(number, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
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

// BSD's mask is an int, for the first 32 signals.
static int change_bsd_mask(int how, int bits)
{
    sigset_t old;
    return masks_change(how, &(sigset_t){{(unsigned)bits}}, &old) == 0 ? (int)SIGNAL_BITS(&old) : -1;
}

EXPORT int sigblock(int bits)
{
    return change_bsd_mask(SIG_BLOCK, bits);
}

EXPORT int sigsetmask(int bits)
{
    return change_bsd_mask(SIG_SETMASK, bits);
}

EXPORT int siggetmask(void)
{
    return change_bsd_mask(SIG_BLOCK, 0);
}

// signal.h gives the name sigpause to X/Open's function, which only unblocks a signal and so needs no hook.
EXPORT int bsd_sigpause(int bits) __asm__("sigpause");
int bsd_sigpause(int bits)
{
    return sigsuspend(&(sigset_t){{(unsigned)bits}});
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
