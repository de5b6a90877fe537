// longjmp, setcontext and their relatives. They can restore a signal mask, which glibc does without a hooked call. And
// they can leave a signal handler, which the kernel started with no rights to the protection keys.
#include <setjmp.h>
#include <ucontext.h>

#include "hooks/trampoline.h"
#include "shim/base/symbols.h"
#include "shim/signal/key_rights.h"
#include "shim/signal/masks.h"

void __longjmp_chk(jmp_buf target, int value);

// masks.h explains the note. pthread_cleanup_push saves no mask, and passes a buffer that has no room for one.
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

// A saved context holds a real mask, so SIGSEGV or SIGBUS is in it only if the program has put it there. The context
// is edited in place, since a copy would lie on the stack that is being left. It carries no note, because libc follows
// uc_link without a hooked call.
static void before_switching(ucontext_t *next)
{
    key_rights_regain();
    if (next && SIGNAL_BITS(&next->uc_sigmask) & (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS)))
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
