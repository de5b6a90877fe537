// Correct programs that show what a gate does to nvidia-uvm's own pages.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/programs/gpu.h"

#define DRIVER_FUNCTION(symbol) ((__typeof__(&symbol))dlsym(dlopen("libcuda.so.1", RTLD_NOW), #symbol))

static long faults_so_far(void)
{
    struct rusage usage;
    REQUIRE(getrusage(RUSAGE_THREAD, &usage) == 0);
    return usage.ru_minflt + usage.ru_majflt;
}

static long faults_in_writing(word *memory, size_t size)
{
    size_t step = (size_t)getpagesize() / sizeof *memory;
    long before = faults_so_far();
    for (size_t i = 0; i < size / sizeof *memory; i += step)
        memory[i] = 1;
    return faults_so_far() - before;
}

// A kernel takes the pages away, and the prefetch is there to spare the host their faults.
static void write_after_prefetch(void)
{
    enum { SIZE = 16 << 20, ROUNDS = 3 };
    gpu_start();
    __typeof__(&cuMemPrefetchAsync_v2) prefetch = DRIVER_FUNCTION(cuMemPrefetchAsync_v2);
    word *memory = gpu_managed(SIZE);
    long faults = 0;
    for (int round = 0; round < ROUNDS; round++) {
        gpu_add(NULL, memory, 0);
        REQUIRE(prefetch((CUdeviceptr)memory, SIZE, (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST, 0}, 0, NULL) ==
                CUDA_SUCCESS);
        gpu_sync();
        faults += faults_in_writing(memory, SIZE);
    }
    say("faults: %ld", faults);
}

static CUmemoryPool managed_pool(void)
{
    CUmemPoolProps properties = {CU_MEM_ALLOCATION_TYPE_MANAGED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemoryPool pool;
    REQUIRE(DRIVER_FUNCTION(cuMemPoolCreate)(&pool, &properties) == CUDA_SUCCESS);
    return pool;
}

// Neighbours differ in their rights, so that none merge.
static size_t make_own_mappings(size_t wanted)
{
    size_t made = 0;
    while (made < wanted && mmap(NULL, (size_t)getpagesize(), made % 2 ? PROT_READ : PROT_NONE,
                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
        made++;
    return made;
}

// Each batch has another size, so its blocks begin and end at new places: more in all than a process has mappings.
static void short_lived_pool_blocks(void)
{
    enum { BATCH = 5000, SMALLEST = 8 << 10, LARGEST = 512 << 10, OWN_MAPPINGS = 10000 };
    static CUdeviceptr blocks[BATCH];
    gpu_start();
    __typeof__(&cuMemAllocFromPoolAsync) allocate = DRIVER_FUNCTION(cuMemAllocFromPoolAsync);
    __typeof__(&cuMemFreeAsync) release = DRIVER_FUNCTION(cuMemFreeAsync);
    CUmemoryPool pool = managed_pool();
    unsigned sum = 0;
    for (size_t size = SMALLEST; size <= LARGEST; size *= 2) {
        for (size_t i = 0; i < BATCH; i++)
            REQUIRE(allocate(&blocks[i], size, pool, NULL) == CUDA_SUCCESS);
        gpu_sync();
        word *counter = (word *)blocks[0];
        *counter = 0;
        gpu_add(NULL, counter, 0);
        gpu_sync();
        sum += *counter;
        gpu_add(NULL, counter, 0);
        for (size_t i = 0; i < BATCH; i++)
            REQUIRE(release(blocks[i], NULL) == CUDA_SUCCESS);
        gpu_sync();
    }
    say("sum %u", sum);
    say("%zu mappings of the program's own", make_own_mappings(OWN_MAPPINGS));
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(write_after_prefetch),
        CASE(short_lived_pool_blocks),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
