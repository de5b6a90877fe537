// A set of address ranges, ordered by their starts. They may overlap. It is an intrusive treap, with no recursion and
// no allocation. A zeroed set is empty. The caller provides the locking, and all of it may run in a signal handler.
#pragma once

#include <stdint.h>

struct range {
    uintptr_t start, end;
    struct range *parent, *left, *right;
    uintptr_t reach; // the highest end in its subtree
};

struct ranges {
    struct range *root;
};

void ranges_insert(struct ranges *set, struct range *range);
void ranges_remove(struct ranges *set, struct range *range);

// Moves the end of a range that is in a set.
void ranges_set_end(struct range *range, uintptr_t end);

// The lowest range that overlaps [start, end), and the next one after `range` that does. NULL if there is none.
struct range *ranges_first(const struct ranges *set, uintptr_t start, uintptr_t end);
struct range *ranges_next(const struct range *range, uintptr_t start, uintptr_t end);

// `type` is a structure that begins with its range. The body must not change the set.
#define RANGES_EACH(type, each, set, start, end)                   \
    for (type *each = (type *)ranges_first(set, start, end); each; \
         each = (type *)ranges_next((const struct range *)each, start, end))
