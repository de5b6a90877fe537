// Contexts, streams and memory that end while another thread or the device is still busy.
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "stages.h"

#define DRIVER_FUNCTION(symbol) ((__typeof__(&symbol))dlsym(dlopen("libcuda.so.1", RTLD_NOW), #symbol))

static atomic_bool finished;

static __typeof__(&cuDevicePrimaryCtxRelease_v2) release_primary;

static void *borrow_primary_context(void *unused)
{
    unsigned round = 0;
    for (double end = seconds_now() + TRYING_SECONDS; seconds_now() < end;) {
        CUcontext context;
        CUDA(cuDevicePrimaryCtxRetain(&context, 0));
        CUDA(cuCtxSetCurrent(context));
        word *memory = gpu_managed(64);
        *memory = 1;
        gpu_free(memory);
        CUDA(cuCtxSetCurrent(NULL));
        REQUIRE(release_primary(0) == CUDA_SUCCESS);
        usleep(round++ % 100);
    }
    return unused;
}

// One thread's retain revives the context while the other's last release is still in its hook.
static void primary_context_comes_and_goes(void)
{
    gpu_start();
    release_primary = DRIVER_FUNCTION(cuDevicePrimaryCtxRelease_v2);
    REQUIRE(release_primary(0) == CUDA_SUCCESS);
    pthread_t other = thread_start(borrow_primary_context, NULL);
    borrow_primary_context(NULL);
    thread_join(other);
    say("every call succeeded");
}

// Resets the device while the callback, which the reset waits for, is running.
static void reset_during(CUhostFn callback)
{
    CUDA(cuLaunchHostFunc(NULL, callback, NULL));
    await_stage(1);
    CUDA(cuDevicePrimaryCtxReset(0));
    say("reset at stage %d", stage);
}

static void let_reset_begin(void)
{
    await_stage(1);
    sleep_ms(100);
}

static CUcontext primary;

static void call_cuda(void *unused)
{
    (void)unused;
    __typeof__(&cuCtxSynchronize_v2) sync_context = DRIVER_FUNCTION(cuCtxSynchronize_v2);
    stage = 1;
    let_reset_begin();
    say("sync: %d", sync_context(primary));
    say("retain: %d", driver.cuDevicePrimaryCtxRetain(&primary, 0));
    stage = 2;
}

// The driver refuses the calls, and many programs never notice.
static void callback_calls_cuda_during_reset(void)
{
    start();
    CUDA(cuDevicePrimaryCtxRetain(&primary, 0));
    reset_during(call_cuda);
}

static void wait_for_second_device(void *unused)
{
    (void)unused;
    stage = 1;
    await_stage(2);
}

static void *start_second_device(void *unused)
{
    let_reset_begin();
    CUDA(cuDevicePrimaryCtxRetain(&primary, 1));
    stage = 2;
    return unused;
}

static void second_device_starts_during_reset(void)
{
    const char *device = getenv("UMGUARD_SIM_DEVICE");
    char two[64];
    REQUIRE(device && snprintf(two, sizeof two, "%s,%s", device, device) > 0);
    setenv("UMGUARD_SIM_DEVICE", two, true);
    start();
    pthread_t other = thread_start(start_second_device, NULL);
    reset_during(wait_for_second_device);
    thread_join(other);
}

static void *keep_freeing(void *unused)
{
    gpu_join();
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    REQUIRE(DRIVER_FUNCTION(cuThreadExchangeStreamCaptureMode)(&mode) == CUDA_SUCCESS);
    while (!finished)
        gpu_free(gpu_managed(64));
    return unused;
}

// The sync with which umguard stands in for a free must not spoil a capture that is just beginning.
static void free_during_capture(void)
{
    start();
    __typeof__(&cuGraphDestroy) destroy_graph = DRIVER_FUNCTION(cuGraphDestroy);
    CUstream stream = gpu_stream();
    pthread_t other = thread_start(keep_freeing, NULL);
    for (double end = seconds_now() + TRYING_SECONDS; seconds_now() < end;) {
        CUgraph graph;
        CUDA(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
        gpu_add(stream, managed, 0);
        CUDA(cuStreamEndCapture(stream, &graph));
        destroy_graph(graph);
    }
    finished = true;
    thread_join(other);
    say("every capture succeeded");
}

// Under the pinned gate each copy goes through device memory, which must not be shared while its stream is busy.
static void copies_in_many_destroyed_streams(void)
{
    enum { STREAMS = 600 };
    gpu_start();
    word *source = gpu_managed(STREAMS * sizeof *source);
    word *target = gpu_managed(STREAMS * sizeof *target);
    for (unsigned i = 0; i < STREAMS; i++)
        source[i] = i;
    word *flag = gpu_pinned_word();
    CUstream first = gpu_stream();
    CUevent released = gpu_event();
    gpu_await(first, flag, gpu_pinned_word(), 20000);
    CUDA(cuEventRecord(released, first));
    for (unsigned i = 0; i < STREAMS; i++) {
        CUstream stream = gpu_stream();
        CUDA(cuStreamWaitEvent(stream, released, 0));
        CUDA(cuMemcpyAsync((CUdeviceptr)&target[i], (CUdeviceptr)&source[i], sizeof *source, stream));
        CUDA(cuStreamDestroy(stream));
    }
    *flag = 1;
    gpu_sync();
    unsigned wrong = 0;
    for (unsigned i = 0; i < STREAMS; i++)
        wrong += target[i] != i;
    say("%u wrong", wrong);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(primary_context_comes_and_goes),    CASE(callback_calls_cuda_during_reset),
        CASE(second_device_starts_during_reset), CASE(free_during_capture),
        CASE(copies_in_many_destroyed_streams),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
