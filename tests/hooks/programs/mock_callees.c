#include "mock_callees.h"

#include <stdarg.h>
#include <string.h>

#include "hooks/trampoline.h"
#include "shim/base/symbols.h"

__thread struct mock_call *mock_expected;

static long answer(uintptr_t first, ...)
{
    va_list rest;
    va_start(rest, first);
    for (size_t i = 0; i < mock_expected->count; i++)
        mock_expected->arguments[i] = i ? va_arg(rest, uintptr_t) : first;
    va_end(rest);
    mock_expected->error = errno;
    errno = MOCK_ERRNO;
    return MOCK_RESULT;
}

#define MOCK(symbol)                                                                                               \
    ROUTE void *route_##symbol(uintptr_t first)                                                                    \
    {                                                                                                              \
        static _Atomic(void *) next;                                                                               \
        if (mock_expected && (int)mock_expected->first == (int)first && strcmp(mock_expected->name, #symbol) == 0) \
            return (void *)answer;                                                                                 \
        return next ? next : symbols_find_next(&next, #symbol);                                                    \
    }                                                                                                              \
    TRAMPOLINE(symbol, route_##symbol);

#define LIBC(result, symbol, ...) MOCK(symbol)
#define ALIAS LIBC
#define SYSTEM LIBC
#include "hooks/libc.def"

#define FUNCTION(name, ...) MOCK(name) MOCK(P##name)
#include "hooks/mpi.def"

// By this umguard knows an MPI library.
int PMPI_Type_size(void)
{
    return 1;
}

MOCK(syscall)
MOCK(ioctl)
MOCK(setvbuf)
MOCK(aio_read)
MOCK(lio_listio)
MOCK(clock_gettime)
MOCK(pthread_join)
MOCK(pthread_create)
MOCK(thrd_create)
MOCK(mq_notify)
