#include "shim/guard/freed.h"

#include "shim/guard/records.h"
#include "shim/signal/actions.h"

enum { REMEMBERED = 1024, HOLES = 16 };

static struct finding_allocation frees[REMEMBERED];
static struct {
    struct extent pages;
    bool kept;
} returns[REMEMBERED];
static _Atomic size_t free_count, return_count;

static struct closure holes[HOLES];
static unsigned next_hole;

void freed_add(struct finding_allocation allocation)
{
    frees[free_count % REMEMBERED] = allocation;
    free_count++;
}

void freed_returned(struct extent pages)
{
    returns[return_count % REMEMBERED].pages = pages;
    returns[return_count % REMEMBERED].kept = actions_any_handler() && system_mapped(pages.start);
    return_count++;
}

// With no handler to take it, a fault there is a crash whoever's the addresses are, so the question is saved.
static bool kept_by_driver(uintptr_t address)
{
    for (size_t count = return_count, age = 1; age <= smaller(count, REMEMBERED); age++) {
        size_t slot = (count - age) % REMEMBERED;
        if (returns[slot].pages.start <= address && address < returns[slot].pages.end)
            return returns[slot].kept || !actions_any_handler();
    }
    return false;
}

bool freed_find(uintptr_t address, bool only_kept, struct finding_allocation *allocation)
{
    if (only_kept && !kept_by_driver(address))
        return false;
    for (size_t count = free_count, age = 1; age <= smaller(count, REMEMBERED); age++) {
        const struct finding_allocation *freed = &frees[(count - age) % REMEMBERED];
        if (address - freed->base < freed->size) {
            *allocation = *freed;
            return true;
        }
    }
    return false;
}

void freed_age(void)
{
    next_hole = (next_hole + 1) % HOLES;
    pages_end_closure(&guard.gate, &holes[next_hole]);
}

void freed_close(struct extent pages, bool keyed)
{
    freed_age();
    // A hole is not worth the last mappings, nor a message.
    if (guard.gate.cuts.count < guard.gate.most_cuts / 4)
        pages_close(&guard.gate, &holes[next_hole], pages.start, pages.end, keyed, RIGHTS_NONE);
}

void freed_reuse(struct extent pages)
{
    for (struct closure *hole = holes; hole < holes + HOLES; hole++)
        if (hole->start < pages.end && pages.start < hole->end)
            pages_end_closure(&guard.gate, hole);
}
