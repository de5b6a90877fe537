// The hook on syscall(). A call that libc.def describes is checked like libc's function. Any other is not reported: if
// it fails on locked memory, it is made again after a wait. rt_sigaction and sigaltstack go to their own hooks.
#include <linux/futex.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hooks/buffers.h"
#include "hooks/signals.h"
#include "shim/gate/filter.h"
#include "shim/touch/kept.h"

static void memory_of_futex(struct buffers *buffers, word *a)
{
    bool only_wakes = (a[1] & (word)FUTEX_CMD_MASK) == FUTEX_WAKE || (a[1] & (word)FUTEX_CMD_MASK) == FUTEX_WAKE_BITSET;
    (only_wakes ? buffers_add_maybe : buffers_add_lock)(buffers, a[0]);
    buffers_add_maybe(buffers, a[3]);
    buffers_add_maybe(buffers, a[4]);
}

static void memory_of_other(struct buffers *buffers, word *a)
{
    buffers_add_anything(buffers, 0);
    for (size_t i = 0; i < NUMBER_AT; i++)
        buffers_add_maybe(buffers, a[i]);
    // Programs test an address by making a call fail on it. So EFAULT leads to a wait only if an argument is guarded.
    buffers->use.opaque &= buffers->use.guarded;
}

// These consume a child's status, a connection or a signal even if they then fail with EFAULT. Making them again would
// lose it, so the two arguments that they write to are checked first.
#define TAKES_AT(name, first, second)                              \
    static void memory_of_##name(struct buffers *buffers, word *a) \
    {                                                              \
        buffers_add(buffers, a[first], 1, ACCESS_WRITE);           \
        buffers_add(buffers, a[second], 1, ACCESS_WRITE);          \
        memory_of_other(buffers, a);                               \
    }
TAKES_AT(wait4, 1, 3)
TAKES_AT(waitid, 2, 4)
TAKES_AT(accept, 1, 2)
TAKES_AT(accept4, 1, 2)
TAKES_AT(rt_sigtimedwait, 1, 1)

// The kernel will use the program's memory with no further call: see kept.c.
static void memory_of_io_setup(struct buffers *buffers, word *a)
{
    (void)buffers, (void)a;
    guard_note_async_io();
}
#define memory_of_io_uring_setup memory_of_io_setup

// The last argument of pselect6 and io_pgetevents points to a pair: the address of the mask, and its size.
static void memory_of_pselect6(struct buffers *buffers, word *a)
{
    for (size_t i = 1; i < 6; i++)
        buffers_add_maybe(buffers, a[i]);
    buffers->use.opaque = buffers->use.guarded;
    if (!a[5] || a[5] == (word)buffers->mask_and_size ||
        (filter_in_use() && !system_readable((const void *)a[5], sizeof buffers->mask_and_size)))
        return;
    memcpy(buffers->mask_and_size, (const void *)a[5], sizeof buffers->mask_and_size);
    buffers_hide_mask(buffers, &buffers->mask_and_size[0]);
    a[5] = (word)buffers->mask_and_size;
}
#define memory_of_io_pgetevents memory_of_pselect6

#define ROW(number, symbol) [number] = {#symbol, memory_of_##symbol},
#define SYSTEM(result, symbol, ...) ROW(SYS_##symbol, symbol)
#define LIBC(...)
#define ALIAS(...)
// Old headers lack these.
enum { CALL_IO_URING_SETUP = 425, CALL_CLONE3 = 435, CALL_EPOLL_PWAIT2 = 441 };
#ifdef __x86_64__
enum { CALL_GETRANDOM = 318, CALL_PREADV2 = 327, CALL_PWRITEV2 = 328, CALL_IO_PGETEVENTS = 333 };
#else
enum { CALL_GETRANDOM = 278, CALL_PREADV2 = 286, CALL_PWRITEV2 = 287, CALL_IO_PGETEVENTS = 292 };
#endif
static const struct {
    const char *name;
    buffers_lister *list;
} numbered[] = {
#include "hooks/libc.def"
    // clang-format off
    ROW(SYS_ioctl, ioctl)
    ROW(SYS_pread64, pread)
    ROW(SYS_pwrite64, pwrite)
    ROW(SYS_preadv, preadv)
    ROW(SYS_pwritev, pwritev)
    ROW(CALL_PREADV2, preadv2)
    ROW(CALL_PWRITEV2, pwritev2)
    ROW(CALL_GETRANDOM, getrandom)
    ROW(SYS_futex, futex)
    ROW(SYS_wait4, wait4)
    ROW(SYS_waitid, waitid)
    ROW(SYS_accept, accept)
    ROW(SYS_accept4, accept4)
    ROW(SYS_rt_sigtimedwait, rt_sigtimedwait)
    ROW(SYS_io_setup, io_setup)
    ROW(CALL_IO_URING_SETUP, io_uring_setup)
    ROW(SYS_rt_sigsuspend, sigsuspend)
    ROW(CALL_EPOLL_PWAIT2, epoll_pwait2)
    ROW(SYS_pselect6, pselect6)
    ROW(CALL_IO_PGETEVENTS, io_pgetevents)
    // clang-format on
};

static long call_syscall(const word *a)
{
    return NEXT(syscall)((long)a[NUMBER_AT], a[0], a[1], a[2], a[3], a[4], a[5]);
}

// Like libc's, it reads six arguments however many it was given.
EXPORT long syscall(long number, ...)
{
    word words[MOST_WORDS] = {[NUMBER_AT] = (word)number};
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < NUMBER_AT; i++)
        words[i] = va_arg(arguments, word);
    va_end(arguments);

    if (number == SYS_rt_sigaction)
        return signals_rt_sigaction((int)words[0], (const void *)words[1], (void *)words[2], words[3]);
    if (number == SYS_sigaltstack)
        return sigaltstack((const stack_t *)words[0], (stack_t *)words[1]);
    bool listed = (size_t)number < COUNT(numbered) && numbered[number].list;
    // The child of a clone returns here too, and must not take the guard's lock: its copy of that may be taken.
    if ((!listed && !filter_in_use()) || number == SYS_clone || number == CALL_CLONE3)
        return call_syscall(words);
    return buffers_call((struct caller){listed ? numbered[number].name : "syscall", CALLER},
                        listed ? numbered[number].list : memory_of_other, call_syscall, words);
}
