// Where the calling thread is, which decides what a signal handler or a hook may do on it; and umguard's locks.
// All of it may run in a signal handler.
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "shim/base/symbols.h"
#include "shim/base/system.h"

struct thread {
    volatile unsigned locks; // a bit for each that it holds, or is about to
    pid_t id;                // see thread_id
    bool has_launched;       // and has not ended, so it may deny itself a key

    // Only frame_enter and the end of a frame change these.
    unsigned depth;   // how many frames it is in
    bool in_driver;   // so it cannot wait for the GPU
    bool in_callback; // of a stream, where it cannot wait either
};

extern THREAD_LOCAL struct thread self;

pid_t thread_id(void);

// Each call that umguard keeps some state for has a frame on the stack. The frame ends when the call returns, and also
// when a signal handler jumps out of the call, or the thread is cancelled in it.
struct call_frame {
    struct _pthread_cleanup_buffer cleanup;
    void (*end)(struct call_frame *frame);
    bool was_in_driver, was_in_callback;
};

enum frame_kind { FRAME_PLAIN, FRAME_DRIVER, FRAME_CALLBACK };

// `end` gives back what the call holds, and may be NULL. It runs while the thread is still in the frame.
void frame_enter(struct call_frame *frame, enum frame_kind kind, void (*end)(struct call_frame *frame));
void frame_leave(struct call_frame *frame);

// In the order in which they may be taken.
enum lock_rank { LOCK_GUARD = 1, LOCK_OBSERVER = 2 };

#define LOCK_INITIALIZER PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP

// FIRST skips umguard's own hook. It does not skip a sanitizer that is linked into the executable, which sees the
// unlock and so must see the lock.
static inline void lock_take(pthread_mutex_t *mutex, enum lock_rank rank)
{
    self.locks |= rank;
    FIRST(pthread_mutex_lock)(mutex);
}

static inline void lock_release(pthread_mutex_t *mutex, enum lock_rank rank)
{
    pthread_mutex_unlock(mutex);
    self.locks &= ~(unsigned)rank;
}
