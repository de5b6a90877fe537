#include "tools/umguard/info/specimen.h"

#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/info/libcuda.h"

enum { WORDS = 256, SIMULATED_MICROSECONDS = 40000 };

// words[i] = 3 * words[i] + 1, after 50 million cycles, so that a host that does not wait reads old data. Drivers
// compile PTX for any later GPU, and this version and target date from CUDA 5.5 and the first Kepler.
static const char ptx[] = ".version 3.2\n"
                          ".target sm_30\n"
                          ".address_size 64\n"
                          ".visible .entry " SPECIMEN_KERNEL "(.param .u64 words)\n"
                          "{\n"
                          "    .reg .pred early;\n"
                          "    .reg .u32 index, word;\n"
                          "    .reg .u64 start, spent, address;\n"
                          "    mov.u64 start, %clock64;\n"
                          "spin:\n"
                          "    mov.u64 spent, %clock64;\n"
                          "    sub.u64 spent, spent, start;\n"
                          "    setp.lt.u64 early, spent, 50000000;\n"
                          "    @early bra spin;\n"
                          "    ld.param.u64 address, [words];\n"
                          "    mov.u32 index, %tid.x;\n"
                          "    mad.wide.u32 address, index, 4, address;\n"
                          "    ld.u32 word, [address];\n"
                          "    mad.lo.u32 word, word, 3, 1;\n"
                          "    st.u32 [address], word;\n"
                          "    ret;\n"
                          "}\n";

// The same for the simulated driver, which runs no PTX.
static int simulate_kernel(const struct umguard_sim_launch *launch)
{
    uint32_t *words = *(uint32_t **)launch->arguments[0];
    usleep(SIMULATED_MICROSECONDS);
    for (unsigned i = 0; i < launch->block[0]; i++)
        words[i] = 3 * words[i] + 1;
    return 0;
}

static void require_success(const struct libcuda *driver, const char *call, cu_result result)
{
    if (result != DRV_SUCCESS)
        errx(STATUS_FAILED, "%s", libcuda_describe_failure(driver, call, result));
}

#define CALL(driver, name, ...) require_success(driver, #name, (driver)->name(__VA_ARGS__))

static cu_function load_kernel(const struct libcuda *driver, int ordinal)
{
    if (driver->register_kernel)
        driver->register_kernel(SPECIMEN_KERNEL, simulate_kernel, (size_t[]){sizeof(cu_pointer)}, 1, NULL);
    cu_device device = 0;
    cu_context context = NULL;
    cu_module module = NULL;
    cu_function kernel = NULL;
    CALL(driver, cuInit, 0);
    CALL(driver, cuDeviceGet, &device, ordinal);
    CALL(driver, cuDevicePrimaryCtxRetain, &context, device);
    CALL(driver, cuCtxSetCurrent, context);
    CALL(driver, cuModuleLoadData, &module, ptx);
    CALL(driver, cuModuleGetFunction, &kernel, module, SPECIMEN_KERNEL);
    return kernel;
}

static unsigned count_wrong(const volatile uint32_t *words)
{
    unsigned wrong = 0;
    for (uint32_t i = 0; i < WORDS; i++)
        wrong += words[i] != 3 * i + 1;
    return wrong;
}

int specimen_main(int argc, char **argv)
{
    if (argc != 4)
        command_misused("info", "the specimen is for 'umguard info --self-test' to run");
    struct libcuda driver;
    const char *missing = libcuda_open(&driver);
    if (missing)
        errx(STATUS_FAILED, "%s", missing);
    cu_function kernel = load_kernel(&driver, (int)strtol(argv[3], NULL, 10));

    // With "pinned", the kernel works on device memory, and its result is downloaded.
    bool pinned = strcmp(argv[2], "pinned") == 0;
    const size_t size = WORDS * sizeof(uint32_t);
    cu_pointer address = 0;
    void *memory = NULL;
    if (pinned) {
        CALL(&driver, cuMemAlloc_v2, &address, size);
        CALL(&driver, cuMemAllocHost_v2, &memory, size);
    } else {
        CALL(&driver, cuMemAllocManaged, &address, size, DRV_ATTACH_GLOBAL);
    }
    uint32_t *words = pinned ? memory : (uint32_t *)address;
    for (uint32_t i = 0; i < WORDS; i++)
        words[i] = i;

    if (pinned)
        CALL(&driver, cuMemcpyHtoD_v2, address, words, size);
    CALL(&driver, cuLaunchKernel, kernel, 1, 1, 1, WORDS, 1, 1, 0, NULL, (void *[]){&address}, NULL);
    if (pinned)
        CALL(&driver, cuMemcpyDtoHAsync_v2, words, address, size, NULL);
    fputs(SPECIMEN_LAUNCHED, stdout);
    fflush(stdout);
    if (strcmp(argv[1], "correct") == 0)
        CALL(&driver, cuCtxSynchronize);
    unsigned wrong = count_wrong(words);

    CALL(&driver, cuCtxSynchronize);
    CALL(&driver, cuMemFree_v2, address);
    if (wrong)
        printf("%u of %d words are wrong\n", wrong, WORDS);
    else
        fputs(&SPECIMEN_SUCCEEDED[strlen(SPECIMEN_LAUNCHED)], stdout);
    return wrong ? STATUS_FAILED : 0;
}
