#include "shim/stack/holder.h"

#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#include "shim/base/system.h"
#include "shim/signal/fault.h"
#include "shim/stack/loader_lock.h"

struct search {
    uintptr_t address;
    struct holder found;
    uintptr_t bottom, function; // of the frame that was seen last
    bool whole;                 // the walk has reached the outermost frame, and has not changed stacks
};

// A frame reaches from its own stack pointer to its caller's.
static _Unwind_Reason_Code look_at_frame(struct _Unwind_Context *context, void *argument)
{
    struct search *search = argument;
    int interrupted = 0;
    uintptr_t returns_to = _Unwind_GetIPInfo(context, &interrupted), top = _Unwind_GetCFA(context);
    if (interrupted || top < search->bottom)
        return _URC_NORMAL_STOP;
    if (search->bottom && search->bottom <= search->address && search->address < top)
        search->found = (struct holder){search->address, top, search->function, returns_to, 0, 0};
    search->bottom = top;
    search->function = _Unwind_GetRegionStart(context);
    return _URC_NO_REASON;
}

static void walk(void *argument)
{
    struct search *search = argument;
    search->whole = _Unwind_Backtrace(look_at_frame, search) == _URC_END_OF_STACK;
}

// The result has only its `stack_top` if no frame holds the address, and not even that if the walk has failed.
static struct holder search_for(uintptr_t address)
{
    struct search search = {.address = address};
    if (loader_lock_is_free())
        faults_try(walk, &search);
    search.found.stack_top = search.bottom;
    return search.whole ? search.found : (struct holder){0};
}

struct holder holder_of(uintptr_t address)
{
    // glibc puts a thread's record at the top of its stack, just above its thread-local variables.
    enum { MOST_THREAD_LOCAL = 64 << 10 };
    struct holder holder = address > (uintptr_t)__builtin_frame_address(0) ? search_for(address) : (struct holder){0};
    pid_t thread = holder.address ? (pid_t)system_call(SYS_gettid) : 0;
    if (thread && thread != getpid() && (uintptr_t)pthread_self() - holder.stack_top < MOST_THREAD_LOCAL)
        holder.thread = thread;
    return holder;
}

// Another thread's frames cannot be walked, and nor can those of another coroutine.
bool holder_has_returned(const struct holder *holder)
{
    struct holder now = search_for(holder->address);
    if (now.stack_top == holder->stack_top)
        return now.top != holder->top || (now.function != holder->function && now.returns_to != holder->returns_to);
    return holder->thread && system_call(SYS_tgkill, getpid(), holder->thread, 0) == -ESRCH;
}

bool may_be_in_signal_handler(void)
{
    return !search_for(0).stack_top;
}
