// Two ranks, and messages so large that one reads the other's memory through the kernel: the sender makes no touch.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/programs/gpu.h"

enum { WORDS = 250001 }; // not whole pages

static int rank;

static void send(const word *message)
{
    MPI_Send((const void *)message, WORDS, MPI_UNSIGNED, 1 - rank, 0, MPI_COMM_WORLD);
}

static void receive(word *message)
{
    MPI_Recv((void *)message, WORDS, MPI_UNSIGNED, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void managed(void)
{
    word *buffer = gpu_managed(WORDS * sizeof *buffer);
    word *last = buffer + WORDS - 1;
    *last = 0;
    for (int round = 0; round < 3; round++) {
        if (rank == 1)
            receive(buffer);
        gpu_add(NULL, last, SLOW_US);
        if (rank == 0)
            gpu_missing_sync();
        else
            gpu_sync();
        send(buffer);
        if (rank == 0)
            receive(buffer);
    }
    if (rank == 0)
        say("the count is %u", *last);
}

static void download(word *target, CUdeviceptr source, size_t words)
{
    CUDA(cuMemcpyDtoHAsync((void *)target, source, words * sizeof *target, NULL));
}

// One part of a pinned buffer is sent while the parts on both sides of it are being downloaded.
static void pinned(void)
{
    word *parts = gpu_pinned(3 * sizeof *parts * WORDS);
    word *middle = parts + WORDS;
    word *last = middle + WORDS - 1;
    CUdeviceptr device;
    CUDA(cuMemAlloc(&device, WORDS * sizeof *parts));
    CUDA(cuMemcpyAsync(device, (CUdeviceptr)parts, WORDS * sizeof *parts, NULL));
    gpu_sync();
    for (int round = 0; round < 3; round++) {
        if (rank == 1) {
            receive(middle);
            say("received %u", *last);
            continue;
        }
        gpu_add(NULL, (word *)device, SLOW_US);
        download(last, device, 1);
        gpu_missing_sync();
        download(parts, device, WORDS);
        download(middle + WORDS, device, WORDS);
        send(middle);
        gpu_sync();
    }
}

// The same with the calls that involve all ranks. The middle part has a piece for each.
static void collectives(void)
{
    word *parts = gpu_pinned(4 * sizeof *parts * WORDS), *middle = parts + WORDS;
    unsigned *result = calloc(2 * WORDS, sizeof *result);
    CUdeviceptr device = gpu_device(WORDS * sizeof *parts);
    REQUIRE(rank == 0 || freopen("/dev/null", "w", stdout));
    middle[0] = middle[2 * WORDS - 1] = 3 + (unsigned)rank;
    gpu_hold(NULL, NULL);
    download(parts, device, WORDS);
    download(middle + 2 * WORDS, device, WORDS);
    MPI_Alltoall((void *)middle, WORDS, MPI_UNSIGNED, result, WORDS, MPI_UNSIGNED, MPI_COMM_WORLD);
    unsigned exchanged = result[WORDS];
    MPI_Scatter((void *)middle, WORDS, MPI_UNSIGNED, result, WORDS, MPI_UNSIGNED, 1, MPI_COMM_WORLD);
    unsigned scattered = result[0];
    MPI_Allreduce(MPI_IN_PLACE, (void *)middle, 2 * WORDS, MPI_UNSIGNED, MPI_SUM, MPI_COMM_WORLD);
    free(result);
    gpu_release();
    say("exchanged %u, scattered %u, sum %u", exchanged, scattered, middle[2 * WORDS - 1]);
}

// The nonblocking forms, and MPI 4's for large counts. MPI_PROC_NULL is given a download's own bytes, and reads none.
static void other_forms(void)
{
    word *parts = gpu_pinned(3 * sizeof *parts * WORDS), *middle = parts + WORDS;
    unsigned *result = calloc(WORDS, sizeof *result);
    CUdeviceptr device = gpu_device(WORDS * sizeof *parts);
    word *counter = gpu_managed(WORDS * sizeof *counter);
    REQUIRE(rank == 0 || freopen("/dev/null", "w", stdout));
    middle[0] = 3 + (unsigned)rank;
    *counter = 0;
    gpu_hold(NULL, NULL);
    download(parts, device, WORDS);
    download(middle + WORDS, device, WORDS);
    MPI_Send((void *)parts, WORDS, MPI_UNSIGNED, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    MPI_Request request;
    MPI_Iallreduce((void *)middle, result, WORDS, MPI_UNSIGNED, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    gpu_release();
    say("sum %u", result[0]);

    gpu_add(NULL, counter, SLOW_US);
    if (rank == 0) {
        gpu_sync();
        receive(result);
        say("received %u", result[0]);
    } else {
        gpu_missing_sync();
#if MPI_VERSION >= 4
        MPI_Send_c((void *)counter, WORDS, MPI_UNSIGNED, 0, 0, MPI_COMM_WORLD);
#else
        send(counter);
#endif
    }
    free(result);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {CASE(managed), CASE(pinned), CASE(collectives), CASE(other_forms)};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    gpu_start();
    int status = program_run(cases, COUNT(cases), argc, argv);
    MPI_Finalize();
    return status;
}
