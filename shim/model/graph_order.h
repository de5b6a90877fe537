// Which nodes of a graph come after which. Nodes are numbered from 0. Plain data with no lock of its own, which never
// changes but for its count of references.
#pragma once

#include <stdint.h>

#include "shim/base/pool.h"

enum { MOST_ORDERED_NODES = 1 << 14 };

struct graph_order;

struct graph_edge {
    uint32_t from, to;
};

// NULL stands for a graph in which no two nodes are known to run side by side: it is a chain, or too large.
struct graph_order *graph_order_make(struct pool *pool, uint32_t count, const struct graph_edge *edges,
                                     size_t edge_count);
struct graph_order *graph_order_retain(struct graph_order *order);
void graph_order_release(struct pool *pool, struct graph_order *order);

// Whether `second` is `first`, or comes after it. True if the order is NULL, or does not have both.
bool graph_order_leads(const struct graph_order *order, uint32_t first, uint32_t second);
