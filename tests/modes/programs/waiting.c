// Touches that umguard cannot wait for, or would wait for without end.
#include <string.h>

#include "tests/support/programs/gpu.h"

enum { LONG_MS = 8000 };

static word *counter;
static word *flag;
static word *seen;

static void start(void)
{
    gpu_start();
    counter = gpu_managed(256);
    memset((void *)counter, 0, 256);
    flag = gpu_pinned_word();
    seen = gpu_pinned_word();
}

// Keeps the GPU active until `finish`, or until something else sets the flag: a wait before then is a deadlock.
static void occupy(CUstream stream)
{
    gpu_await(stream, flag, seen, LONG_MS);
}

static void finish(void)
{
    *flag = 1;
    gpu_sync();
    say("counter %u, no deadlock %u", *counter, *seen);
}

static void touch_and_release(void *unused)
{
    (void)unused;
    *counter += 10;
    *flag = 1;
}

static void in_host_function(void)
{
    start();
    CUstream other = gpu_stream();
    occupy(gpu_stream());
    CUDA(cuLaunchHostFunc(other, touch_and_release, NULL));
    gpu_sync();
    finish();
}

static void stream_callback(CUstream stream, CUresult status, void *data)
{
    (void)stream;
    REQUIRE(status == CUDA_SUCCESS);
    touch_and_release(data);
}

static void in_stream_callback(void)
{
    start();
    CUstream other = gpu_stream();
    occupy(gpu_stream());
    CUDA(cuStreamAddCallback(other, stream_callback, NULL, 0));
    gpu_sync();
    finish();
}

static void end_capture_and_launch(CUstream stream)
{
    CUgraph graph;
    CUgraphExec executable;
    CUDA(cuStreamEndCapture(stream, &graph));
    CUDA(cuGraphInstantiateWithFlags(&executable, graph, 0));
    CUDA(cuGraphLaunch(executable, stream));
}

static void in_graph_host_node(void)
{
    start();
    CUstream stream = gpu_stream();
    CUDA(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    gpu_add(stream, counter, SLOW_US);
    CUDA(cuLaunchHostFunc(stream, touch_and_release, NULL));
    occupy(stream);
    gpu_add(stream, counter, 10 * SLOW_US);
    end_capture_and_launch(stream);
    while (!*flag)
        sleep_ms(1);
    // The pages that were opened for the host node close at the next call, and the graph must still count as active.
    sleep_ms(20);
    CUDA(cuStreamDestroy(gpu_stream()));
    gpu_missing_sync();
    say("counter %u", *counter);
    finish();
}

// The driver reads a kernel's arguments through the pointers that it is given, and writes its answers likewise.
static void let_driver_touch(CUstream stream, word *managed)
{
    word *launches = gpu_pinned_word();
    void *arguments[] = {&launches, (void *)managed};
    CUDA(cuDeviceGetName((char *)(managed + 16), 64, 0));
    CUDA(cuLaunchKernel(gpu_add_kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL));
}

static void driver_touches_while_idle(void)
{
    start();
    gpu_add(NULL, seen, 0);
    gpu_sync();
    let_driver_touch(NULL, counter);
    gpu_add(NULL, counter, SLOW_US);
    gpu_missing_sync();
    say("counter %u", *counter);
}

// No launch follows the driver's touch, so the program's own is caught only if the next call closed the pages again.
static void driver_touches_while_active(void)
{
    start();
    CUstream stream = gpu_stream();
    occupy(stream);
    gpu_add(stream, counter, SLOW_US);
    CUDA(cuDeviceGetName((char *)(counter + 16), 64, 0));
    CUDA(cuStreamDestroy(gpu_stream()));
    *flag = 1;
    gpu_missing_sync();
    say("counter %u", *counter);
    finish();
}

static void unhooked_call_touches_while_active(void)
{
    start();
    occupy(NULL);
    CUDA(cuDeviceGetName((char *)(counter + 16), 64, 0));
    finish();
}

static void *touch(void *unused)
{
    counter[1] = 1;
    return unused;
}

// `busy` has work from before the capture, and the touch comes in the middle of it.
static void touch_during_capture(CUstream busy, CUstream capturing, bool from_another_thread)
{
    gpu_add(busy, seen, 5 * SLOW_US);
    gpu_missing_sync();
    CUDA(cuStreamBeginCapture(capturing, CU_STREAM_CAPTURE_MODE_GLOBAL));
    gpu_add(capturing, counter, 0);
    if (from_another_thread)
        thread_join(thread_start(touch, NULL));
    else
        touch(NULL);
    gpu_add(capturing, counter, 0);
    end_capture_and_launch(capturing);
    gpu_sync();
    say("counter %u, touched %u", counter[0], counter[1]);
    gpu_touch_early(counter);
}

// The argument names the toucher: "capturer" or "other".
static bool by_another_thread(void)
{
    return strcmp(program_argument(), "other") == 0;
}

static void capture_of_another_stream(void)
{
    start();
    touch_during_capture(gpu_stream(), gpu_stream(), by_another_thread());
}

static void capture_of_the_busy_stream(void)
{
    start();
    CUstream stream = gpu_stream();
    touch_during_capture(stream, stream, by_another_thread());
}

// Any use of the legacy stream spoils the capture of a blocking one.
static void capture_with_legacy_stream_busy(void)
{
    start();
    CUstream blocking;
    CUDA(cuStreamCreate(&blocking, CU_STREAM_DEFAULT));
    touch_during_capture(NULL, blocking, by_another_thread());
}

static __attribute__((noinline)) word *make_mailbox(void)
{
    word *mailbox = gpu_managed(sizeof *mailbox);
    *mailbox = 0;
    return mailbox;
}

// Host and kernel share a flag on purpose. The kernel gives up after three seconds.
static void kernel_waits_for_host(void)
{
    start();
    word *mailbox = make_mailbox();
    gpu_await(NULL, mailbox, seen, 3000);
    *mailbox = 1;
    gpu_sync();
    say("kernel saw the flag %u", *seen);
    gpu_touch_early(counter);
    gpu_free(mailbox);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(in_host_function),          CASE(in_stream_callback),          CASE(in_graph_host_node),
        CASE(driver_touches_while_idle), CASE(driver_touches_while_active), CASE(unhooked_call_touches_while_active),
        CASE(capture_of_another_stream), CASE(capture_of_the_busy_stream),  CASE(capture_with_legacy_stream_busy),
        CASE(kernel_waits_for_host),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
