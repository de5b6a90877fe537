// Expands libc.def into the exported hooks. Ordinary memory pays for the filter and one jump.
#include <linux/futex.h>
#include <poll.h>
#include <stdarg.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hooks/buffers.h"
#include "shim/gate/filter.h"
#include "shim/guard/observe.h"

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

#define LIBC(symbol, what) ALIAS(symbol, #symbol, what)
#define SYSTEM LIBC
#define GUARDED(address) filter_hits(address, 1)

// First, for each row, a function that lists its memory.
#define ALIAS(symbol, name, what)                                    \
    static void memory_of_##symbol(struct buffers *buffers, word *a) \
    {                                                                \
        (void)buffers, (void)a;                                      \
        what                                                         \
    }
#define PAYLOAD(form, access, at, size_at, offset_at) \
    buffers_add_payload(buffers, (struct payload){form, access, at, size_at, offset_at});
#define READS(i, size) buffers_add(buffers, a[i], size, ACCESS_READ);
#define WRITES(i, size) buffers_add(buffers, a[i], size, ACCESS_WRITE);
#define DATA(access, i, size, offset) PAYLOAD(PAYLOAD_DATA, access, i, size, offset)
#define ITEMS(access, i, size) PAYLOAD(PAYLOAD_ITEMS, access, i, size, -1)
#define VECTOR(access, i) PAYLOAD(PAYLOAD_VECTOR, access, i, -1, -1)
#define MESSAGE(access, i) PAYLOAD(PAYLOAD_MESSAGE, access, i, -1, -1)
#define MESSAGES(access, i) PAYLOAD(PAYLOAD_MESSAGES, access, i, -1, -1)
#define OBJECT(access, i) buffers_add_object(buffers, a[i], access);
#define TAKES(i, size) buffers_add_answer(buffers, i, size);
#define PIECES(i) buffers_add_vector(buffers, a[i], a[i + 1], ACCESS_READ);
#define ADDRESS(i) buffers_add_address(buffers, i);
#define LOCK(i) buffers_add_lock(buffers, a[i]);
#define PROCESS(access)                      \
    if ((pid_t)a[0] == guard_status.process) \
        buffers_add_vector(buffers, a[3], a[4], access);
#define MAYBE(i) buffers_add_maybe(buffers, a[i]);
#define ANYTHING(i) buffers_add_anything(buffers, a[i]);
#define KEEPS(condition) \
    if (condition)       \
        guard_become_eager();
#define MASK(i) buffers_hide_mask(buffers, &a[i]);
#define CLOCK
#include "hooks/libc.def"

// Then its hook, in which the same words make up a test for whether there may be anything to list.
#undef ALIAS
#undef PAYLOAD
#undef READS
#undef WRITES
#undef OBJECT
#undef TAKES
#undef PIECES
#undef ADDRESS
#undef LOCK
#undef PROCESS
#undef MAYBE
#undef ANYTHING
#undef KEEPS
#undef MASK
#undef CLOCK
#define WORDS(type) type a0, type a1, type a2, type a3, type a4, type a5

// By value, so that a hook has no variable in memory and can end in a jump. Sanitizers judge a call by its caller.
__attribute__((noinline)) static long call_checked(WORDS(word), struct caller caller, buffers_lister *list,
                                                   libc_function *next)
{
    return buffers_call(caller, list, (struct callee){.function = next}, (word[]){WORDS()});
}

__attribute__((noinline)) static void tell_clock(uintptr_t caller)
{
    TELL_ACT(ACT_CLOCK, &(struct caller){NULL, caller});
}

#define ALIAS(symbol, name, what)                                                              \
    EXPORT long hook_##symbol(WORDS(word)) __asm__(#symbol);                                   \
    long hook_##symbol(WORDS(word))                                                            \
    {                                                                                          \
        static _Atomic(void *) cache;                                                          \
        libc_function *next = (libc_function *)symbols_next(&cache, #symbol);                  \
        const word a[] = {WORDS()};                                                            \
        (void)a;                                                                               \
        if (LIKELY(!(0 what)))                                                                 \
            return next(WORDS());                                                              \
        return call_checked(WORDS(), (struct caller){name, CALLER}, memory_of_##symbol, next); \
    }
#define READS(i, size) || filter_hits(a[i], size)
#define WRITES READS
#define PAYLOAD(form, access, at, size_at, offset_at) \
    || (form > PAYLOAD_ITEMS ? filter_in_use()        \
                             : filter_hits(a[at], a[size_at & 3] * (form == PAYLOAD_ITEMS ? a[size_at + 1] : 1)))
#define OBJECT(access, i) READS(i, 1)
#define TAKES READS
#define PIECES(i)
#define ADDRESS(i) READS(i, 1) READS(i + 1, 1)
#define LOCK(i) READS(i, 1)
#define PROCESS(access)
#define MAYBE(i) READS(i, 1)
#define ANYTHING(i) || filter_in_use()
#define KEEPS(condition) || (condition)
#define MASK(i) || a[i]
#define CLOCK || (UNLIKELY(act_observer) && (tell_clock(CALLER), false))
#include "hooks/libc.def"

// The one transfer with seven parameters. It is recvfrom, once the buffer is known to have room.
_Noreturn void __chk_fail(void);
EXPORT ssize_t __recvfrom_chk(int file, void *buffer, size_t size, size_t room, int flags, struct sockaddr *address,
                              socklen_t *length);
ssize_t __recvfrom_chk(int file, void *buffer, size_t size, size_t room, int flags, struct sockaddr *address,
                       socklen_t *length)
{
    if (size > room)
        __chk_fail();
    return call_checked((word)file, (word)buffer, size, (word)flags, (word)address, (word)length,
                        (struct caller){"recvfrom", CALLER}, memory_of_recvfrom,
                        (libc_function *)(void *)NEXT(recvfrom));
}

// syscall(). What is not in the table is served, and not judged.

static void memory_of_futex(struct buffers *buffers, word *a)
{
    bool only_wakes = (a[1] & (word)FUTEX_CMD_MASK) == FUTEX_WAKE || (a[1] & (word)FUTEX_CMD_MASK) == FUTEX_WAKE_BITSET;
    (only_wakes ? buffers_add_maybe : buffers_add_lock)(buffers, a[0]);
    buffers_add_maybe(buffers, a[3]);
    buffers_add_maybe(buffers, a[4]);
}

static void memory_of_other(struct buffers *buffers, word *a)
{
    for (size_t i = 0; i < 6; i++)
        buffers_add_maybe(buffers, a[i]);
    buffers_add_anything(buffers, 0);
    // Programs ask whether an address can be read by making a call fail on it.
    buffers->use.opaque &= buffers->use.guarded;
}

// As in async_io.c.
static void memory_of_io_setup(struct buffers *buffers, word *a)
{
    (void)buffers, (void)a;
    guard_become_eager();
}
#define memory_of_io_uring_setup memory_of_io_setup

// These two have their mask behind a second pointer.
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

#undef ALIAS
#undef SYSTEM
#define ALIAS(symbol, name, what)
#define ROW(number, symbol) [number] = {#symbol, memory_of_##symbol},
#define SYSTEM(symbol, what) ROW(SYS_##symbol, symbol)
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
    ROW(SYS_pread64, pread)
    ROW(SYS_pwrite64, pwrite)
    ROW(SYS_preadv, preadv)
    ROW(SYS_pwritev, pwritev)
    ROW(CALL_PREADV2, preadv2)
    ROW(CALL_PWRITEV2, pwritev2)
    ROW(CALL_GETRANDOM, getrandom)
    ROW(SYS_futex, futex)
    ROW(SYS_io_setup, io_setup)
    ROW(CALL_IO_URING_SETUP, io_uring_setup)
    ROW(SYS_rt_sigsuspend, sigsuspend)
    ROW(CALL_EPOLL_PWAIT2, epoll_pwait2)
    ROW(SYS_pselect6, pselect6)
    ROW(CALL_IO_PGETEVENTS, io_pgetevents)
    // clang-format on
};

// Like libc's, it reads six arguments however many it was given.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
EXPORT long syscall(long number, ...)
{
    word words[MOST_WORDS];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < MOST_WORDS; i++)
        words[i] = va_arg(arguments, word);
    va_end(arguments);

    const struct callee callee = {.number = number};
    bool listed = (size_t)number < COUNT(numbered) && numbered[number].list;
    // A child would keep the keys that its parent has borrowed.
    if ((!listed && !filter_in_use()) || number == SYS_clone || number == CALL_CLONE3)
        return callee_call(callee, words);
    return buffers_call((struct caller){listed ? numbered[number].name : "syscall", CALLER},
                        listed ? numbered[number].list : memory_of_other, callee, words);
}

// NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
