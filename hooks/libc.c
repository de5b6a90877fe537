// Expands libc.def into the exported hooks. A call on ordinary memory costs one test of the filter and one jump.
#include <stdarg.h>
#include <sys/ioctl.h>

#include "hooks/buffers.h"
#include "hooks/libc_types.h"
#include "hooks/parameters.h"
#include "shim/gate/filter.h"

#define LIBC(result, symbol, types, what) ALIAS(result, symbol, #symbol, types, what)
#define SYSTEM LIBC

// The first pass makes memory_of_SYMBOL for each row, which lists the memory that the call uses.
#define ALIAS(result, symbol, name, types, what)              \
    void memory_of_##symbol(struct buffers *buffers, word *a) \
    {                                                         \
        (void)a;                                              \
        what                                                  \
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
#define TAKES(i, size) buffers_add_answer(buffers, i, size);
#define PIECES(i) buffers_add_vector(buffers, a[i], a[i + 1], ACCESS_READ);
#define ADDRESS(i) buffers_add_address(buffers, i);
#define LOCK(i) buffers_add_lock(buffers, a[i]);
#define PROCESS(access)                      \
    if ((pid_t)a[0] == guard_status.process) \
        buffers_add_vector(buffers, a[3], a[4], access);
#define ANYTHING(i) buffers_add_anything(buffers, a[i]);
#define MASK(i) buffers_hide_mask(buffers, &a[i]);
#include "hooks/libc.def"

// The second pass makes the hooks. Here a row's READS, WRITES and so on expand to `|| test`, so that together they ask
// whether any of that memory may be guarded.
#undef ALIAS
#undef PAYLOAD
#undef READS
#undef WRITES
#undef TAKES
#undef PIECES
#undef ADDRESS
#undef LOCK
#undef PROCESS
#undef ANYTHING
#undef MASK

#define PARAMETER(type, index) type a##index
#define ARGUMENT(type, index) a##index
#define AS_WORD(type, index) (word) a##index
#define FROM_WORD(type, index) (type) a[index]
#define AS_LONG(result, call) (long)__builtin_choose_expr(__builtin_types_compatible_p(result, void), (call, 0), call)

// The slow path is a function of its own, so that the fast path needs no frame and ends in a tail call. That also lets
// a sanitizer see the program as the caller.
#define ALIAS(result, symbol, name, types, what)                                                         \
    EXPORT result hook_##symbol(NUMBERED(PARAMETER, UNWRAP types)) __asm__(#symbol);                     \
    static __typeof__(&hook_##symbol) next_##symbol(void)                                                \
    {                                                                                                    \
        return CACHED_FUNCTION(symbols_find_next, hook_##symbol, #symbol);                               \
    }                                                                                                    \
    static long call_##symbol(const word *a)                                                             \
    {                                                                                                    \
        return AS_LONG(result, next_##symbol()(NUMBERED(FROM_WORD, UNWRAP types)));                      \
    }                                                                                                    \
    __attribute__((noinline)) static long checked_##symbol(NUMBERED(PARAMETER, UNWRAP types), word from) \
    {                                                                                                    \
        return buffers_call((struct caller){name, from}, memory_of_##symbol, call_##symbol,              \
                            (word[MOST_WORDS]){NUMBERED(AS_WORD, UNWRAP types)});                        \
    }                                                                                                    \
    result hook_##symbol(NUMBERED(PARAMETER, UNWRAP types))                                              \
    {                                                                                                    \
        const word a[MOST_WORDS] = {NUMBERED(AS_WORD, UNWRAP types)};                                    \
        (void)a;                                                                                         \
        if (LIKELY(!(0 what)))                                                                           \
            return next_##symbol()(NUMBERED(ARGUMENT, UNWRAP types));                                    \
        return (result)checked_##symbol(NUMBERED(ARGUMENT, UNWRAP types), CALLER);                       \
    }
#define READS(i, size) || filter_hits(a[i], size)
#define WRITES READS
#define PAYLOAD(form, access, at, size_at, offset_at) \
    || (form > PAYLOAD_ITEMS ? filter_in_use()        \
                             : filter_hits(a[at], a[size_at & 3] * (form == PAYLOAD_ITEMS ? a[size_at + 1] : 1)))
#define TAKES READS
#define PIECES(i)
#define ADDRESS(i) READS(i, 1) READS(i + 1, 1)
#define LOCK(i) READS(i, sizeof(pthread_rwlock_t))
#define PROCESS(access)
#define ANYTHING(i) || filter_in_use()
#define MASK(i) || a[i]
#include "hooks/libc.def"

void memory_of_ioctl(struct buffers *buffers, word *a)
{
    buffers_add_anything(buffers, a[2]);
}

static long call_ioctl(const word *a)
{
    return NEXT(ioctl)((int)a[0], a[1], a[2]);
}

// Like libc's, it reads a third argument whether or not it was given one.
EXPORT int ioctl(int file, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    word argument = va_arg(rest, word);
    va_end(rest);
    if (!filter_in_use())
        return NEXT(ioctl)(file, request, argument);
    return (int)buffers_call((struct caller){"ioctl", CALLER}, memory_of_ioctl, call_ioctl,
                             (word[MOST_WORDS]){(word)file, request, argument});
}
