// A shield blocks signals and cancellation and saves errno. While one is up, no handler of the program's can run on the
// thread and jump away in the middle of a report. Shields nest, keep no shared state, and may be used in a handler.
#pragma once

#include <stdint.h>

struct shield {
    uint64_t mask;
    uint64_t pending;
    int cancel_state;
    int saved_errno;
};

struct shield shield_raise(void);

// Discards a signal that a failed write has just raised, unless the program had one pending already.
void shield_discard(const struct shield *shield, int signal);

// Restores the signal mask, cancellation and errno.
void shield_lower(const struct shield *shield);
