#include "shim/report/cover.h"

#include <stdbool.h>

// In demands looked at. The first answer is always finished.
enum { MOST_EFFORT = 1 << 22 };

struct search {
    struct demand *const *demands;
    size_t count;
    size_t best; // the fewest choices so far
    size_t effort;
};

static bool wants(const struct demand *demand, uint64_t choice)
{
    for (size_t i = 0; i < demand->count && !demand->trying; i++)
        if (demand->choices[i] == choice)
            return true;
    return false;
}

// Every demand before `first` is satisfied. One of the next one's choices must be picked, so each is tried, in the
// order of how many demands it satisfies.
static void go_on(struct search *search, size_t first, size_t picks)
{
    while (first < search->count && search->demands[first]->trying)
        first++;
    if (first == search->count) {
        search->best = picks;
        for (size_t i = 0; i < search->count; i++)
            search->demands[i]->picked = search->demands[i]->trying;
        return;
    }
    const struct demand *next = search->demands[first];
    uint32_t gains[MOST_CHOICES] = {0};
    for (size_t c = 0; c < next->count; c++)
        for (size_t i = first; i < search->count; i++, search->effort++)
            gains[c] += wants(search->demands[i], next->choices[c]);

    for (bool tried = false; picks + 1 < search->best && (search->best == SIZE_MAX || search->effort < MOST_EFFORT);
         tried = true) {
        size_t c = 0;
        for (size_t other = 1; other < next->count; other++)
            c = gains[other] > gains[c] ? other : c;
        // A choice that satisfies only this demand is no better than one that was tried.
        if (gains[c] <= (tried ? 1U : 0U))
            return;
        gains[c] = 0;
        uint64_t choice = next->choices[c];
        for (size_t i = first; i < search->count; i++)
            if (wants(search->demands[i], choice))
                search->demands[i]->trying = choice;
        go_on(search, first, picks + 1);
        for (size_t i = first; i < search->count; i++)
            if (search->demands[i]->trying == choice)
                search->demands[i]->trying = 0;
    }
}

void cover_pick(struct demand *const *demands, size_t count)
{
    go_on(&(struct search){demands, count, SIZE_MAX, 0}, 0, 0);
}
