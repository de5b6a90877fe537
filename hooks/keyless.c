// Rare calls that could leave some of the program's code without the protection keys that managed memory carries:
// - A thread from clone inherits its creator's denial of a key.
// - The kernel starts a signal handler with no keys, so the handler cannot run on a stack in managed memory.
// The hooks on pkey_alloc and pkey_free note the program's own keys, whose rights umguard must not change.
#include <sched.h>
#include <signal.h>
#include <ucontext.h>

#include "hooks/trampoline.h"
#include "shim/base/symbols.h"
#include "shim/gate/filter.h"
#include "shim/signal/key_rights.h"
#include "shim/touch/kept.h"

ROUTE void *route_clone(int (*run)(void *), void *stack, int flags)
{
    (void)run, (void)stack;
    key_rights_regain();
    if (flags & CLONE_VM && key_rights_denied())
        guard_note_keyless_code();
    return (void *)NEXT(clone);
}
TRAMPOLINE(clone, route_clone);

ROUTE void *route_makecontext(const ucontext_t *context)
{
    guard_note_stack((uintptr_t)context->uc_stack.ss_sp);
    return (void *)NEXT(makecontext);
}
TRAMPOLINE(makecontext, route_makecontext);

EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
    int result = NEXT(sigaltstack)(stack, old);
    if (result == 0 && stack && filter_in_use())
        guard_note_stack((uintptr_t)stack->ss_sp);
    return result;
}

EXPORT int pkey_alloc(unsigned flags, unsigned rights);
int pkey_alloc(unsigned flags, unsigned rights)
{
    int key = NEXT(pkey_alloc)(flags, rights);
    key_rights_note_programs(key, true);
    return key;
}

EXPORT int pkey_free(int key);
int pkey_free(int key)
{
    key_rights_note_programs(key, false);
    return NEXT(pkey_free)(key);
}
