// The starts and ends of threads. A new thread inherits its creator's protection keys, and nobody could take them back
// from it. libc makes its own threads past the hooks, so a call that needs one has a row too; timers.c has another.
#include <pthread.h>

#include "hooks/buffers.h"
#include "shim/guard/observe.h"

static void tell(enum act_kind kind, uintptr_t caller)
{
    TELL_ACT(kind, &(struct caller){NULL, caller});
}

#define MAKES_THREAD(symbol)                                                              \
    EXPORT long hook_##symbol(word a, word b, word c, word d) __asm__(#symbol);           \
    long hook_##symbol(word a, word b, word c, word d)                                    \
    {                                                                                     \
        static _Atomic(void *) cache;                                                     \
        tell(ACT_THREAD_START, CALLER);                                                   \
        touch_withhold_keys(true);                                                        \
        long result = ((libc_function *)symbols_next(&cache, #symbol))(a, b, c, d, 0, 0); \
        touch_withhold_keys(false);                                                       \
        return result;                                                                    \
    }

MAKES_THREAD(pthread_create)
MAKES_THREAD(thrd_create)
MAKES_THREAD(mq_notify)

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
EXPORT int pthread_join(pthread_t thread, void **result)
{
    int error = NEXT(pthread_join)(thread, result);
    if (!error)
        tell(ACT_THREAD_JOIN, CALLER);
    return error;
}
