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

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {CASE(every_thread_reads), CASE(only_workers_read)};
    return program_run(cases, COUNT(cases), argc, argv);
}
