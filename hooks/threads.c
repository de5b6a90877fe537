// The calls that create, join and cancel threads, or that have libc create them. umguard counts the program's threads,
// since with only one there is nobody else to keep out of locked memory. And a new thread must not inherit its
// creator's denial of a key.
#include <netdb.h>
#include <time.h>
#include <unistd.h>

#include "hooks/libc_types.h"
#include "shim/base/code.h"
#include "shim/guard/observe.h"
#include "shim/signal/actions.h"
#include "shim/signal/masks.h"
#include "shim/signal/stand_ins.h"
#include "shim/touch/kept.h"
#include "shim/touch/touch.h"

static void before_making(uintptr_t caller)
{
    TELL(EVENT_THREAD_START, &(struct caller){NULL, caller});
    if (!code_in_driver(caller))
        guard_note_thread();
    key_rights_lift(true);
}

static int after_making(uintptr_t caller, int result)
{
    key_rights_lift(false);
    if (result != 0 && !code_in_driver(caller))
        guard_note_thread_end();
    return result;
}

static int after_joining(uintptr_t caller, int result)
{
    if (result != 0)
        return result;
    if (!code_in_driver(caller))
        guard_note_thread_end();
    TELL(EVENT_THREAD_JOIN, &(struct caller){NULL, caller});
    return result;
}

// libc stores the new thread's handle while the caller's denials are lifted, so that store would not trap.
static void check_handle(const pthread_t *handle, const char *call, uintptr_t caller)
{
    touch_range(&(struct touch){(uintptr_t)handle, sizeof *handle, ACCESS_WRITE, .call = call, .pc = caller}, NULL);
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument)
{
    void *stack;
    size_t size;
    if (attributes && pthread_attr_getstack(attributes, &stack, &size) == 0)
        guard_note_stack((uintptr_t)stack);
    check_handle(thread, __func__, CALLER);
    before_making(CALLER);
    return after_making(CALLER, NEXT(pthread_create)(thread, attributes, run, argument));
}

EXPORT int thrd_create(thrd_t *thread, thrd_start_t run, void *argument);
int thrd_create(thrd_t *thread, thrd_start_t run, void *argument)
{
    check_handle(thread, __func__, CALLER);
    before_making(CALLER);
    return after_making(CALLER, NEXT(thrd_create)(thread, run, argument));
}

EXPORT int pthread_join(pthread_t thread, void **result)
{
    return after_joining(CALLER, NEXT(pthread_join)(thread, result));
}

static void *await_cancellation(void *unused)
{
    while (pause())
        continue;
    return unused;
}

// The first pthread_cancel installs glibc's handler and sends its signal at once, which leaves no moment to give that
// handler a stand-in. So umguard first cancels a thread of its own.
static bool prepare_cancellation(void)
{
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    NEXT(pthread_sigmask)(SIG_SETMASK, &all, &before);
    bool made = NEXT(pthread_create)(&thread, NULL, await_cancellation, NULL) == 0;
    masks_restore(&before);
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    if (made && NEXT(pthread_cancel)(thread) == 0)
        NEXT(pthread_join)(thread, NULL);
    pthread_setcancelstate(state, NULL);
    actions_give_keys_to_cancellation();
    return made;
}

EXPORT int pthread_cancel(pthread_t thread)
{
    static atomic_bool prepared;
    if (actions_need_keys() && !prepared) {
        if (!prepare_cancellation())
            guard_note_keyless_code();
        guard_note_stand_in();
        prepared = true;
    }
    return NEXT(pthread_cancel)(thread);
}

static bool needs_thread(const struct sigevent *event)
{
    return event && event->sigev_notify == SIGEV_THREAD && event->sigev_notify_function;
}

EXPORT int mq_notify(mqd_t queue, const struct sigevent *event)
{
    if (!needs_thread(event))
        return NEXT(mq_notify)(queue, event);
    before_making(CALLER);
    return after_making(CALLER, NEXT(mq_notify)(queue, event));
}

EXPORT int getaddrinfo_a(int mode, struct gaicb *requests[], int count, struct sigevent *event)
{
    // libc's own threads run none of the program's code, but they create the thread that runs the callback.
    if (mode == GAI_NOWAIT && needs_thread(event))
        guard_note_thread();
    key_rights_lift(true);
    int result = NEXT(getaddrinfo_a)(mode, requests, count, event);
    key_rights_lift(false);
    return result;
}

// glibc runs a timer's function with every signal blocked, and does not block them through a hooked call.
static void run_timer_function(uintptr_t value, uintptr_t second, uintptr_t third, stand_in *function)
{
    masks_adopt();
    function(value, second, third);
}

EXPORT int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer)
{
    if (!needs_thread(event))
        return NEXT(timer_create)(clock, event, timer);
    struct sigevent changed = *event;
    changed.sigev_notify_function = stand_in_for(event->sigev_notify_function, run_timer_function);
    guard_note_stand_in();
    before_making(CALLER);
    return after_making(CALLER, NEXT(timer_create)(clock, &changed, timer));
}
