// A library that lies between umguard and libc, and defines every function of hooks/libc.def and hooks/mpi.def. It
// passes calls on, except the one that the program has told it to expect.
#pragma once

#include <errno.h>
#include <stddef.h>
#include <stdint.h>

enum { MOST_ARGUMENTS = 12, MOCK_RESULT = 4711, MOCK_ERRNO = ENOTRECOVERABLE };

struct mock_call {
    const char *name;
    uintptr_t first; // tells the program's call from umguard's own
    size_t count;

    // What arrived.
    uintptr_t arguments[MOST_ARGUMENTS];
    int error;
};

extern __thread struct mock_call *mock_expected;
