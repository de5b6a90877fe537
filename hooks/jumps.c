// Jumps and switches of context. They can restore a signal mask, which glibc does by a system call of its own, and they
// can leave a signal handler, in which the kernel has taken the thread's keys away.
#include <setjmp.h>
#include <ucontext.h>

#include "hooks/trampoline.h"
#include "shim/base/symbols.h"
#include "shim/signal/key_rights.h"
#include "shim/signal/masks.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

void __longjmp_chk(jmp_buf target, int value);

// A buffer that saves no mask may have no room for one.
ROUTE void *route_sigsetjmp(jmp_buf target, int saves_mask)
{
    if (saves_mask)
        masks_save_note(&target->__saved_mask);
    return (void *)NEXT(__sigsetjmp);
}
TRAMPOLINE(__sigsetjmp, route_sigsetjmp);

static void before_jumping(jmp_buf target)
{
    key_rights_regain();
    if (target->__mask_was_saved)
        masks_before_restoring(&target->__saved_mask);
}

#define JUMP(name)                           \
    ROUTE void *route_##name(jmp_buf target) \
    {                                        \
        before_jumping(target);              \
        return (void *)NEXT(name);           \
    }                                        \
    TRAMPOLINE(name, route_##name)
JUMP(longjmp);
JUMP(_longjmp);
JUMP(siglongjmp);
JUMP(__longjmp_chk);

// Either may be NULL. The mask is changed in place, since a copy would lie on the stack that is being left.
static void before_switching(ucontext_t *saved, ucontext_t *next)
{
    if (saved)
        masks_save_note(&saved->uc_sigmask);
    if (next) {
        key_rights_regain();
        masks_before_restoring(&next->uc_sigmask);
    }
}

ROUTE void *route_getcontext(ucontext_t *saved)
{
    before_switching(saved, NULL);
    return (void *)NEXT(getcontext);
}
TRAMPOLINE(getcontext, route_getcontext);

ROUTE void *route_setcontext(ucontext_t *next)
{
    before_switching(NULL, next);
    return (void *)NEXT(setcontext);
}
TRAMPOLINE(setcontext, route_setcontext);

ROUTE void *route_swapcontext(ucontext_t *saved, ucontext_t *next)
{
    before_switching(saved, next);
    return (void *)NEXT(swapcontext);
}
TRAMPOLINE(swapcontext, route_swapcontext);

// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
