// The same mistake with pinned memory, which is a race on every GPU: the host refills a staging buffer while its upload
// is still in flight. Nothing crashes, and the first batch arrives with the second one's values.
#include "example.cuh"

constexpr unsigned COUNT = 256, BATCHES = 2;

__host__ __device__ void prepare_body(int *batches)
{
    take_a_while();
    batches[cpu_kernel::index()] = 0;
}

__global__ void prepare(int *batches)
{
    prepare_body(batches);
}
CPU_KERNEL(prepare, prepare_body);

int main()
{
    int *staging, *batches;
    cudaStream_t stream;
    CHECK(cudaMallocHost(&staging, COUNT * sizeof *staging)); // the allocation
    CHECK(cudaMalloc(&batches, BATCHES * COUNT * sizeof *batches));
    CHECK(cudaStreamCreate(&stream));
    prepare<<<BATCHES, COUNT, 0, stream>>>(batches);
    CHECK(cudaGetLastError());

    for (unsigned batch = 0; batch < BATCHES; batch++) {
        for (unsigned i = 0; i < COUNT; i++)
            staging[i] = int(batch + 1); // the touch
        int *target = batches + batch * COUNT;
        CHECK(cudaMemcpyAsync(target, staging, COUNT * sizeof *staging, cudaMemcpyDefault, stream)); // the launch
#ifdef FIXED
        CHECK(cudaStreamSynchronize(stream));
#endif
    }

    int arrived[BATCHES][COUNT];
    CHECK(cudaMemcpy(arrived, batches, sizeof arrived, cudaMemcpyDeviceToHost));
    printf("the batches hold %d and %d\n", arrived[0][0], arrived[1][0]);
    CHECK(cudaFree(batches));
    CHECK(cudaFreeHost(staging));
}
