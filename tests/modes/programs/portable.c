// Programs that ask what kind of device they have, and go by the answer.
#include "tests/support/programs/gpu.h"

static int attribute(CUdevice_attribute which)
{
    int value = 0;
    cuDeviceGetAttribute(&value, which, 0);
    return value;
}

static void asks(void)
{
    gpu_start();
    say("concurrent %d", attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS));
    say("pageable %d", attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS));
    say("page tables %d", attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES));
    say("direct %d", attribute(CU_DEVICE_ATTRIBUTE_DIRECT_MANAGED_MEM_ACCESS_FROM_HOST));
}

// As the CUDA runtime does when it starts.
static void read_every_attribute(void)
{
    for (int which = 1; which < CU_DEVICE_ATTRIBUTE_MAX; which++)
        attribute(which);
}

// Correct on every device. The kernel ends only once the host has set its flag.
static void flag_in_managed_memory_where_allowed(void)
{
    gpu_start();
    read_every_attribute();
    word *flag = attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) ? gpu_managed(4) : gpu_pinned_word();
    word *seen = gpu_pinned_word();
    *flag = 0;
    gpu_await(NULL, flag, seen, 8000);
    *flag = 1;
    gpu_sync();
    say("seen %u", *seen);
}

static void never_asks_and_lacks_a_sync(void)
{
    gpu_start();
    attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    read_every_attribute();
    read_every_attribute();
    word *counter = gpu_managed(4);
    *counter = 0;
    gpu_add(NULL, counter, 30 * SLOW_US);
    say("counter %u", *counter);
}

static void asks_and_lacks_a_sync_after_many_kernels(void)
{
    gpu_start();
    attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);
    word *counters = gpu_managed(8);
    counters[0] = counters[1] = 0;
    // A run of kernels that are all alike, and then one of kernels that differ.
    for (int i = 0; i < 80; i++)
        gpu_add(NULL, &counters[i < 56 ? 0 : i % 2], SLOW_US);
    say("counter %u", counters[0] + counters[1]);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {CASE(asks), CASE(flag_in_managed_memory_where_allowed),
                                                CASE(never_asks_and_lacks_a_sync),
                                                CASE(asks_and_lacks_a_sync_after_many_kernels)};
    return program_run(cases, COUNT(cases), argc, argv);
}
