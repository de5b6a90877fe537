// The calls after which the kernel or libc keeps a pointer to the program's memory, and uses it with no further call
// for umguard to see: asynchronous I/O, and the buffers of stdio. Also mprotect, whose effect the kernel keeps.
#undef _FILE_OFFSET_BITS // or aio.h would rename its functions

#include <aio.h>
#include <stdio.h>
#include <sys/mman.h>

#include "hooks/optional.h"
#include "hooks/parameters.h"
#include "shim/touch/kept.h"

#define EXPORTED(result, name, note, ...)             \
    EXPORT result name(EACH(DECLARED, __VA_ARGS__))   \
    {                                                 \
        note;                                         \
        return NEXT(name)(EACH(PASSED, __VA_ARGS__)); \
    }

#define STDIO(result, name, ...) \
    EXPORTED(result, name, guard_note_stdio_buffer((uintptr_t)buffer), (FILE *, file), (char *, buffer), ##__VA_ARGS__)
STDIO(int, setvbuf, (int, mode), (size_t, size))
STDIO(void, setbuffer, (size_t, size))
STDIO(void, setbuf)

EXPORTED(int, mprotect, guard_note_protection((uintptr_t)start, size), (void *, start), (size_t, size), (int, rights))

#define POSIX_AIO(suffix)                                                                                            \
    EXPORTED(int, aio_read##suffix, guard_note_async_io(), (struct aiocb##suffix *, request))                        \
    EXPORTED(int, aio_write##suffix, guard_note_async_io(), (struct aiocb##suffix *, request))                       \
    EXPORTED(int, aio_fsync##suffix, guard_note_async_io(), (int, mode), (struct aiocb##suffix *, request))          \
    EXPORTED(int, lio_listio##suffix, guard_note_async_io(), (int, mode), (struct aiocb##suffix *const *, requests), \
             (int, count), (struct sigevent *, event))
POSIX_AIO()
POSIX_AIO(64)

// The calls of libaio and liburing that create a queue. optional.h says how these hooks are reached.
#define OPTIONAL(name, ...)                                                        \
    static _Atomic(void *) real_##name;                                            \
    static int hook_##name(EACH(DECLARED, __VA_ARGS__))                            \
    {                                                                              \
        guard_note_async_io();                                                     \
        return ((__typeof__(&hook_##name))real_##name)(EACH(PASSED, __VA_ARGS__)); \
    }
#define FUNCTION(name) #name, (void *)hook_##name, &real_##name

OPTIONAL(io_setup, (int, events), (void *, context))
OPTIONAL(io_queue_init, (int, events), (void *, context))
static const struct optional_function aio[] = {{FUNCTION(io_setup)}, {FUNCTION(io_queue_init)}};
struct optional_library optional_aio = {.mark = "io_queue_release", .functions = aio, .count = COUNT(aio)};

OPTIONAL(io_uring_queue_init, (unsigned, entries), (void *, ring), (unsigned, flags))
OPTIONAL(io_uring_queue_init_params, (unsigned, entries), (void *, ring), (void *, settings))
OPTIONAL(io_uring_queue_init_mem, (unsigned, entries), (void *, ring), (void *, settings), (void *, memory),
         (size_t, size))
OPTIONAL(io_uring_setup, (unsigned, entries), (void *, settings))
static const struct optional_function uring[] = {{FUNCTION(io_uring_queue_init)},
                                                 {FUNCTION(io_uring_queue_init_params)},
                                                 {FUNCTION(io_uring_queue_init_mem)},
                                                 {FUNCTION(io_uring_setup)}};
struct optional_library optional_uring = {.mark = "io_uring_queue_exit", .functions = uring, .count = COUNT(uring)};
