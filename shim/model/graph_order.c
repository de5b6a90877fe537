#include "shim/model/graph_order.h"

struct graph_order {
    unsigned references;
    uint32_t count;
    uint64_t rows[]; // for each node, a bit for each that it comes after
};

// The edges that leave a node form a list. Its links are one more than an edge's index.
struct vertex {
    uint32_t first_edge, unvisited_parents, next_ready;
};

static size_t words_for(uint32_t count)
{
    return (count + 63) / 64;
}

static size_t size_for(uint32_t count)
{
    return sizeof(struct graph_order) + count * words_for(count) * sizeof(uint64_t);
}

// Visits each node after its parents, and fills in the rows if there is an order. Returns whether two nodes were ever
// ready at once, which only a chain's are not.
static bool sweep(struct graph_order *order, struct vertex *vertices, uint32_t *next_edge, uint32_t count,
                  const struct graph_edge *edges, size_t edge_count)
{
    for (uint32_t i = 0; i < count; i++)
        vertices[i] = (struct vertex){0};
    for (uint32_t i = 0; i < edge_count; i++) {
        next_edge[i] = vertices[edges[i].from].first_edge;
        vertices[edges[i].from].first_edge = i + 1;
        vertices[edges[i].to].unvisited_parents++;
    }
    uint32_t ready = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!vertices[i].unvisited_parents) {
            vertices[i].next_ready = ready;
            ready = i + 1;
        }
    }
    bool branches = false;
    for (size_t words = words_for(count); ready;) {
        uint32_t node = ready - 1;
        ready = vertices[node].next_ready;
        branches |= ready;
        if (order)
            order->rows[node * words + node / 64] |= UINT64_C(1) << node % 64;
        for (uint32_t edge = vertices[node].first_edge; edge; edge = next_edge[edge - 1]) {
            uint32_t child = edges[edge - 1].to;
            for (size_t word = 0; order && word < words; word++)
                order->rows[child * words + word] |= order->rows[node * words + word];
            if (--vertices[child].unvisited_parents == 0) {
                vertices[child].next_ready = ready;
                ready = child + 1;
            }
        }
    }
    return branches;
}

struct graph_order *graph_order_make(struct pool *pool, uint32_t count, const struct graph_edge *edges,
                                     size_t edge_count)
{
    size_t scratch = count * sizeof(struct vertex) + edge_count * sizeof(uint32_t);
    struct vertex *vertices = count > 1 && count <= MOST_ORDERED_NODES ? pool_take(pool, scratch) : NULL;
    if (!vertices)
        return NULL;
    uint32_t *next_edge = (uint32_t *)(vertices + count);
    struct graph_order *order =
        sweep(NULL, vertices, next_edge, count, edges, edge_count) ? pool_take(pool, size_for(count)) : NULL;
    if (order) {
        *order = (struct graph_order){1, count};
        sweep(order, vertices, next_edge, count, edges, edge_count);
    }
    pool_give(pool, vertices, scratch);
    return order;
}

struct graph_order *graph_order_retain(struct graph_order *order)
{
    if (order)
        order->references++;
    return order;
}

void graph_order_release(struct pool *pool, struct graph_order *order)
{
    if (order && --order->references == 0)
        pool_give(pool, order, size_for(order->count));
}

bool graph_order_leads(const struct graph_order *order, uint32_t first, uint32_t second)
{
    return !order || first >= order->count || second >= order->count ||
           order->rows[second * words_for(order->count) + first / 64] >> first % 64 & 1;
}
