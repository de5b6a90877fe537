// Touches of pinned memory that are legal, although no plain sync comes before them.
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "copies.h"

static void blocking_copy_is_the_sync(void)
{
    start();
    stream = NULL;
    byte *target = gpu_pinned(100);
    download(target, 100);
    say("read %d", (MUST(cuMemcpyDtoH((char[1]){0}, source, 1)), *target));
    MUST(cuMemcpyHtoD(sink, (void *)target, 100));
    *target = 1;
    say_uploaded(0);
}

static void source_is_read_during_the_call(void)
{
    start();
    byte *bytes = gpu_pinned(100);
    bytes[0] = 5;
    size_t size = 100, first = 0;
    MUST(cuMemcpyBatchAsync(&sink, &(CUdeviceptr){(CUdeviceptr)bytes}, &size, 1,
                            &(CUmemcpyAttributes){.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL}, &first,
                            1, stream));
    bytes[0] = 6;
    say_uploaded(0);
}

static void copy_is_refused(void)
{
    start();
    byte *target = gpu_pinned(100);
    say("result %d", cuMemcpyDtoHAsync((void *)target, source + DEVICE_SIZE - 1, 100, stream));
    say("read %d", *target);
}

// As PyTorch's allocator: a block is used again once a query of its event has succeeded.
static void pool_recycles_by_event(void)
{
    enum { BLOCKS = 3 };
    start();
    byte *blocks[BLOCKS];
    CUevent events[BLOCKS];
    for (size_t i = 0; i < BLOCKS; i++) {
        blocks[i] = gpu_pinned(128);
        events[i] = gpu_event();
    }
    for (size_t i = 0; i < 200; i++) {
        while (cuEventQuery(events[i % BLOCKS]) == CUDA_ERROR_NOT_READY)
            sched_yield();
        blocks[i % BLOCKS][0] = (unsigned char)i;
        MUST(cuMemcpyHtoDAsync(sink + i, (void *)blocks[i % BLOCKS], 1, stream));
        MUST(cuEventRecord(events[i % BLOCKS], stream));
    }
    say_uploaded(123);
}

static void reset_with_a_copy_in_flight(void)
{
    start();
    byte *page = page_map(PROT_READ | PROT_WRITE);
    MUST(cuMemHostRegister((void *)page, (size_t)getpagesize(), 0));
    upload(page, 100);
    MUST(cuDevicePrimaryCtxReset(0));
    page[0] = 1;
    say("folder %d", getcwd((char *)page, PAGE) != NULL);
}

// The bytes that went up have changed by the sync, and not by the host.
static void graph_uploads_and_then_downloads(void)
{
    start();
    byte *bytes = (byte *)gpu_pinned(PAGE) + 100;
    bytes[0] = 3;
    begin_capture();
    upload(bytes, 100);
    download(bytes, 100);
    MUST(cuGraphLaunch(end_capture(), stream));
    say_uploaded(0);
    say("read %d", *bytes);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(blocking_copy_is_the_sync), CASE(source_is_read_during_the_call), CASE(copy_is_refused),
        CASE(pool_recycles_by_event),    CASE(reset_with_a_copy_in_flight),    CASE(graph_uploads_and_then_downloads),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
