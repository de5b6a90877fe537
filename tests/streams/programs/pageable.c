// Copies that use host memory which is not pinned, after their calls have returned.
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "scene.h"

static CUgraphExec exec;
static char lasting[SIZE];

static void capture_copy(void *host, bool downloads)
{
    CUgraph graph;
    MUST(cuStreamBeginCapture(first, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(downloads ? cuMemcpyDtoHAsync(host, block, SIZE, first) : cuMemcpyHtoDAsync(block, host, SIZE, first));
    MUST(cuStreamEndCapture(first, &graph));
    MUST(cuGraphInstantiate(&exec, graph, 0));
}

static void replay(void)
{
    MUST(cuGraphLaunch(exec, first));
    gpu_sync();
}

static void capture_local(void)
{
    char local[SIZE] = {7};
    capture_copy(gpu_with_sync() ? lasting : local, false);
}

static void add_local(void)
{
    char local[SIZE] = {7};
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = gpu_with_sync() ? lasting : local,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = block,
                          .WidthInBytes = SIZE,
                          .Height = 1,
                          .Depth = 1};
    CUgraph graph;
    CUgraphNode node;
    CUcontext context;
    MUST(cuCtxGetCurrent(&context));
    MUST(cuGraphCreate(&graph, 0));
    MUST(cuGraphAddMemcpyNode(&node, graph, NULL, 0, &copy, context));
    MUST(cuGraphInstantiate(&exec, graph, 0));
}

static void captured_frame(void)
{
    capture_local();
    replay();
}

static void added_frame(void)
{
    add_local();
    replay();
}

static void live_frame(void)
{
    char local[SIZE];
    capture_copy(local, true);
    replay();
}

static void step(void)
{
    char local[SIZE] = {7};
    if (!exec)
        capture_copy(local, false);
    replay();
}

static void called_again(void)
{
    step();
    step();
}

static void heap(void)
{
    void *source = calloc(1, SIZE);
    capture_copy(source, false);
    replay();
    free(source);
}

static pid_t capturer;

static void *capture_in_thread(void *unused)
{
    capturer = gettid();
    gpu_join();
    capture_local();
    return unused;
}

// glibc keeps the thread's stack for the next one, so the copy does not crash. The thread outlasts its join by a
// moment.
static void ended_thread(void)
{
    thread_join(thread_start(capture_in_thread, NULL));
    while (tgkill(getpid(), capturer, 0) == 0)
        sleep_ms(1);
    replay();
}

static pthread_barrier_t turns;

static void *capture_and_stay(void *unused)
{
    char local[SIZE] = {7};
    gpu_join();
    capture_copy(local, false);
    pthread_barrier_wait(&turns);
    pthread_barrier_wait(&turns);
    return unused;
}

static void live_thread(void)
{
    pthread_barrier_init(&turns, NULL, 2);
    pthread_t thread = thread_start(capture_and_stay, NULL);
    pthread_barrier_wait(&turns);
    replay();
    pthread_barrier_wait(&turns);
    thread_join(thread);
}

static void upload_and_change(CUmemcpySrcAccessOrder order)
{
    CUmemcpyAttributes attributes = {.srcAccessOrder = order};
    memset(lasting, 7, SIZE);
    MUST(cuMemcpyBatchAsync(&block, &(CUdeviceptr){(CUdeviceptr)lasting}, &(size_t){SIZE}, 1, &attributes, &(size_t){0},
                            1, first));
    if (order == CU_MEMCPY_SRC_ACCESS_ORDER_STREAM)
        gpu_missing_sync();
    memset(lasting, 9, SIZE);
    say("value %x", fetch(first, block));
}

static void changed_source(void)
{
    upload_and_change(CU_MEMCPY_SRC_ACCESS_ORDER_STREAM);
}

static void source_read_in_call(void)
{
    upload_and_change(CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL);
}

static void download(void)
{
    static word result[SIZE / sizeof(word)];
    MUST(cuMemsetD8Async(block, 7, SIZE, first));
    MUST(cuMemcpyDtoHAsync((void *)result, block, SIZE, first));
    gpu_missing_sync();
    say("value %x", result[3]);
    gpu_sync();
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(captured_frame), CASE(added_frame), CASE(live_frame),     CASE(called_again),        CASE(heap),
        CASE(ended_thread),   CASE(live_thread), CASE(changed_source), CASE(source_read_in_call), CASE(download)};
    return scene_run(cases, COUNT(cases), argc, argv);
}
