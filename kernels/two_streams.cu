// A race between two streams, on every GPU: one stream fills a table, and another reads it without waiting. Nothing
// crashes, and the first entry arrives stale. It takes kernels=1 to see what kernels read and write.
#include "example.cuh"

constexpr unsigned COUNT = 256;

__host__ __device__ void produce_body(int *table)
{
    take_a_while();
    int *entry = &table[cpu_kernel::index()];
    cpu_kernel::writes(entry);
    *entry = 7;
}

__global__ void produce(int *table)
{
    produce_body(table);
}
CPU_KERNEL(produce, produce_body);

__host__ __device__ void consume_body(int *doubled, const int *table)
{
    unsigned i = cpu_kernel::index();
    cpu_kernel::reads(&table[i]);
    cpu_kernel::writes(&doubled[i]);
    doubled[i] = 2 * table[i];
}

__global__ void consume(int *doubled, const int *table)
{
    consume_body(doubled, table);
}
CPU_KERNEL(consume, consume_body);

int main()
{
    int *table, *doubled;
    cudaStream_t producer, consumer;
    cudaEvent_t filled;
    CHECK(cudaMalloc(&table, COUNT * sizeof *table)); // the allocation
    CHECK(cudaMalloc(&doubled, COUNT * sizeof *doubled));
    CHECK(cudaStreamCreate(&producer));
    CHECK(cudaStreamCreate(&consumer));
    CHECK(cudaEventCreate(&filled));

    produce<<<1, COUNT, 0, producer>>>(table); // the launch
    CHECK(cudaEventRecord(filled, producer));
#ifdef FIXED
    CHECK(cudaStreamWaitEvent(consumer, filled));
#endif
    consume<<<1, COUNT, 0, consumer>>>(doubled, table); // the touch
    CHECK(cudaGetLastError());

    int first;
    CHECK(cudaMemcpy(&first, doubled, sizeof first, cudaMemcpyDeviceToHost));
    printf("the first entry is %d\n", first);
}
