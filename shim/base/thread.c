#include "shim/base/thread.h"

#include <sys/syscall.h>

THREAD_LOCAL struct thread self;

pid_t thread_id(void)
{
    if (!self.id)
        self.id = (pid_t)system_call(SYS_gettid);
    return self.id;
}

// Unlike the macros of the same name, these also run the handler when longjmp leaves the call.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *cleanup, void (*handler)(void *), void *argument);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *cleanup, int run);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void end_frame(void *argument)
{
    struct call_frame *frame = argument;
    if (frame->end)
        frame->end(frame);
    self.depth--;
    self.in_driver = frame->was_in_driver;
    self.in_callback = frame->was_in_callback;
}

// A jump may have interrupted umguard's own bookkeeping, and `end` would then wait for a lock that this thread holds.
static void unwind_frame(void *argument)
{
    if (!self.locks)
        end_frame(argument);
}

void frame_enter(struct call_frame *frame, enum frame_kind kind, void (*end)(struct call_frame *frame))
{
    frame->end = end;
    frame->was_in_driver = self.in_driver;
    frame->was_in_callback = self.in_callback;
    self.depth++;
    _pthread_cleanup_push(&frame->cleanup, unwind_frame, frame);

    // A driver may run a callback from within another of its calls.
    self.in_driver = kind == FRAME_DRIVER || (kind == FRAME_PLAIN && self.in_driver);
    self.in_callback |= kind == FRAME_CALLBACK;
}

void frame_leave(struct call_frame *frame)
{
    _pthread_cleanup_pop(&frame->cleanup, false);
    end_frame(frame);
}
