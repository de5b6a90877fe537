// The rarer ways to set a signal mask: BSD's calls, and a switch of context. glibc makes the system call itself in
// each.
#include <signal.h>
#include <ucontext.h>

#include "hooks/trampoline.h"
#include "shim/base/symbols.h"
#include "shim/base/system.h"
#include "shim/signal/key_rights.h"
#include "shim/signal/masks.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

// BSD's mask is the first 32 bits of a set.
static sigset_t set_of(int bits)
{
    return (sigset_t){{(unsigned)bits}};
}

static int change_bits(int how, int bits)
{
    sigset_t set = set_of(bits);
    sigset_t old;
    return masks_change(how, &set, &old) == 0 ? (int)old.__val[0] : -1;
}

EXPORT int sigblock(int bits)
{
    return change_bits(SIG_BLOCK, bits);
}

EXPORT int sigsetmask(int bits)
{
    return change_bits(SIG_SETMASK, bits);
}

EXPORT int siggetmask(void)
{
    return change_bits(SIG_BLOCK, 0);
}

// signal.h gives this name to X/Open's function, which only unblocks.
EXPORT int bsd_sigpause(int bits) __asm__("sigpause");
int bsd_sigpause(int bits)
{
    sigset_t set = set_of(bits);
    return sigsuspend(&set);
}

// A saved context holds a real mask, so one with a fault's signal in it was edited by the program. A copy would not do:
// it would lie on the stack that is being left.
static void before_switching(ucontext_t *context)
{
    key_rights_regain();
    if (context && (sigismember(&context->uc_sigmask, SIGSEGV) || sigismember(&context->uc_sigmask, SIGBUS)))
        masks_hide(&context->uc_sigmask);
}

ROUTE void *route_setcontext(ucontext_t *next)
{
    before_switching(next);
    return (void *)NEXT(setcontext);
}
TRAMPOLINE(setcontext, route_setcontext);

ROUTE void *route_swapcontext(ucontext_t *saved, ucontext_t *next)
{
    (void)saved;
    before_switching(next);
    return (void *)NEXT(swapcontext);
}
TRAMPOLINE(swapcontext, route_swapcontext);

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
