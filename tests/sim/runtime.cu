// Uses the simulated runtime as a .cu program does. It has __managed__ variables, and is for the simulated driver only.
// tools/ports builds it with an older nvcc too.
#include "kernels/cpu_kernel.cuh"

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define OK(call) CHECK((call) == cudaSuccess)

__managed__ int total = 1000;
__device__ int table[2] = {3, 4};

struct Grid {
    int width;
    int *cells;
};

__host__ __device__ void number_body(Grid grid, int base)
{
    unsigned y = cpu_kernel::block_idx().y * cpu_kernel::block_dim().y + cpu_kernel::thread_idx().y;
    grid.cells[y * grid.width + cpu_kernel::index()] = base + 10 * y + cpu_kernel::index();
    cpu_kernel::atomic_add(cpu_kernel::reach(&total), 1);
}

__global__ void number(Grid grid, int base)
{
    number_body(grid, base);
}
CPU_KERNEL(number, number_body);

__host__ __device__ void pause_body(bool fail)
{
    cpu_kernel::linger(5000);
    if (fail)
        cpu_kernel::trap();
}

__global__ void pause(bool fail)
{
    pause_body(fail);
}
CPU_KERNEL(pause, pause_body);

__global__ void unbound(int *data)
{
    *data = -1;
}

static void launches(Grid grid)
{
    number<<<dim3(2, 3), dim3(2, 1)>>>(grid, 100);
    unbound<<<1, 1>>>(grid.cells);
    OK(cudaStreamSynchronize(0));
    CHECK(grid.cells[0] == 100 && grid.cells[11] == 123 && total == 1012);
    number<<<0, 1>>>(grid, 0);
    CHECK(cudaGetLastError() == cudaErrorInvalidConfiguration);
    OK(cudaGetLastError());

    cudaEvent_t start, end;
    float milliseconds;
    OK(cudaEventCreate(&start));
    OK(cudaEventCreate(&end));
    OK(cudaEventRecord(start));
    pause<<<1, 1>>>(false);
    OK(cudaEventRecord(end));
    OK(cudaEventSynchronize(end));
    OK(cudaEventElapsedTime(&milliseconds, start, end));
    CHECK(milliseconds >= 5);
}

static void copies(Grid grid)
{
    int values[6] = {}, replacement = 8;
    OK(cudaMemcpyToSymbol(table, &replacement, sizeof replacement, sizeof(int)));
    OK(cudaMemcpyFromSymbol(values, table, sizeof table));
    CHECK(values[0] == 3 && values[1] == 8);

    cudaArray_t array;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
    OK(cudaMallocArray(&array, &format, 4, 3));
    OK(cudaMemcpy2DToArrayAsync(array, 0, 0, grid.cells, 16, 16, 3, cudaMemcpyDefault));
    cudaMemcpy3DParms corner = {};
    corner.srcArray = array;
    corner.srcPos = make_cudaPos(2, 1, 0);
    corner.dstPtr = make_cudaPitchedPtr(values, 8, 2, 2);
    corner.extent = make_cudaExtent(2, 2, 1);
    corner.kind = cudaMemcpyDeviceToHost;
    OK(cudaMemcpy3D(&corner));
    CHECK(values[0] == 112 && values[3] == 123);
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    OK(cudaMemcpyFromArray(values, array, 12, 0, sizeof values, cudaMemcpyDeviceToHost));
    CHECK(values[0] == 103 && values[1] == 110 && values[5] == 120);
    OK(cudaMemcpy(grid.cells, values, 4, cudaMemcpyHostToHost));
    CHECK(grid.cells[0] == 103);

    cudaPointerAttributes attributes;
    OK(cudaPointerGetAttributes(&attributes, grid.cells + 1));
    CHECK(attributes.type == cudaMemoryTypeManaged);
    OK(cudaPointerGetAttributes(&attributes, values));
    CHECK(attributes.type == cudaMemoryTypeUnregistered);

    cudaDeviceProp properties;
    OK(cudaGetDeviceProperties(&properties, 0));
#if CUDART_VERSION >= 13000
    cudaMemLocation target = {cudaMemLocationTypeDevice, 0};
#else
    int target = 0;
#endif
    CHECK(cudaMemPrefetchAsync(grid.cells, 4, target, 0) ==
          (properties.concurrentManagedAccess ? cudaSuccess : cudaErrorInvalidDevice));
}

static void graphs(Grid grid)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    number<<<1, 1, 0, stream>>>(grid, 7);
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    OK(cudaGraphLaunch(executable, stream));
    OK(cudaDeviceSynchronize());
    CHECK(grid.cells[0] == 7);
}

int main()
{
    Grid grid = {4, nullptr};
    OK(cudaMallocManaged(&grid.cells, 12 * sizeof(int)));
    launches(grid);
    copies(grid);
    graphs(grid);

    pause<<<1, 1>>>(true);
    CHECK(cudaDeviceSynchronize() == cudaErrorLaunchFailure);
    OK(cudaDeviceReset());
    OK(cudaMallocManaged(&grid.cells, sizeof(int)));
    total = 0;
    number<<<1, 1>>>(grid, 9);
    OK(cudaDeviceSynchronize());
    CHECK(grid.cells[0] == 9 && total == 1);
}
