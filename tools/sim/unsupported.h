// Entry points that only name themselves. list-unsupported prints most of them.
#pragma once

#include <stdatomic.h>
#include <stdio.h>

// The driver and the runtime give this error the same number.
enum { NOT_SUPPORTED = 801 };

// Each name that cuGetProcAddress can be asked for, with the version that first has it. Ends in an entry with no name.
extern const struct declared_call {
    const char *name;
    int version;
    int (*function)(void);
} declared_calls[];

__attribute__((noinline, unused)) static int unsupported_refuse(atomic_flag *told, const char *library,
                                                                const char *name, const char *why)
{
    if (!atomic_flag_test_and_set(told))
        fprintf(stderr, "simulated CUDA %s: %s %s, and returns \"not supported\"\n", library, name, why);
    return NOT_SUPPORTED;
}

#define UNSUPPORTED(library, name)                                             \
    __attribute__((weak)) int name(void);                                      \
    int name(void)                                                             \
    {                                                                          \
        static atomic_flag told;                                               \
        return unsupported_refuse(&told, #library, #name, "is not simulated"); \
    }
