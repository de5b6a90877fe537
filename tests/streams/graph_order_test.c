// shim/model/graph_order.c alone.
#include "shim/model/graph_order.h"

#include <criterion/criterion.h>

#include "tests/rules/seeds.h"

static struct pool pool;

Test(graph_order, a_diamond_orders_all_but_its_sides)
{
    struct graph_order *order = graph_order_make(&pool, 4, (struct graph_edge[]){{3, 1}, {3, 2}, {1, 0}, {2, 0}}, 4);
    cr_assert(order);
    cr_expect(graph_order_leads(order, 3, 0) && graph_order_leads(order, 1, 0) && graph_order_leads(order, 2, 2));
    cr_expect(!graph_order_leads(order, 0, 3) && !graph_order_leads(order, 1, 2) && !graph_order_leads(order, 2, 1));
}

Test(graph_order, a_chain_and_a_huge_graph_have_none)
{
    cr_expect_null(graph_order_make(&pool, 1, NULL, 0));
    cr_expect_null(graph_order_make(&pool, 3, (struct graph_edge[]){{2, 0}, {0, 1}, {2, 1}}, 3));
    cr_expect_null(graph_order_make(&pool, MOST_ORDERED_NODES + 1, NULL, 0));
}

Test(graph_order, what_is_unknown_counts_as_ordered)
{
    struct graph_order *order = graph_order_make(&pool, 2, NULL, 0);
    cr_expect(!graph_order_leads(order, 0, 1));
    cr_expect(graph_order_leads(order, 0, 2) && graph_order_leads(order, UINT32_MAX, 1) &&
              graph_order_leads(NULL, 1, 0));
}

static bool is_spare(const void *memory)
{
    for (int i = 0; i < POOL_CLASSES; i++)
        if (pool.spare[i] == memory)
            return true;
    return false;
}

Test(graph_order, lasts_until_its_last_release)
{
    struct graph_order *order = graph_order_retain(graph_order_make(&pool, 2, NULL, 0));
    graph_order_release(&pool, order);
    cr_expect(!is_spare(order));
    graph_order_release(&pool, order);
    cr_expect(is_spare(order));
}

// A row of bits takes several words, and the nodes' numbers say nothing of their order.
Test(graph_order, random_graphs_agree_with_their_closure)
{
    enum { NODES = 150, EDGES = 300, SHUFFLE = 77 };
    for (uint64_t seed = 1; seed <= 10; seed++) {
        uint64_t random = seed;
        bool leads[NODES][NODES] = {{false}};
        struct graph_edge edges[EDGES];
        for (int i = 0; i < EDGES; i++) {
            int to = 1 + random_below(&random, NODES - 1), from = random_below(&random, to);
            edges[i] = (struct graph_edge){(uint32_t)from * SHUFFLE % NODES, (uint32_t)to * SHUFFLE % NODES};
            leads[edges[i].from][edges[i].to] = true;
        }
        for (int via = 0; via < NODES; via++)
            for (int from = 0; from < NODES; from++)
                for (int to = 0; to < NODES; to++)
                    leads[from][to] |= from == to || (leads[from][via] && leads[via][to]);

        struct graph_order *order = graph_order_make(&pool, NODES, edges, EDGES);
        int wrong = 0;
        for (uint32_t from = 0; from < NODES; from++)
            for (uint32_t to = 0; to < NODES; to++)
                wrong += graph_order_leads(order, from, to) != leads[from][to];
        cr_expect_eq(wrong, 0, "seed %lu: %d pairs are wrong", seed, wrong);
        graph_order_release(&pool, order);
    }
}
