// Expands libc.def into the exported hooks. A call on ordinary memory costs one test of the filter and one jump.
#include <stdarg.h>
#include <sys/ioctl.h>

#include "hooks/buffers.h"
#include "hooks/libc_types.h"
#include "hooks/parameters.h"
#include "shim/gate/filter.h"

// Each clause of a row has a quick test for whether its memory may be guarded, and a statement that lists that memory.
// PIECES and PROCESS need no test, since their rows have another clause that always says yes.
#define READS(i, size) CLAUSE(filter_hits(a[i], size), buffers_add(buffers, a[i], size, ACCESS_READ))
#define WRITES(i, size) CLAUSE(filter_hits(a[i], size), buffers_add(buffers, a[i], size, ACCESS_WRITE))
#define TAKES(i, size) CLAUSE(filter_hits(a[i], size), buffers_add_answer(buffers, i, size))
#define PAYLOAD(test, ...) CLAUSE(test, buffers_add_payload(buffers, (struct payload){__VA_ARGS__}))
#define DATA(access, i, size, offset) PAYLOAD(filter_hits(a[i], a[size]), PAYLOAD_DATA, access, i, size, offset)
#define ITEMS(access, i, size) PAYLOAD(filter_hits(a[i], a[size] * a[size + 1]), PAYLOAD_ITEMS, access, i, size, -1)
#define VECTOR(access, i) PAYLOAD(filter_in_use(), PAYLOAD_VECTOR, access, i, -1, -1)
#define MESSAGE(access, i) PAYLOAD(filter_in_use(), PAYLOAD_MESSAGE, access, i, -1, -1)
#define MESSAGES(access, i) PAYLOAD(filter_in_use(), PAYLOAD_MESSAGES, access, i, -1, -1)
#define PIECES(i) CLAUSE(false, buffers_add_vector(buffers, a[i], a[i + 1], ACCESS_READ))
#define PROCESS(access) \
    CLAUSE(false, if ((pid_t)a[0] == guard_status.process) buffers_add_vector(buffers, a[3], a[4], access))
#define ADDRESS(i) CLAUSE(filter_hits(a[i], 1) || filter_hits(a[i + 1], 1), buffers_add_address(buffers, i))
#define LOCK(i) CLAUSE(filter_hits(a[i], sizeof(pthread_rwlock_t)), buffers_add_lock(buffers, a[i]))
#define ANYTHING(i) CLAUSE(filter_in_use(), buffers_add_anything(buffers, a[i]))
#define MASK(i) CLAUSE(a[i], buffers_hide_mask(buffers, &a[i]))

#define LIBC(result, symbol, types, what) ALIAS(result, symbol, #symbol, types, what)
#define SYSTEM LIBC

// The first pass makes each row's statements into a function.
#define CLAUSE(test, statement) statement;
#define ALIAS(result, symbol, name, types, what)              \
    void memory_of_##symbol(struct buffers *buffers, word *a) \
    {                                                         \
        (void)a;                                              \
        what                                                  \
    }
#include "hooks/libc.def"
#undef CLAUSE
#undef ALIAS

#define PARAMETER(type, index) type a##index
#define ARGUMENT(type, index) a##index
#define AS_WORD(type, index) (word) a##index
#define FROM_WORD(type, index) (type) a[index]
#define AS_LONG(result, call) (long)__builtin_choose_expr(__builtin_types_compatible_p(result, void), (call, 0), call)

// The second pass makes the hooks, which run the tests. The slow path is a function of its own, so that the fast path
// needs no frame and ends in a tail call. That also lets a sanitizer see the program as the caller.
#define CLAUSE(test, statement) || (test)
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
