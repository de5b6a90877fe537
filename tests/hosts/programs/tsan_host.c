// Drives every lock of umguard's from several threads at once, for a build of the library with ThreadSanitizer. The
// threads share nothing of their own, so that they add no ordering that would hide a race.
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/programs/gpu.h"

enum { THREADS = 6, ROUNDS = 60 };

static void *(*volatile fill)(void *, int, size_t) = memset;

static void add_ten(void *counter)
{
    *(word *)counter += 10;
}

static void launch_graph(CUstream stream, word *counter)
{
    CUgraph graph;
    CUgraphExec executable;
    CUDA(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    gpu_add(stream, counter, 0);
    CUDA(cuStreamEndCapture(stream, &graph));
    CUDA(cuGraphInstantiateWithFlags(&executable, graph, 0));
    CUDA(cuGraphLaunch(executable, stream));
}

static void run_round(int file, int round)
{
    CUstream first = gpu_stream();
    CUstream second = gpu_stream();
    CUevent event = gpu_event();
    word *global = gpu_managed(round % 8 ? 64 : 1 << 20);
    word *attached = gpu_managed_for_host(64);
    fill((void *)global, 0, 64);
    *attached = 0;
    gpu_attach(attached, first);

    gpu_add(first, attached, 100);
    CUDA(cuLaunchHostFunc(first, add_ten, (void *)(attached + 8)));
    CUDA(cuEventRecord(event, first));
    CUDA(cuStreamWaitEvent(second, event, 0));
    CUDA(cuEventSynchronize(event));
    launch_graph(second, global);
    REQUIRE(*attached == 1 && *global == 1);
    gpu_add(second, global, 100);
    CUDA(cuStreamDestroy(second));
    REQUIRE(pwrite(file, (void *)global, 64, 0) == 64);
    REQUIRE(*global == 2);

    signal(SIGBUS, round % 2 ? _exit : SIG_DFL);
    CUDA(cuEventDestroy(event));
    CUDA(cuStreamDestroy(first));
    gpu_free(attached);
    gpu_free(global);
}

static void *run_rounds(void *unused)
{
    gpu_join();
    int file = memfd_create("data", 0);
    for (int round = 0; round < ROUNDS; round++)
        run_round(file, round);
    close(file);
    return unused;
}

static void mingle(void)
{
    gpu_start();
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = thread_start(run_rounds, NULL);
    for (int i = 0; i < THREADS; i++)
        thread_join(threads[i]);
    say("exact");
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {CASE(mingle)};
    return program_run(cases, COUNT(cases), argc, argv);
}
