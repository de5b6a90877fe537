// Correct programs, each with one thing that umguard cannot check. A comment marks the line that the summary must name.
#include <stdlib.h>

#include "tests/support/programs/gpu.h"

enum { SIZE = 1 << 16 };

static CUdeviceptr on_device;

static void start(void)
{
    gpu_start();
    on_device = gpu_device(SIZE);
}

static void *pinned(void)
{
    void *memory;
    MUST(cuMemAllocHost(&memory, SIZE)); // the pinned allocation
    return memory;
}

static void download(void *target, size_t size)
{
    MUST(cuMemcpyDtoHAsync(target, on_device, size, NULL)); // the download
    gpu_sync();
}

// The launches at the end are still in their lane.
static void none(void)
{
    start();
    CUdeviceptr counter;
    MUST(cuMemAllocManaged(&counter, 4, CU_MEM_ATTACH_GLOBAL)); // the managed allocation
    download(pinned(), SIZE);
    for (int i = 0; i < 50; i++)
        gpu_add(NULL, (word *)counter, 0);
}

static void edge(void)
{
    start();
    download((char *)pinned() + 256, 256);
}

// The second copy shows that the allocation is a pool, and opens the edge of the first.
static void edge_opens_later(void)
{
    start();
    char *pool;
    MUST(cuMemAllocHost((void **)&pool, 2 * SIZE));
    MUST(cuMemcpyDtoHAsync(pool, on_device, 64, NULL)); // the first piece
    download(pool + SIZE, SIZE);
}

static void small_registered(void)
{
    start();
    void *block = malloc(64);
    MUST(cuMemHostRegister(block, 64, 0));
    download(block, 64);
}

static void read_only(void)
{
    start();
    void *block = aligned_alloc(SIZE, SIZE);
    MUST(cuMemHostRegister(block, SIZE, CU_MEMHOSTREGISTER_READ_ONLY));
    MUST(cuMemcpyHtoDAsync(on_device, block, SIZE, NULL)); // the upload
    gpu_sync();
}

static void pageable(void)
{
    static char bytes[64];
    start();
    download(bytes, sizeof bytes);
}

static void launch(CUstream stream, void *counter)
{
    void *arguments[] = {&counter, &(unsigned long long){0}};
    MUST(cuLaunchKernel(gpu_add_kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL)); // the launch
}

static void kernel_given(void)
{
    start();
    launch(NULL, pinned());
    gpu_sync();
}

static void stored_pointer(void)
{
    start();
    void *flag = pinned();
    MUST(cuMemcpyHtoD(on_device, &flag, sizeof flag));
}

// It comes late, when launches have no stacks.
static void streams(void)
{
    start();
    for (int i = 0; i < 2000; i++)
        gpu_add(NULL, (word *)on_device, 0);
    gpu_sync();
    launch(gpu_stream(), (void *)on_device);
    launch(gpu_stream(), (char *)on_device + 64);
    gpu_sync();
}

static void many_downloads(void)
{
    start();
    void *target = pinned();
    for (double end = seconds_now() + 4; seconds_now() < end;)
        download(target, 4);
}

static void no_context(void)
{
    int count;
    MUST(cuInit(0));
    MUST(cuDeviceGetCount(&count));
    MUST(cuDeviceGetAttribute(&count, CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 0));
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(none),           CASE(edge),         CASE(small_registered), CASE(read_only),
        CASE(pageable),       CASE(kernel_given), CASE(stored_pointer),   CASE(streams),
        CASE(many_downloads), CASE(no_context),   CASE(edge_opens_later),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
