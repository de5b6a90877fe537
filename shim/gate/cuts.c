// In NVIDIA's open kernel module, each cut holds about 4.6 KB of kernel memory, costs huge GPU pages, and makes
// UVM_VALIDATE_VA_RANGE fail on that range. One that runs out of memory destroys both halves.
#include "shim/gate/cuts.h"

#include "shim/base/mappings.h"

struct recount {
    struct cuts *cuts;
    struct pool *pool;
    uintptr_t last_edge;
};

static void forget(struct cuts *cuts, struct pool *pool, struct range *cut)
{
    ranges_remove(&cuts->set, cut);
    pool_give(pool, cut, sizeof *cut);
    cuts->count--;
}

// There is no cut between one edge of a mapping and the next.
static void pass_edge(struct recount *recount, uintptr_t edge)
{
    for (struct range *cut; (cut = ranges_first(&recount->cuts->set, recount->last_edge + 1, edge));)
        forget(recount->cuts, recount->pool, cut);
    recount->last_edge = edge;
}

static void pass_mapping(const struct mapping *mapping, void *recount)
{
    pass_edge(recount, mapping->pages.start);
    pass_edge(recount, mapping->pages.end);
}

// Reading 30,000 mappings takes tens of milliseconds, so a recount that gains little is not repeated soon.
static void recount_if_due(struct cuts *cuts, struct pool *pool, size_t most)
{
    if (system_now() < cuts->next_recount)
        return;
    mappings_visit(pass_mapping, &(struct recount){cuts, pool, 0});
    if (cuts->count > most / 2)
        cuts->next_recount = system_now() + SECOND;
}

bool cuts_admit(struct cuts *cuts, struct pool *pool, uintptr_t address, size_t most)
{
    if (ranges_first(&cuts->set, address, address + 1))
        return true;
    if (cuts->count >= most)
        recount_if_due(cuts, pool, most);
    struct range *cut = cuts->count < most ? pool_take(pool, sizeof *cut) : NULL;
    if (cut) {
        *cut = (struct range){.start = address, .end = address + 1};
        ranges_insert(&cuts->set, cut);
        cuts->count++;
    }
    return cut;
}

void cuts_sweep(struct cuts *cuts, struct pool *pool, uintptr_t start, uintptr_t end)
{
    for (struct range *cut; (cut = ranges_first(&cuts->set, start, end + 1));) {
        start = cut->end;
        if (!system_mapped(cut->start) || !system_mapped(cut->start - 1))
            forget(cuts, pool, cut);
    }
}
