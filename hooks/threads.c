// The starts and ends of threads. A new thread inherits its creator's protection keys, and nobody could take them back
// from it. libc makes its own threads past the hooks, so a call that needs one is hooked too; timers.c has another.
#include <mqueue.h>
#include <pthread.h>

#include "hooks/optional.h"
#include "shim/guard/observe.h"

static void tell(enum act_kind kind, uintptr_t caller)
{
    TELL_ACT(kind, &(struct caller){NULL, caller});
}

#define MAKE_THREAD(call)               \
    ({                                  \
        tell(ACT_THREAD_START, CALLER); \
        touch_withhold_keys(true);      \
        int result = (call);            \
        touch_withhold_keys(false);     \
        result;                         \
    })

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument)
{
    return MAKE_THREAD(NEXT(pthread_create)(thread, attributes, run, argument));
}

EXPORT int mq_notify(mqd_t queue, const struct sigevent *event)
{
    return MAKE_THREAD(NEXT(mq_notify)(queue, event));
}

typedef int thrd_create_function(pthread_t *thread, int (*run)(void *), void *argument);
static thrd_create_function create_c11_thread;
OPTIONAL_HOOK(thrd_create, create_c11_thread);

static int create_c11_thread(pthread_t *thread, int (*run)(void *), void *argument)
{
    return MAKE_THREAD(((thrd_create_function *)OPTIONAL_REAL(thrd_create))(thread, run, argument));
}

EXPORT int pthread_join(pthread_t thread, void **result)
{
    int error = NEXT(pthread_join)(thread, result);
    if (!error)
        tell(ACT_THREAD_JOIN, CALLER);
    return error;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
