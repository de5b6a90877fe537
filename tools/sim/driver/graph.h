// Graphs and executable graphs. A launch puts the nodes into its stream one after another.
#pragma once

#include "tools/sim/driver/order.h"

struct node {
    CUgraphNode handle;
    CUgraphNode original; // in a clone: the node that it was made from
    struct graph *graph;
    struct task task;
    struct graph *child;
    struct nodes dependencies;
    bool disabled;
    struct node *clone; // only while graph_clone runs
};

struct graph {
    CUgraph handle;
    struct node **nodes;
    size_t count;
};

struct executable {
    CUgraphExec handle;
    struct graph *graph;
    struct points last_launch;
};

extern const struct handle_kind graph_kind, node_kind, executable_kind;

// Leaves out those that it has.
void nodes_add(struct nodes *nodes, const CUgraphNode *more, size_t count);
void nodes_clear(struct nodes *nodes);

struct graph *graph_create(void);
void graph_destroy(struct graph *graph);

// Takes over the task and the child.
struct node *graph_add(struct graph *graph, const struct task *task, struct graph *child);

// In the clone each node comes after its dependencies. NULL if there is a cycle.
struct graph *graph_clone(const struct graph *graph);

// Whether every node is one of `ends` or has a dependent.
bool graph_leads_to(const struct graph *graph, const struct nodes *ends);

// False, with nothing swapped, unless both have the same kinds of node, in the same order and with the same edges.
bool graph_swap_parameters(struct graph *one, struct graph *other);

CUresult graph_launch(struct executable *executable, struct stream *stream);
