// The races of programs/graphs.c.
#include "race_trials.h"

#define TWO_FILLS "race within a graph: a fill writes bytes that another fill writes"

TEST_REPORTED(graphs, added_nodes, "stream-race", TWO_FILLS)
TEST_REPORTED(graphs, within_child, "stream-race", TWO_FILLS)
TEST_REPORTED(graphs, beside_child, "stream-race", TWO_FILLS)
TEST_REPORTED(graphs, enabled_again, "stream-race", TWO_FILLS)
TEST_REPORTED(graphs, order_through_disabled_node, "stream-race", TWO_FILLS)
TEST_REPORTED(graphs, node_is_set, "stream-race", TWO_FILLS)
TEST_REPORTED(graphs, graph_is_updated, "stream-race", TWO_FILLS)

TEST_REPORTED(graphs, graphs_of_managed_fills, "stream-race",
              "race between two streams: a copy reads bytes that a graph writes")
TEST_REPORTED(graphs, copies_behind_replays, "stream-race", "race between two streams")
TEST_REPORTED(graphs, kernels_behind_replays, "stream-race", "race between two streams", .options = "kernels=1")

TEST_SILENT(graphs, replayed_in_another_stream)
TEST_SILENT(graphs, round_trip)

// Either node may be called the later one.
static void expect_branches(const struct trial *trial, const char *one, const char *other, const char *verb)
{
    struct run run = expect_reported(trial, "stream-race", "race within a graph");
    EXPECT(run, contains(run.err, one) && contains(run.err, other) && contains(run.err, verb));
    EXPECT(run, contains(run.err, "one branch of the graph") && contains(run.err, "`-- no order "));
    expect_fields(first_record(trial), ARGS("reason", "graph", "fix_steps.0.action", "add-dependency"));
}

Test(graphs, captured_copies)
{
    expect_branches(LAZY_CASE(graphs, captured_copies), "fill_branch", "copy_branch", "a fill writes");
}

Test(graphs, captured_kernels)
{
    expect_branches(LAZY_CASE(graphs, captured_kernels, .options = "kernels=1"), "writing_branch", "reading_branch",
                    "kernel writes");
}

Test(graphs, captured_fill_and_kernel)
{
    expect_branches(LAZY_CASE(graphs, captured_fill_and_kernel, .options = "kernels=1"), "fill_branch",
                    "reading_branch", "a fill writes");
}
