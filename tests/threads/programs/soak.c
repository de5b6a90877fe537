// Long runs and large numbers.
#include <stdlib.h>

#include "tests/support/programs/gpu.h"

enum { BATCH = 100 };

static word *total;

static void do_nothing(void *unused)
{
    (void)unused;
}

// A hundred launches on a thread, streams, events and allocations that all end with it.
static void *run_batch(void *unused)
{
    gpu_join();
    CUstream streams[] = {gpu_stream(), gpu_stream(), CU_STREAM_PER_THREAD};
    word *own = gpu_managed_for_host(64);
    word *global = gpu_managed(5000);
    *own = *global = 0;
    gpu_attach(own, streams[0]);
    for (int i = 0; i < BATCH / 10; i++) {
        for (int j = 0; j < 8; j++)
            gpu_add(streams[0], own, 0);
        CUevent event = gpu_event();
        CUDA(cuEventRecord(event, streams[0]));
        CUDA(cuStreamWaitEvent(streams[1], event, 0));
        CUDA(cuEventDestroy(event));
        gpu_add(streams[1], global, 0);
        gpu_add(streams[2], total, 0);
    }
    CUDA(cuLaunchHostFunc(streams[1], do_nothing, NULL));
    CUDA(cuStreamDestroy(streams[1]));
    gpu_missing_sync();
    REQUIRE(*own + *global == BATCH / 10 * 9);
    CUDA(cuStreamDestroy(streams[0]));
    gpu_sync();
    gpu_free(own);
    gpu_free(global);
    for (int i = 0; i < 10; i++)
        gpu_free(gpu_managed(64));
    return unused;
}

// The argument is the number of launches. The first third of them are the warm-up.
static void churn(void)
{
    total = gpu_start_and_touch();
    *total = 0;
    // Addresses are reused late, so it takes many allocations for every page of a slab to become resident, for
    // the host and for the simulated device.
    for (int i = 0; i < 4096; i++) {
        word *page = i % 2 ? gpu_managed(64) : gpu_managed_for_host(64);
        *page = 0;
        gpu_attach(page, CU_STREAM_PER_THREAD);
        gpu_add(CU_STREAM_PER_THREAD, page, 0);
        gpu_free(page);
    }
    long batches = strtol(program_argument(), NULL, 10) / BATCH;
    long resident = 0;
    size_t mappings = 0;
    for (long i = 0; i < batches; i++) {
        if (i == batches / 3) {
            resident = status_number("VmRSS:");
            mappings = mapping_count();
        }
        thread_join(thread_start(run_batch, NULL));
    }
    REQUIRE(*total == batches * BATCH / 10);
    say("KiB after the warm-up: %ld", resident);
    say("KiB gained: %ld", status_number("VmRSS:") - resident);
    say("mappings gained: %ld", (long)(mapping_count() - mappings));
}

static void shuffle(word **buffers, size_t count)
{
    static unsigned short seed[3] = {1, 2, 3};
    for (size_t i = count; i > 1; i--) {
        size_t other = (size_t)nrand48(seed) % i;
        word *kept = buffers[i - 1];
        buffers[i - 1] = buffers[other];
        buffers[other] = kept;
    }
}

// The argument is the number of allocations. In random order, half-way through is the worst case: open and closed
// pages alternate.
static void many_allocations(void)
{
    word *counter = gpu_start_and_touch();
    size_t count = strtoul(program_argument(), NULL, 10);
    word **buffers = calloc(count, sizeof *buffers);
    REQUIRE(buffers);
    for (size_t i = 0; i < count; i++) {
        buffers[i] = gpu_managed(64);
        *buffers[i] = (unsigned)(uintptr_t)buffers[i];
    }
    shuffle(buffers, count);
    gpu_touch_early(counter);
    size_t most = 0;
    for (size_t i = 0; i < count; i++) {
        REQUIRE(*buffers[i] == (unsigned)(uintptr_t)buffers[i]);
        if (i % (count / 20 + 1) == 0) {
            size_t now = mapping_count();
            most = now > most ? now : most;
        }
    }
    *buffers[count / 2] = 0;
    gpu_add(NULL, buffers[count / 2], SLOW_US);
    gpu_missing_sync();
    REQUIRE(*buffers[count / 2] == 1);
    say("most mappings: %zu", most);
    free(buffers);
}

static __attribute__((noinline)) void read_often(word *counter)
{
    gpu_add(NULL, counter, SLOW_US);
    say("counter %u", *counter);
}

static __attribute__((noinline)) void write_seldom(word *counter)
{
    gpu_add(NULL, counter, 5 * SLOW_US);
    *counter = 0;
}

static void repeated_cures(void)
{
    gpu_start();
    word *counter = gpu_managed(sizeof *counter);
    for (volatile int i = 0; i < 3; i++)
        write_seldom(counter);
    for (volatile int i = 0; i < 7; i++)
        read_often(counter);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {CASE(churn), CASE(many_allocations), CASE(repeated_cures)};
    return program_run(cases, COUNT(cases), argc, argv);
}
