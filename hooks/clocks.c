// The calls that read the time. `umguard syncs` points out a sync that a timing may depend on.
#include <sys/time.h>
#include <time.h>

#include "shim/guard/observe.h"

__attribute__((noinline)) static void tell(uintptr_t caller)
{
    TELL(EVENT_CLOCK, &(struct caller){NULL, caller});
}

#define CLOCK(result, symbol, parameters, arguments) \
    EXPORT result symbol parameters                  \
    {                                                \
        if (observing_order())                       \
            tell(CALLER);                            \
        return NEXT(symbol) arguments;               \
    }

#if __GLIBC_PREREQ(2, 31)
typedef void time_zone;
#else
typedef struct timezone time_zone;
#endif

CLOCK(int, clock_gettime, (clockid_t id, struct timespec *now), (id, now))
CLOCK(int, gettimeofday, (struct timeval * now, time_zone *zone), (now, zone))
CLOCK(int, timespec_get, (struct timespec * now, int base), (now, base))
CLOCK(clock_t, clock, (void), ())
