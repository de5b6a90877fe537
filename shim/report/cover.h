// Picks the fewest choices that satisfy every demand, where any one of its own choices satisfies a demand. The search
// is exact unless it takes too long, and then gives the best that it has found. Keeps no state, and may run in a signal
// handler that has a large stack.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { MOST_CHOICES = 12 };

struct demand {
    uint64_t choices[MOST_CHOICES]; // at least one, and none is 0. Of two that are as good, the first is picked
    size_t count;
    uint64_t picked; // the result
    uint64_t trying;
};

void cover_pick(struct demand *const *demands, size_t count);
