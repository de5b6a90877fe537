// A driver-API program that takes the steps named by its arguments. It needs no CUDA toolkit to build.
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "tools/umguard/info/libcuda.h"

#define CHECK(call) ((call) == DRV_SUCCESS ? (void)0 : errx(1, "%s failed", #call))

static const char ptx[] = ".version 3.2\n.target sm_30\n.address_size 64\n.visible .entry idle() { ret; }\n";

static struct libcuda driver;
static cu_function kernel;
static int *managed;
static volatile size_t copy_size = 64;

static void start(void)
{
    const char *missing = libcuda_open(&driver);
    if (missing)
        errx(1, "%s", missing);
    cu_device device = 0;
    cu_context context = NULL;
    cu_module module = NULL;
    cu_pointer address = 0;
    CHECK(driver.cuInit(0));
    CHECK(driver.cuDeviceGet(&device, 0));
    CHECK(driver.cuDevicePrimaryCtxRetain(&context, device));
    CHECK(driver.cuCtxSetCurrent(context));
    CHECK(driver.cuModuleLoadData(&module, ptx));
    CHECK(driver.cuModuleGetFunction(&kernel, module, "idle"));
    CHECK(driver.cuMemAllocManaged(&address, 4096, DRV_ATTACH_GLOBAL)); // the allocation
    managed = (int *)address;
}

static void launch(void)
{
    CHECK(driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL)); // the launch
}

static void read_early(void)
{
    launch();
    printf("%d\n", managed[0]); // the bad read
}

static void write_early(void)
{
    launch();
    managed[1] = 1; // the bad write
}

static void copy_early(void)
{
    char copy[64];
    launch();
    memcpy(copy, managed, copy_size); // the bad copy
}

static void touch_after_sync(void)
{
    launch();
    CHECK(driver.cuCtxSynchronize());
    managed[0]++;
} // the end of the legal touch

static void write_read_only(void)
{
    int *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = 1; // the protected write
}

static void write_unmapped(void)
{
    int *page = mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(page, 4096);
    *page = 1; // the wild write
}

static const struct {
    const char *name;
    void (*take)(void);
} steps[] = {{"start", start},        {"read", read_early},        {"write", write_early},
             {"copy", copy_early},    {"legal", touch_after_sync}, {"protected", write_read_only},
             {"wild", write_unmapped}};

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        for (size_t step = 0; step < sizeof steps / sizeof *steps; step++)
            if (strcmp(argv[i], steps[step].name) == 0)
                steps[step].take();
    return 0;
}
