// libc's memcpy, memmove and memset. The gates would catch their touches anyway; these hooks give a report the call's
// name and its whole range. Ordinary memory pays for the filter and one jump.
#include <string.h>

#include "hooks/sanitizer.h"
#include "shim/base/symbols.h"
#include "shim/gate/filter.h"
#include "shim/touch/touch.h"

_Noreturn void __chk_fail(void);
void *__memcpy_chk(void *target, const void *source, size_t size, size_t room);
void *__memmove_chk(void *target, const void *source, size_t size, size_t room);
void *__memset_chk(void *target, int value, size_t size, size_t room);

static void check(const char *call, uintptr_t caller, uintptr_t target, uintptr_t source, size_t size)
{
    struct call_use use = {0};
    if (source)
        touch_range(&(struct touch){source, size, ACCESS_READ, .call = call, .pc = caller}, &use);
    touch_range(&(struct touch){target, size, ACCESS_WRITE, .call = call, .pc = caller}, &use);
}

// Until umguard's constructor has found libc's functions. Looking them up on demand could call an allocator that is
// itself in the middle of calling memset.
static void *move_slowly(void *target, const void *source, size_t size)
{
    volatile char *to = target;
    const char *from = source;
    bool upwards = (uintptr_t)target - (uintptr_t)source >= size;
    for (size_t i = 0; i < size; i++)
        to[upwards ? i : size - 1 - i] = from[upwards ? i : size - 1 - i];
    return target;
}

static void *fill_slowly(void *target, int value, size_t size)
{
    for (volatile char *to = target; size; size--)
        *to++ = (char)value;
    return target;
}

static size_t within(size_t size, size_t room)
{
    if (size > room)
        __chk_fail();
    return size;
}

typedef char sixteen_bytes __attribute__((vector_size(16)));

#define MOVE_ENDS(type)                                                    \
    do {                                                                   \
        type head, tail;                                                   \
        __builtin_memcpy(&head, source, sizeof head);                      \
        __builtin_memcpy(&tail, source + size - sizeof tail, sizeof tail); \
        __builtin_memcpy(target, &head, sizeof head);                      \
        __builtin_memcpy(target + size - sizeof tail, &tail, sizeof tail); \
    } while (0)

// For sizes from 8 to 32 bytes, a second jump would cost more than the move. A sanitizer's memcpy must see those too.
static inline void *move_small(char *target, const char *source, size_t size)
{
    if (size >= 16)
        MOVE_ENDS(sixteen_bytes);
    else
        MOVE_ENDS(uint64_t);
    return target;
}

// The slow half is a function of its own, so that the fast half needs no frame.
#define HOOK(name, call, read, parameters, arguments, slowly, shortcut)                                    \
    static _Atomic(void *) next_##name;                                                                    \
    __attribute__((constructor)) static void find_##name(void)                                             \
    {                                                                                                      \
        symbols_find_next(&next_##name, #name);                                                            \
    }                                                                                                      \
    __attribute__((noinline)) static void *checked_##name(UNWRAP parameters, uintptr_t caller)             \
    {                                                                                                      \
        if (next_##name && !filter_hits((uintptr_t)target, size) && !filter_hits((uintptr_t)(read), size)) \
            return ((__typeof__(&name))next_##name)arguments;                                              \
        struct call_frame frame;                                                                           \
        frame_enter(&frame, FRAME_LIBC, guard_end_openings);                                               \
        check(call, caller, (uintptr_t)target, (uintptr_t)(read), size);                                   \
        void *result = next_##name ? ((__typeof__(&name))next_##name)arguments : (slowly);                 \
        frame_leave(&frame);                                                                               \
        return result;                                                                                     \
    }                                                                                                      \
    EXPORT __attribute__((aligned(64))) void *name parameters                                              \
    {                                                                                                      \
        uintptr_t suspect = filter_suspects((uintptr_t)target, size) |                                     \
                            (__builtin_constant_p(read) ? 0 : filter_suspects((uintptr_t)(read), size));   \
        shortcut;                                                                                          \
        void *next = atomic_load_explicit(&next_##name, memory_order_relaxed);                             \
        if (LIKELY(next && !suspect))                                                                      \
            return ((__typeof__(&name))next)arguments;                                                     \
        return checked_##name(UNWRAP arguments, CALLER);                                                   \
    }
#define UNWRAP(...) __VA_ARGS__

#define MOVE(name)                                                                                        \
    HOOK(name, #name, source, (void *target, const void *source, size_t size), (target, source, size),    \
         move_slowly(target, source, size),                                                               \
         if (LIKELY(!suspect && size - 8 <= 32 - 8 && !__sanitizer_print_stack_trace)) return move_small( \
             target, source, size))                                                                       \
    HOOK(__##name##_chk, #name, source, (void *target, const void *source, size_t size, size_t room),     \
         (target, source, size, room), move_slowly(target, source, within(size, room)), )

MOVE(memcpy)
MOVE(memmove)
HOOK(memset, "memset", 0, (void *target, int value, size_t size), (target, value, size),
     fill_slowly(target, value, size), )
HOOK(__memset_chk, "memset", 0, (void *target, int value, size_t size, size_t room), (target, value, size, room),
     fill_slowly(target, value, within(size, room)), )
