#include "shim/guard/tensor_stores.h"

#include <string.h>

struct kernel_facts {
    const struct actor *tensors; // the first of those that it was given; they are side by side
    unsigned count;
    unsigned used; // a bit for each
    bool wrote;
};

static struct kernel_facts facts_of(const struct history *history, const struct actor *kernel)
{
    struct kernel_facts facts = {0};
    for (const struct actor *other = kernel; other > history->actors && kernel->operation->tensor_count; other--) {
        if (other->is_tensor && other->operation == kernel->operation && other->use.part == kernel->use.part) {
            facts.tensors = other;
            facts.count++;
        } else if (facts.count || (other->is_tensor && other->operation < kernel->operation)) {
            break;
        }
    }
    return facts;
}

static void note_footprint(struct kernel_facts *facts, const struct footprint *footprint)
{
    uintptr_t start = footprint_start(footprint);
    unsigned grain_log = footprint_grain_log(footprint);
    facts->wrote |= footprint_kind(footprint) == FOOTPRINT_WRITES;
    for (unsigned i = 0; i < facts->count; i++) {
        const struct shape *tensor = &facts->tensors[i].use.shape;
        size_t bit = tensor->start > start ? (tensor->start - start) >> grain_log : 0;
        for (; bit < FOOTPRINT_BITS && start + (bit << grain_log) < shape_end(tensor) && !(facts->used >> i & 1); bit++)
            facts->used |= (footprint->bits[bit / 32] >> bit % 32 & 1) << i;
    }
}

// Anyone else's kernel may be given a whole tensor, and store to a part of it.
static bool is_product(const char *name)
{
    return name && (strncmp(name, "nvjet_", strlen("nvjet_")) == 0 || strstr(name, "_xmma_gemm_"));
}

bool guard_infer_stores(const struct history *history, const struct footprints *tables, size_t table_count,
                        const struct shape **stores)
{
    size_t size = history->actor_count * sizeof(struct kernel_facts);
    struct kernel_facts *all = guard_take(size);
    bool unseen = false, whole = true;
    for (size_t i = 1; all && i < history->actor_count; i++)
        if (actor_is_kernel(&history->actors[i]) && !history->actors[i].unused)
            all[i] = facts_of(history, &history->actors[i]);
    for (const struct footprints *table = tables; all && table < tables + table_count; table++) {
        whole &= !table->lost_any;
        for (const struct footprint *footprint = table->list; footprint < table->list + table->count; footprint++)
            if (footprint_launch(footprint) < history->actor_count)
                note_footprint(&all[footprint_launch(footprint)], footprint);
    }
    for (size_t i = 1; all && i < history->actor_count; i++) {
        const struct actor *kernel = &history->actors[i];
        unsigned unused = ((1U << all[i].count) - 1) & ~all[i].used;
        if (__builtin_popcount(unused) == 1 && all[i].used && !all[i].wrote && whole && is_product(kernel->name))
            stores[i] = &all[i].tensors[__builtin_ctz(unused)].use.shape;
        else
            unseen |= unused || (all[i].count && !all[i].wrote);
    }
    guard_give(all, size);
    return unseen;
}
