// Built with AddressSanitizer, which intercepts the same calls and signals as umguard and must go on finding its bugs.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/support/programs/gpu.h"

static void *(*volatile copy)(void *, const void *, size_t) = memcpy;
static word *counter;

static void *touch_in_thread(void *unused)
{
    gpu_join();
    gpu_touch_early(counter);
    return unused;
}

static void touches(void)
{
    counter = gpu_start_and_touch();
    thread_join(thread_start(touch_in_thread, NULL));
    gpu_add(NULL, counter, SLOW_US);
    gpu_missing_sync();
    unsigned value;
    copy(&value, (void *)counter, sizeof value);
    say("copied %u", value);
}

static void heap_overflow(void)
{
    touches();
    void *small = malloc(8);
    copy(small, (void *)counter, 16);
    free(small);
}

static void wild_write(void)
{
    touches();
    *(word *)page_map(PROT_NONE) = 1;
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {CASE(touches), CASE(heap_overflow), CASE(wild_write)};
    return program_run(cases, COUNT(cases), argc, argv);
}
