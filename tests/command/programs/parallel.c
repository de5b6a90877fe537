// One missing sync before an OpenMP region.
#include <omp.h>

#include "tests/support/programs/gpu.h"

enum { THREADS = 4, ROUNDS = 10 };

static void read_in_parallel(bool caller_too)
{
    gpu_start();
    word *words = gpu_managed(THREADS * sizeof *words);
    unsigned sum = 0;
    for (int round = 0; round < ROUNDS; round++) {
        gpu_add(NULL, words, SLOW_US);
#pragma omp parallel num_threads(THREADS) reduction(+ : sum) // the region
        {
            if (omp_get_thread_num() % 2)
                sum += words[0];
            else if (caller_too)
                sum += 100 * words[0];
        }
    }
    say("sum %u", sum);
}

static void every_thread_reads(void)
{
    read_in_parallel(true);
}

static void only_workers_read(void)
{
    read_in_parallel(false);
}

static void threads_read_two_streams(void)
{
    gpu_start();
    word *results[2];
    for (int i = 0; i < 2; i++) {
        results[i] = gpu_pinned_word();
        CUDA(cuMemcpyDtoHAsync((void *)results[i], gpu_device(4), 4, gpu_stream()));
    }
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num())
            (void)*results[1];
        else
            (void)*results[0];
    }
}

static void read_on(int thread, word *value)
{
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() >= thread)
        (void)*value;
}

// The second time, only the worker touches.
static void two_callers_lack_a_sync(void)
{
    gpu_start();
    word *value = gpu_managed(sizeof *value);
    gpu_add(NULL, value, SLOW_US);
    read_on(0, value);
    gpu_add(NULL, value, SLOW_US);
    read_on(1, value);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {CASE(every_thread_reads), CASE(only_workers_read),
                                                CASE(threads_read_two_streams), CASE(two_callers_lack_a_sync)};
    return program_run(cases, COUNT(cases), argc, argv);
}
