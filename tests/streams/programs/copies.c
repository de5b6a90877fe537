// Races of copies, fills and frees, which need no look inside a kernel.
#include "scene.h"

static void produce(void)
{
    MUST(cuMemsetD8Async(block + 64, 7, 64, first)); // the fill
}

static void consume(void)
{
    MUST(cuMemcpyDtoDAsync(other_block, block + 96, 128, second)); // the copy
}

static void read_after_write(void)
{
    produce();
    missing_wait();
    consume();
    say("value %x", fetch(second, other_block));
    gpu_sync();
}

// The first cure of two sites lets the earlier operation finish. Only the later ones depend on the wait that is added.
static void repeated(void)
{
    for (unsigned char value = 5; value <= 7; value++) {
        MUST(cuMemsetD8Async(block, value, 64, first));
        missing_wait();
        MUST(cuMemcpyDtoDAsync(other_block, block, 64, second));
        unsigned seen = fetch(second, other_block);
        gpu_sync();
        if (value == 7)
            say("value %x", seen);
    }
}

// The second stream must not be made to wait for all of the first.
static void before_a_handshake(void)
{
    for (CUdeviceptr flag = other_block; flag < other_block + 12; flag += 4) {
        produce();
        missing_wait();
        await_flag(first, flag);
        MUST(cuMemsetD8Async(block + 64, 7, 64, second));
        add_atomically(second, flag);
        gpu_sync();
    }
}

// Together, the kernels take longer than wait_limit.
static void behind_a_queue(void)
{
    word *counter = (word *)gpu_device(sizeof *counter);
    for (int i = 0; i < 8; i++)
        gpu_add(first, counter, 100000);
    read_after_write();
}

// Each copy's span overlaps every other's.
static void columns(void)
{
    enum { COLUMNS = 3000, ROWS = 4 };
    CUdeviceptr matrix = gpu_device((size_t)COLUMNS * ROWS);
    for (size_t i = 0; i < COLUMNS; i++)
        MUST(cuMemsetD2D8Async(matrix + i, COLUMNS, 7, 1, ROWS, first));
    gpu_sync();
}

static void free_after(void (*use)(CUdeviceptr))
{
    CUdeviceptr pooled;
    MUST(cuMemAllocAsync(&pooled, SIZE, first));
    use(pooled);
    missing_wait();
    MUST(cuMemFreeAsync(pooled, second));
    gpu_sync();
}

static void copy_from(CUdeviceptr pooled)
{
    MUST(cuMemcpyDtoDAsync(block, pooled + 32, 32, first));
}

static void give_to_kernel(CUdeviceptr pooled)
{
    write_bytes(first, pooled + 32, 32);
}

static void free_during_copy(void)
{
    free_after(copy_from);
}

static void free_during_kernel(void)
{
    free_after(give_to_kernel);
}

struct halves {
    char *halves[2];
    size_t chosen;
};

static int half_body(const struct umguard_sim_launch *launch)
{
    const struct halves *given = launch->arguments[0];
    launch->access(given->halves[given->chosen], SIZE, true);
    return 0;
}

// Both streams' kernels are given both allocations, often enough to get a lane. The buggy form uses the wrong ones.
static void shared_structure(void)
{
    const CUstream streams[] = {first, second};
    struct halves given;
    for (size_t i = 0; i < 2; i++)
        MUST(cuMemAllocAsync((CUdeviceptr *)&given.halves[i], SIZE, streams[i]));
    gpu_sync();
    for (size_t i = 0; i < 40; i++) {
        given.chosen = (i + !gpu_with_sync()) % 2;
        gpu_run(streams[i % 2], "half", half_body, 1, (size_t[]){sizeof given}, (void *[]){&given});
    }
    for (size_t i = 0; i < 2; i++)
        MUST(cuMemFreeAsync((CUdeviceptr)given.halves[i], streams[i]));
    gpu_sync();
}

static void batch(CUdeviceptr *targets, CUdeviceptr *sources, size_t count)
{
    CUmemcpyAttributes in_order = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    MUST(cuMemcpyBatchAsync(targets, sources, (size_t[]){32, 32, 32}, count, &in_order, &(size_t){0}, 1, first));
}

// The last copy reads what the first one writes.
static void chain_in_batch(void)
{
    CUdeviceptr targets[] = {block + 32, other_block + 32, other_block}, sources[] = {block, block, block + 32};
    MUST(cuMemsetD8Async(block, 7, 32, first));
    batch(targets, sources, gpu_with_sync() ? 2 : 3);
    if (gpu_with_sync())
        batch(targets + 2, sources + 2, 1);
    say("value %x", fetch(first, other_block));
}

static void launch_captured(void)
{
    CUgraph graph;
    CUgraphExec executable;
    MUST(cuStreamEndCapture(first, &graph));
    MUST(cuGraphInstantiate(&executable, graph, 0));
    MUST(cuGraphLaunch(executable, first));
    gpu_sync();
}

static void captured_batch(void)
{
    MUST(cuStreamBeginCapture(first, CU_STREAM_CAPTURE_MODE_GLOBAL));
    batch((CUdeviceptr[]){block + 32, other_block}, (CUdeviceptr[]){block, block + (gpu_with_sync() ? 0 : 32)}, 2);
    launch_captured();
}

static void huge_graph(void)
{
    MUST(cuStreamBeginCapture(first, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (int i = 0; i <= 1 << 14; i++)
        produce();
    launch_captured();
}

// The device changes the source of the first upload, but only after that is complete.
static void batch_downloads_over_source(void)
{
    CUdeviceptr pinned = (CUdeviceptr)gpu_pinned(SIZE);
    MUST(cuMemsetD8Async(other_block, 7, 32, first));
    MUST(cuMemcpyAsync(block, pinned + 64, 32, first));
    batch((CUdeviceptr[]){block + 32, pinned + 64}, (CUdeviceptr[]){pinned + 128, other_block}, 2);
    ((umguard_sim_run_stream_fn *)gpu_control("umguard_sim_run_stream"))(first);
    gpu_sync();
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(read_after_write), CASE(repeated),         CASE(before_a_handshake),
        CASE(behind_a_queue),   CASE(columns),          CASE(captured_batch),
        CASE(huge_graph),       CASE(free_during_copy), CASE(free_during_kernel),
        CASE(shared_structure), CASE(chain_in_batch),   CASE(batch_downloads_over_source)};
    return scene_run(cases, COUNT(cases), argc, argv);
}
