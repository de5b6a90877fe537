#include "shim/base/ranges.h"

#include "shim/base/map.h"
#include "shim/base/system.h"

static uint64_t priority(const struct range *range)
{
    return hash_word((uintptr_t)range);
}

static uintptr_t reach_of(const struct range *range)
{
    return range ? range->reach : 0;
}

// True if the reach has changed.
static bool update_reach(struct range *range)
{
    uintptr_t before = range->reach;
    range->reach = larger(range->end, larger(reach_of(range->left), reach_of(range->right)));
    return range->reach != before;
}

static void update_reach_upwards(struct range *range)
{
    while (range && update_reach(range))
        range = range->parent;
}

// Puts `replacement`, which may be NULL, in the place of `range` under its parent.
static void replace(struct ranges *set, const struct range *range, struct range *replacement)
{
    struct range *parent = range->parent;
    *(!parent ? &set->root : parent->left == range ? &parent->left : &parent->right) = replacement;
    if (replacement)
        replacement->parent = parent;
}

// Makes the range the parent of its parent.
static void rotate_up(struct ranges *set, struct range *range)
{
    struct range *parent = range->parent;
    bool on_left = parent->left == range;
    struct range **inner = on_left ? &range->right : &range->left;
    replace(set, parent, range);
    *(on_left ? &parent->left : &parent->right) = *inner;
    if (*inner)
        (*inner)->parent = parent;
    *inner = parent;
    parent->parent = range;
    update_reach(parent);
    update_reach(range);
}

void ranges_insert(struct ranges *set, struct range *range)
{
    *range = (struct range){.start = range->start, .end = range->end, .reach = range->end};
    struct range **place = &set->root;
    while (*place) {
        range->parent = *place;
        (*place)->reach = larger((*place)->reach, range->end);
        place = range->start < (*place)->start ? &(*place)->left : &(*place)->right;
    }
    *place = range;
    while (range->parent && priority(range) > priority(range->parent))
        rotate_up(set, range);
}

void ranges_remove(struct ranges *set, struct range *range)
{
    while (range->left && range->right)
        rotate_up(set, priority(range->left) > priority(range->right) ? range->left : range->right);
    replace(set, range, range->left ? range->left : range->right);
    update_reach_upwards(range->parent);
}

void ranges_set_end(struct range *range, uintptr_t end)
{
    range->end = end;
    update_reach_upwards(range);
}

// The lowest range in the subtree that ends above the address. There must be one.
static struct range *first_above(struct range *range, uintptr_t address)
{
    for (;;) {
        if (reach_of(range->left) > address)
            range = range->left;
        else if (range->end > address)
            return range;
        else
            range = range->right;
    }
}

static struct range *if_below(struct range *range, uintptr_t end)
{
    return range->start < end ? range : NULL;
}

struct range *ranges_first(const struct ranges *set, uintptr_t start, uintptr_t end)
{
    return start < end && reach_of(set->root) > start ? if_below(first_above(set->root, start), end) : NULL;
}

struct range *ranges_next(const struct range *range, uintptr_t start, uintptr_t end)
{
    while (reach_of(range->right) <= start) {
        while (range->parent && range->parent->right == range)
            range = range->parent;
        if (!range->parent || range->parent->end > start)
            return range->parent ? if_below(range->parent, end) : NULL;
        range = range->parent;
    }
    return if_below(first_above(range->right, start), end);
}
