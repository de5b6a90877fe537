#include "shim/base/thread.h"

#include <sys/syscall.h>

THREAD_LOCAL struct thread self;

pid_t thread_learn_id(void)
{
    return self.id = (pid_t)system_call(SYS_gettid);
}

// A jump may have interrupted umguard's own bookkeeping, and `end` would then wait for a lock that this thread holds.
void frame_unwind(void *frame)
{
    if (!self.locks)
        frame_end(frame);
}
