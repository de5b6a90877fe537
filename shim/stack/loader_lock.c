#include "shim/stack/loader_lock.h"

#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>

#include "shim/base/system.h"
#include "shim/stack/names.h"

enum { CANDIDATES = 8, YIELDS = 100, PATIENCE_MS = 1000 };

// The loader's mutexes that this thread holds.
struct held {
    pthread_mutex_t *mutex[CANDIDATES];
    const uint64_t *loads[CANDIDATES]; // the count of loads that follows each, or NULL
    size_t count;
};

static pthread_mutex_t *_Atomic list_lock;
static const uint64_t *_Atomic load_count;
static atomic_int vouched_for; // the thread that called loader_lock_vouch
static atomic_bool stuck;      // the last wait ran out, so the next does not wait

static int thread_id(void)
{
    return (int)system_call(SYS_gettid);
}

static int owner_of(const pthread_mutex_t *mutex)
{
    return __atomic_load_n(&mutex->__data.__owner, __ATOMIC_RELAXED);
}

// glibc's count of loads comes right after the lock or, since 2.35, after one more mutex.
static const uint64_t *count_after(const pthread_mutex_t *mutex, uintptr_t last, uint64_t loads)
{
    for (const pthread_mutex_t *next = mutex + 1; next <= mutex + 2 && (uintptr_t)next <= last; next++)
        if (*(const uint64_t *)next == loads)
            return (const uint64_t *)next;
    return NULL;
}

static int held_collect(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct held *held = data;
    // By name, since AT_BASE is 0 under `ld.so ./app`.
    if (strncmp(path_base(info->dlpi_name), "ld", 2) != 0)
        return 0;
    int self = thread_id();
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        uintptr_t last = start + segment->p_memsz - sizeof(pthread_mutex_t);
        for (uintptr_t at = start; at <= last && held->count < CANDIDATES; at += _Alignof(pthread_mutex_t)) {
            pthread_mutex_t *mutex = (pthread_mutex_t *)at;
            if (owner_of(mutex) == self && mutex->__data.__kind == PTHREAD_MUTEX_RECURSIVE) {
                held->loads[held->count] = count_after(mutex, last, info->dlpi_adds);
                held->mutex[held->count++] = mutex;
            }
        }
    }
    return held->count > 0;
}

// glibc does not free this lock in a forked child. If another thread was unwinding, the child's dlopen would never
// return.
static void free_in_child(void)
{
    if (list_lock && owner_of(list_lock))
        list_lock->__data = (__typeof__(list_lock->__data)){.__kind = PTHREAD_MUTEX_RECURSIVE};
}

// The lock is the mutex in the loader's data that this thread owns during dl_iterate_phdr, and not afterwards.
void loader_lock_find(void)
{
    struct held held = {0};
    dl_iterate_phdr(held_collect, &held);
    for (size_t i = 0; i < held.count; i++) {
        if (owner_of(held.mutex[i]) != thread_id()) {
            list_lock = held.mutex[i];
            load_count = held.loads[i];
        }
    }
    pthread_atfork(NULL, NULL, free_in_child);
}

uint64_t loader_loads(void)
{
    const uint64_t *count = load_count;
    return count ? __atomic_load_n(count, __ATOMIC_RELAXED) : 1;
}

bool loader_lock_is_free(void)
{
    const pthread_mutex_t *mutex = list_lock;
    for (int tries = 0; mutex; tries++) {
        int owner = owner_of(mutex);
        if (!owner || owner == vouched_for || owner == thread_id())
            break;
        if (stuck || tries == YIELDS + PATIENCE_MS) {
            stuck = true;
            return false;
        }
        if (tries < YIELDS)
            sched_yield();
        else
            system_sleep(MILLISECOND, NULL, 0);
    }
    if (stuck)
        stuck = false;
    return true;
}

void loader_lock_vouch(bool holding)
{
    vouched_for = holding ? thread_id() : 0;
}
