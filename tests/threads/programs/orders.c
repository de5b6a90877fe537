// Orders of events that chance would hardly ever give, forced with the simulated driver's pause points. The schedule
// must be `lazy`: a kernel then runs only if something waits for it, so a touch that is not cured reads an old value.
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/programs/gpu.h"
#include "tools/sim/sim.h"

#define DRIVER_FUNCTION(symbol) ((__typeof__(&symbol))driver_symbol(#symbol))

// A thread that umguard makes wait gives no sign of that, so it gets this long to do something wrong instead. On a
// machine too slow for that a fault may go unseen, but a right library still passes.
enum { PATIENCE_MS = 200 };

enum { ROUNDS = 410 };

static word *managed;
static CUstream stream;
static CUevent event;

// The stages of a case: one thread is held at a pause point while the other acts.
static atomic_bool held, acting, acted;
static _Thread_local umguard_sim_pause *own_pause;

static void *driver_symbol(const char *name)
{
    void *symbol = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    REQUIRE(symbol);
    return symbol;
}

static void pause_thread(enum umguard_sim_point point)
{
    if (own_pause)
        own_pause(point);
}

static void start(void)
{
    gpu_start();
    ((umguard_sim_set_pause_fn *)driver_symbol("umguard_sim_set_pause"))(pause_thread);
    stream = gpu_stream();
    event = gpu_event();
    managed = gpu_managed(256);
    *managed = 0;
}

static bool variant_is(const char *name)
{
    return strcmp(program_argument(), name) == 0;
}

static void await(const atomic_bool *stage)
{
    while (!*stage)
        sleep_ms(1);
}

// Until the other thread has acted, or seems to be waiting for this one.
static void hold(void)
{
    own_pause = NULL;
    held = true;
    await(&acting);
    for (int waited = 0; waited < PATIENCE_MS && !acted; waited++)
        sleep_ms(1);
}

static void print_counter(void)
{
    say("counter %u", *managed);
}

static void hold_before_return(enum umguard_sim_point point)
{
    if (point == UMGUARD_SIM_SYNC_ENDS || point == UMGUARD_SIM_QUERY_ENDS) {
        own_pause = NULL;
        held = true;
        await(&acted);
    }
}

static void *sync_slowly(void *unused)
{
    gpu_join();
    own_pause = hold_before_return;
    if (variant_is("context"))
        gpu_sync();
    else if (variant_is("stream"))
        CUDA(cuStreamSynchronize(stream));
    else if (variant_is("event"))
        CUDA(cuEventSynchronize(event));
    else
        REQUIRE(variant_is("query") && DRIVER_FUNCTION(cuStreamQuery)(stream) == CUDA_SUCCESS);
    return unused;
}

// The sync has ended in the driver but has not returned, so it does not cover the second launch.
static void launch_during_sync(void)
{
    start();
    gpu_add(stream, managed, 0);
    CUDA(cuEventRecord(event, stream));
    REQUIRE(((umguard_sim_run_stream_fn *)driver_symbol("umguard_sim_run_stream"))(stream) == CUDA_SUCCESS);
    pthread_t other = thread_start(sync_slowly, NULL);
    await(&held);
    gpu_add(stream, managed, 0);
    CUDA(cuEventRecord(event, stream));
    acted = true;
    thread_join(other);
    gpu_missing_sync();
    print_counter();
}

static void run_rounds(int count)
{
    for (int round = 0; round < count; round++) {
        gpu_add(stream, managed, 0);
        gpu_sync();
        ++*managed;
    }
}

static void hold_launch(enum umguard_sim_point point)
{
    if (point == (variant_is("begins") ? UMGUARD_SIM_LAUNCH_BEGINS : UMGUARD_SIM_LAUNCH_ENDS))
        hold();
}

static void *touch_when_held(void *unused)
{
    await(&held);
    acting = true;
    print_counter();
    acted = true;
    return unused;
}

// The other thread is there from the start, and makes its first touch inside the driver's launch call.
static void touch_during_launch_after(int rounds)
{
    start();
    pthread_t other = thread_start(touch_when_held, NULL);
    run_rounds(rounds);
    own_pause = gpu_with_sync() ? NULL : hold_launch;
    gpu_add(stream, managed, 0);
    gpu_missing_sync();
    held = true;
    thread_join(other);
}

static void touch_during_launch(void)
{
    touch_during_launch_after(1);
}

static void touch_during_launch_after_rounds(void)
{
    touch_during_launch_after(ROUNDS);
}

// The stream has no earlier work to date the wait by. The program asks about its device, so a wait that seemed to have
// reached wait_limit would go ahead.
static void touch_during_first_launch(void)
{
    gpu_start();
    int concurrent;
    REQUIRE(DRIVER_FUNCTION(cuDeviceGetAttribute)(&concurrent, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 0) ==
            CUDA_SUCCESS);
    touch_during_launch_after(0);
}

static void hold_until_acted(enum umguard_sim_point point)
{
    if (point == UMGUARD_SIM_LAUNCH_ENDS) {
        held = true;
        await(&acted);
    }
}

static void *launch_slowly_and_sync(void *unused)
{
    gpu_join();
    own_pause = hold_until_acted;
    gpu_add(stream, gpu_pinned_word(), 0);
    CUDA(cuStreamSynchronize(stream));
    return unused;
}

// The blocking stream's kernel came first, though its call returns last. So its sync does not cover the other.
static void legacy_launch_during_launch(void)
{
    start();
    CUDA(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    // A kernel's first launch has a marker behind it, which would come after the legacy stream's work.
    gpu_add(stream, managed, 0);
    gpu_sync();
    pthread_t other = thread_start(launch_slowly_and_sync, NULL);
    await(&held);
    gpu_add(NULL, managed, 0);
    acted = true;
    thread_join(other);
    gpu_missing_sync();
    print_counter();
}

// Correct. Each launch is ordered behind all before it, so the sync of the second stream covers the first.
static void legacy_launches_between_streams(void)
{
    start();
    CUstream streams[2];
    word *counters[] = {managed, gpu_managed(4)}, *elsewhere = (word *)gpu_device(4);
    for (size_t i = 0; i < COUNT(streams); i++) {
        CUDA(cuStreamCreate(&streams[i], CU_STREAM_DEFAULT));
        gpu_attach(counters[i], streams[i]);
    }
    for (volatile size_t i = 0; i < 40; i++) {
        gpu_add(streams[i % 2], counters[i % 2], 0);
        gpu_add(NULL, elsewhere, 0);
    }
    CUDA(cuStreamSynchronize(streams[1]));
    print_counter();
    gpu_sync();
}

static int points_to_pass;

static void touch_in_handler(int number)
{
    (void)number;
    (void)managed[1];
}

static void raise_at_chosen_point(enum umguard_sim_point point)
{
    (void)point;
    if (points_to_pass-- == 0) {
        own_pause = NULL;
        raise(SIGUSR1);
    }
}

// A handler that interrupts a launch cannot wait, so its page is opened for it. Each round puts the signal at the next
// point that the launch passes, in umguard's own calls too. The touch after the launch must still be cured.
static void handler_touches_during_launch(void)
{
    start();
    REQUIRE(signal(SIGUSR1, touch_in_handler) != SIG_ERR);
    int point = 0;
    unsigned stale = 0;
    do {
        *managed = 0;
        gpu_add(stream, managed, 0);
        if (variant_is("idle"))
            gpu_sync();
        points_to_pass = point++;
        own_pause = gpu_with_sync() ? NULL : raise_at_chosen_point;
        gpu_add(NULL, managed, 0);
        own_pause = NULL;
        gpu_missing_sync();
        stale += *managed != 2;
        gpu_sync();
    } while (points_to_pass < 0);
    REQUIRE(gpu_with_sync() || point > 2);
    say("%u stale values", stale);
}

static void hold_wait(enum umguard_sim_point point)
{
    if (point == UMGUARD_SIM_QUERY_BEGINS || point == UMGUARD_SIM_SYNC_BEGINS)
        hold();
}

static void *touch_and_be_held(void *unused)
{
    own_pause = hold_wait;
    print_counter();
    REQUIRE(held || gpu_with_sync());
    held = true;
    return unused;
}

// Returns once umguard, to cure another thread's touch, is in the driver with a handle that is yet to be looked at.
static pthread_t start_polling(CUstream busy)
{
    gpu_add(busy, managed, 0);
    gpu_missing_sync();
    pthread_t toucher = thread_start(touch_and_be_held, NULL);
    await(&held);
    acting = true;
    return toucher;
}

// The handle is then invalid, or already that of an idle stream.
static void destroy_during_poll(void)
{
    start();
    pthread_t toucher = start_polling(stream);
    CUDA(cuStreamDestroy(stream));
    if (variant_is("reused"))
        gpu_stream();
    acted = true;
    thread_join(toucher);
}

// A query spoils the capture of its stream, and a query of the legacy stream that of any blocking one.
static void capture_during_poll(void)
{
    start();
    if (variant_is("legacy"))
        CUDA(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    pthread_t toucher = start_polling(variant_is("legacy") ? NULL : stream);
    CUDA(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    acted = true;
    thread_join(toucher);
    gpu_add(stream, managed, 0);
    CUgraph graph;
    CUDA(cuStreamEndCapture(stream, &graph));
    CUgraphExec executable;
    CUDA(cuGraphInstantiateWithFlags(&executable, graph, 0));
    CUDA(cuGraphLaunch(executable, stream));
    gpu_sync();
    print_counter();
}

static atomic_bool launched, touched;

static void hold_launch_until_acted(enum umguard_sim_point point)
{
    if (point == UMGUARD_SIM_LAUNCH_BEGINS) {
        held = true;
        await(&acted);
    }
}

// The thread stays, so that its stream does.
static void *launch_a_run(void *unused)
{
    gpu_join();
    for (int left = 20; left; left--) {
        own_pause = left == 1 ? hold_launch_until_acted : NULL;
        gpu_add(CU_STREAM_PER_THREAD, managed, 0);
    }
    if (gpu_with_sync())
        CUDA(cuStreamSynchronize(CU_STREAM_PER_THREAD));
    launched = true;
    await(&touched);
    return unused;
}

static void *capture_when_held(void *unused)
{
    gpu_join();
    await(&held);
    CUDA(cuStreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    acted = true;
    await(&touched);
    CUgraph graph;
    CUDA(cuStreamEndCapture(CU_STREAM_PER_THREAD, &graph));
    return unused;
}

// The capture puts the legacy stream out of use, so a third thread can ask about the last launch only through a marker.
static void capture_during_last_launch(void)
{
    start();
    pthread_t capturer = thread_start(capture_when_held, NULL), launcher = thread_start(launch_a_run, NULL);
    await(&launched);
    print_counter();
    touched = true;
    thread_join(launcher);
    thread_join(capturer);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(launch_during_sync),          CASE(touch_during_launch),           CASE(touch_during_launch_after_rounds),
        CASE(legacy_launch_during_launch), CASE(handler_touches_during_launch), CASE(destroy_during_poll),
        CASE(capture_during_poll),         CASE(touch_during_first_launch),     CASE(legacy_launches_between_streams),
        CASE(capture_during_last_launch),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
