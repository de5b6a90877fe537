// Holds each row of hooks/libc.def to libc's own declaration. There is nothing to run: a difference stops the build.
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/msg.h>
#include <sys/random.h>
#include <unistd.h>

#include "hooks/libc_types.h"

// No header declares this second name.
__typeof__(sigsuspend) __sigsuspend; // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define LIBC(result, symbol, types, what) \
    _Static_assert(__builtin_types_compatible_p(__typeof__(symbol), result types), #symbol);
#define ALIAS(result, symbol, name, types, what) LIBC(result, symbol, types, )
#define SYSTEM LIBC
#include "hooks/libc.def"
