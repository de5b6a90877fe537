// Jumps and switches of context. They can restore a signal mask, which glibc does by a system call of its own, and they
// can leave a signal handler, in which the kernel has taken the thread's keys away.
#include <setjmp.h>
#include <ucontext.h>

#include "hooks/trampoline.h"
#include "shim/base/symbols.h"
#include "shim/signal/key_rights.h"
#include "shim/signal/masks.h"

void __longjmp_chk(jmp_buf target, int value);

// masks.h says what the note is. pthread_cleanup_push passes a shorter buffer, with no room for a mask.
ROUTE void *route_sigsetjmp(jmp_buf target, int saves_mask)
{
    if (saves_mask)
        masks_save_note(&target->__saved_mask);
    return (void *)NEXT(__sigsetjmp);
}
TRAMPOLINE(__sigsetjmp, route_sigsetjmp);

// The function, which saves the mask. The macro of the same name calls _setjmp, which does not.
ROUTE void *route_setjmp(jmp_buf target)
{
    masks_save_note(&target->__saved_mask);
    return (void *)NEXT(setjmp);
}
TRAMPOLINE(setjmp, route_setjmp);

static void before_jumping(jmp_buf target)
{
    key_rights_regain();
    if (target->__mask_was_saved)
        masks_restore_note(&target->__saved_mask);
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

// A saved context holds a real mask, so one with a fault's signal in it was edited by the program. A copy would not do:
// it would lie on the stack that is being left. No note goes with a context, since libc follows uc_link past the hooks.
static void before_switching(ucontext_t *next)
{
    key_rights_regain();
    if (next && (sigismember(&next->uc_sigmask, SIGSEGV) || sigismember(&next->uc_sigmask, SIGBUS)))
        masks_hide(&next->uc_sigmask);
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
