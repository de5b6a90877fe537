// The calls of libaio and liburing that start a queue. From then on the kernel uses the program's memory with no call
// for umguard to see.
#include "hooks/optional.h"
#include "hooks/parameters.h"
#include "shim/guard/guard.h"

#define HOOK(name, ...)                                                            \
    static _Atomic(void *) real_##name;                                            \
    static int hook_##name(EACH(DECLARED, __VA_ARGS__))                            \
    {                                                                              \
        guard_become_eager();                                                      \
        return ((__typeof__(&hook_##name))real_##name)(EACH(PASSED, __VA_ARGS__)); \
    }
#define FUNCTION(name) #name, (void *)hook_##name, &real_##name

HOOK(io_setup, (int, events), (void *, context))
HOOK(io_queue_init, (int, events), (void *, context))
static const struct optional_function aio[] = {{FUNCTION(io_setup)}, {FUNCTION(io_queue_init)}};
struct optional_library optional_aio = {.mark = "io_queue_release", .functions = aio, .count = COUNT(aio)};

HOOK(io_uring_queue_init, (unsigned, entries), (void *, ring), (unsigned, flags))
HOOK(io_uring_queue_init_params, (unsigned, entries), (void *, ring), (void *, settings))
static const struct optional_function uring[] = {{FUNCTION(io_uring_queue_init)},
                                                 {FUNCTION(io_uring_queue_init_params)}};
struct optional_library optional_uring = {.mark = "io_uring_queue_exit", .functions = uring, .count = COUNT(uring)};
