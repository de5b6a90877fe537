// Races within a graph, and between a graph and other work.
#include "scene.h"

static CUgraph new_graph(void)
{
    CUgraph graph;
    MUST(cuGraphCreate(&graph, 0));
    return graph;
}

static CUcontext context(void)
{
    CUcontext current;
    MUST(cuCtxGetCurrent(&current));
    return current;
}

static CUDA_MEMSET_NODE_PARAMS fill_of(CUdeviceptr start)
{
    return (CUDA_MEMSET_NODE_PARAMS){.dst = start, .value = 7, .elementSize = 1, .width = 64, .height = 1};
}

// `after` may be NULL.
static CUgraphNode add_fill(CUgraph graph, CUdeviceptr start, CUgraphNode after)
{
    CUgraphNode node;
    CUDA_MEMSET_NODE_PARAMS fill = fill_of(start);
    MUST(cuGraphAddMemsetNode(&node, graph, &after, after != NULL, &fill, context()));
    return node;
}

static CUgraphNode add_child(CUgraph graph, CUgraph child, CUgraphNode after)
{
    CUgraphNode node;
    MUST(cuGraphAddChildGraphNode(&node, graph, &after, after != NULL, child));
    return node;
}

static CUgraphNode missing_edge(CUgraphNode from)
{
    return gpu_with_sync() ? from : NULL;
}

static CUgraphExec instantiate(CUgraph graph)
{
    CUgraphExec exec;
    MUST(cuGraphInstantiate(&exec, graph, 0));
    return exec;
}

static void launch_and_sync(CUgraphExec exec)
{
    MUST(cuGraphLaunch(exec, first));
    gpu_sync();
}

static CUgraphExec end_capture(void)
{
    CUgraph graph;
    MUST(cuStreamEndCapture(first, &graph));
    return instantiate(graph);
}

static void run_branches(void (*one)(CUstream), void (*other)(CUstream))
{
    MUST(cuStreamBeginCapture(first, CU_STREAM_CAPTURE_MODE_GLOBAL));
    wait_for_first();
    one(first);
    missing_wait();
    other(second);
    CUevent join = gpu_event();
    MUST(cuEventRecord(join, second));
    MUST(cuStreamWaitEvent(first, join, 0));
    launch_and_sync(end_capture());
}

static void fill_branch(CUstream stream)
{
    MUST(cuMemsetD8Async(block, 7, 64, stream));
}

static void copy_branch(CUstream stream)
{
    MUST(cuMemcpyDtoDAsync(other_block, block, 64, stream));
}

static void writing_branch(CUstream stream)
{
    write_bytes(stream, block, 64);
}

static void reading_branch(CUstream stream)
{
    read_bytes(stream, block, 64);
}

static void captured_copies(void)
{
    run_branches(fill_branch, copy_branch);
}

static void captured_kernels(void)
{
    run_branches(writing_branch, reading_branch);
}

static void captured_fill_and_kernel(void)
{
    run_branches(fill_branch, reading_branch);
}

static void added_nodes(void)
{
    CUgraph graph = new_graph();
    add_fill(graph, block + 32, missing_edge(add_fill(graph, block, NULL)));
    launch_and_sync(instantiate(graph));
}

static void within_child(void)
{
    CUgraph graph = new_graph(), child = new_graph();
    add_fill(child, block + 32, missing_edge(add_fill(child, block, NULL)));
    add_child(graph, child, NULL);
    launch_and_sync(instantiate(graph));
}

// The child has two roots and two leaves, and the edges to it and from it stand for all of them.
static void beside_child(void)
{
    CUgraph graph = new_graph(), child = new_graph();
    add_fill(child, block, NULL);
    add_fill(child, block + 64, NULL);
    CUgraphNode middle = add_child(graph, child, add_fill(graph, block + 32, NULL));
    CUgraphNode last = add_fill(graph, block + 96, missing_edge(middle));
    add_fill(graph, block + 192, last);
    launch_and_sync(instantiate(graph));
}

static void enabled_again(void)
{
    CUgraph graph = new_graph();
    add_fill(graph, block, NULL);
    CUgraphNode node = add_fill(graph, block + 32, NULL);
    CUgraphExec exec = instantiate(graph);
    MUST(cuGraphNodeSetEnabled(exec, node, false));
    launch_and_sync(exec);
    MUST(cuGraphNodeSetEnabled(exec, node, !gpu_with_sync()));
    launch_and_sync(exec);
}

static void order_through_disabled_node(void)
{
    CUgraph graph = new_graph();
    CUgraphNode middle = add_fill(graph, other_block, add_fill(graph, block, NULL));
    add_fill(graph, block + 32, missing_edge(middle));
    add_fill(graph, block + 128, NULL);
    CUgraphExec exec = instantiate(graph);
    MUST(cuGraphNodeSetEnabled(exec, middle, false));
    launch_and_sync(exec);
}

// The correct graph is racy until it is changed, and the buggy one only afterwards.
static CUdeviceptr second_target(bool changed)
{
    return changed == gpu_with_sync() ? block + 64 : block + 32;
}

static void node_is_set(void)
{
    CUgraph graph = new_graph();
    add_fill(graph, block, NULL);
    CUgraphNode node = add_fill(graph, second_target(false), NULL);
    CUgraphExec exec = instantiate(graph);
    if (!gpu_with_sync())
        launch_and_sync(exec);
    CUDA_MEMSET_NODE_PARAMS fill = fill_of(second_target(true));
    MUST(cuGraphExecMemsetNodeSetParams(exec, node, &fill, context()));
    launch_and_sync(exec);
}

static void graph_is_updated(void)
{
    CUgraph graphs[2];
    for (int changed = 0; changed < 2; changed++) {
        graphs[changed] = new_graph();
        add_fill(graphs[changed], block, NULL);
        add_fill(graphs[changed], second_target(changed), NULL);
    }
    CUgraphExec exec = instantiate(graphs[false]);
    if (!gpu_with_sync())
        launch_and_sync(exec);
    MUST(cuGraphExecUpdate(exec, graphs[true], &(CUgraphExecUpdateResultInfo){0}));
    launch_and_sync(exec);
}

static CUgraphExec graph_of_fill(CUdeviceptr start)
{
    CUgraph graph = new_graph();
    add_fill(graph, start, NULL);
    return instantiate(graph);
}

static void replayed_in_another_stream(void)
{
    CUgraphExec exec = graph_of_fill(block);
    MUST(cuGraphLaunch(exec, first));
    MUST(cuGraphLaunch(exec, second));
    copy_branch(second);
    gpu_sync();
}

// The second launch follows the first. That orders nothing in a third stream.
static void race_behind_replays(void (*earlier)(CUstream), void (*later)(CUstream))
{
    CUgraphExec exec = graph_of_fill(block + 128);
    earlier(first);
    MUST(cuGraphLaunch(exec, first));
    MUST(cuGraphLaunch(exec, gpu_stream()));
    missing_wait();
    later(second);
    gpu_sync();
}

static void copies_behind_replays(void)
{
    race_behind_replays(fill_branch, copy_branch);
}

static void kernels_behind_replays(void)
{
    race_behind_replays(writing_branch, reading_branch);
}

// Neither graph has a kernel, so neither can set a flag or wait for one.
static void graphs_of_managed_fills(void)
{
    block = (CUdeviceptr)gpu_managed(SIZE);
    MUST(cuGraphLaunch(graph_of_fill(block), first));
    MUST(cuGraphLaunch(graph_of_fill(block + 128), second));
    missing_wait();
    copy_branch(second);
    gpu_sync();
}

// The device changes the upload's source, but only after the upload.
static void round_trip(void)
{
    void *pinned = gpu_pinned(SIZE);
    MUST(cuStreamBeginCapture(first, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(cuMemcpyHtoDAsync(block, pinned, SIZE, first));
    write_bytes(first, block, SIZE);
    MUST(cuMemcpyDtoHAsync(pinned, block, SIZE, first));
    MUST(cuGraphLaunch(end_capture(), first));
    ((umguard_sim_run_stream_fn *)gpu_control("umguard_sim_run_stream"))(first);
    gpu_sync();
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {CASE(captured_copies),
                                                CASE(captured_kernels),
                                                CASE(captured_fill_and_kernel),
                                                CASE(added_nodes),
                                                CASE(within_child),
                                                CASE(beside_child),
                                                CASE(enabled_again),
                                                CASE(order_through_disabled_node),
                                                CASE(node_is_set),
                                                CASE(graph_is_updated),
                                                CASE(replayed_in_another_stream),
                                                CASE(copies_behind_replays),
                                                CASE(kernels_behind_replays),
                                                CASE(graphs_of_managed_fills),
                                                CASE(round_trip)};
    return scene_run(cases, COUNT(cases), argc, argv);
}
