// Programs that are reported or not, as `watch` and `strict` say.
#include "copies.h"

static void kernel_is_given_it(void)
{
    start();
    word *flag = gpu_pinned_word();
    gpu_add(stream, flag, SLOW_US);
    while (!*flag)
        sleep_ms(1);
    say("flag %u", *flag);
    gpu_sync();
}

static void managed_race(void)
{
    gpu_start();
    int concurrent;
    MUST(cuDeviceGetAttribute(&concurrent, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 0));
    say("concurrent %d", concurrent);
    word *counter = gpu_managed(64), *other = gpu_managed(64);
    gpu_add(NULL, counter, SLOW_US);
    *other = 1;
    gpu_sync();
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(kernel_is_given_it),
        CASE(managed_race),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
