// Where the calling thread is, which decides what a signal handler or a hook may do on it; and umguard's locks.
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "shim/base/symbols.h"
#include "shim/base/system.h"

struct thread {
    volatile unsigned locks; // a bit for each that it holds, or is about to
    unsigned in_driver;      // or in a hook around it: it cannot wait for the GPU
    bool in_callback;        // of a stream: nor can it there
    pid_t id;                // see thread_id
};

extern THREAD_LOCAL struct thread self;

// In the order in which they may be taken.
enum lock_rank { LOCK_CUDA = 1, LOCK_GUARD = 2, LOCK_OBSERVER = 4 };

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

pid_t thread_id(void);
