// Touches that race with an asynchronous copy of pinned memory. The random programs of tests/rules have the shapes of
// copies and the order of streams; these cases have the other kinds of memory, copy and touch.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "copies.h"

static void download_is_read(void)
{
    start();
    byte *target = gpu_pinned(100);
    download(target, 100);
    read_early(target + 99);
}

static void upload_is_overwritten(void)
{
    start();
    byte *bytes = gpu_pinned(100);
    upload(bytes, 100);
    say("source %d", bytes[0]);
    overwrite_early(bytes, 50);
}

static void download_is_overwritten(void)
{
    start();
    byte *target = gpu_pinned(100);
    download(target, 100);
    gpu_missing_sync();
    *target = 1;
    gpu_sync();
    say("kept %d", *target);
}

static void copy_has_long_ended(void)
{
    start();
    byte *target = gpu_pinned(100);
    download(target, 100);
    sleep_ms(200);
    read_early(target);
}

static void event_is_recorded_too_soon(void)
{
    start();
    byte *target = gpu_pinned(100);
    CUevent event = gpu_event();
    MUST(cuEventRecord(event, stream));
    download(target, 100);
    MUST(cuEventSynchronize(event));
    read_early(target);
}

static void stream_is_destroyed(void)
{
    start();
    byte *target = gpu_pinned(100);
    download(target, 100);
    MUST(cuStreamDestroy(stream));
    read_early(target);
}

static void *download_in_own_stream(void *target)
{
    gpu_join();
    stream = CU_STREAM_PER_THREAD;
    download(target, 100);
    return NULL;
}

static void another_thread_copies_in_its_own_stream(void)
{
    start();
    byte *target = gpu_pinned(100);
    thread_join(thread_start(download_in_own_stream, (void *)target));
    read_early(target);
}

static void fill_is_read(void)
{
    start();
    byte *target = gpu_pinned(100);
    gpu_delay(stream);
    MUST(cuMemsetD8Async((CUdeviceptr)target, 3, 50, stream));
    target[50] = 1;
    read_early(target + 49);
}

// The block is one that malloc maps by itself, and it starts 16 bytes into a page.
static void large_registered_block(void)
{
    start();
    byte *target = calloc(1, DEVICE_SIZE);
    MUST(cuMemHostRegister((void *)target, DEVICE_SIZE, 0));
    download(target, DEVICE_SIZE);
    read_early(target);
    MUST(cuMemHostUnregister((void *)target));
    free((void *)target);
}

static void registered_stack(void)
{
    start();
    byte target[3 * PAGE] = {0};
    MUST(cuMemHostRegister((void *)target, sizeof target, 0));
    download(target, sizeof target);
    read_early(target + sizeof target / 2);
    MUST(cuMemHostUnregister((void *)target));
}

static byte *register_part_of_a_page(void)
{
    byte *bytes = (byte *)page_map(PROT_READ | PROT_WRITE) + 64;
    MUST(cuMemHostRegister((void *)bytes, 100, 0));
    return bytes;
}

static void edge_page_is_copied_from(void)
{
    start();
    byte *target = register_part_of_a_page();
    download(target, 100);
    gpu_missing_sync();
    unsigned char copy[100];
    memcpy(copy, (void *)target, sizeof copy);
    say("read %d", copy[99]);
    gpu_sync();
}

static void edge_page_is_overwritten(void)
{
    start();
    byte *bytes = register_part_of_a_page();
    upload(bytes, 100);
    bytes[100] = bytes[-1] = 1;
    gpu_missing_sync();
    bytes[50] = 9;
    gpu_sync();
    say("done");
}

static void array_in_two_dimensions(void)
{
    start();
    CUarray array;
    MUST(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){16, 4, CU_AD_FORMAT_FLOAT, 1}));
    MUST(cuMemcpy2D(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                     .srcDevice = source,
                                     .srcPitch = 64,
                                     .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                     .dstArray = array,
                                     .WidthInBytes = 64,
                                     .Height = 4}));
    gpu_sync();
    byte *image = gpu_pinned(1000);
    gpu_delay(stream);
    MUST(cuMemcpy2DAsync(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_ARRAY,
                                          .srcArray = array,
                                          .dstMemoryType = CU_MEMORYTYPE_HOST,
                                          .dstHost = (void *)image,
                                          .dstXInBytes = 8,
                                          .dstY = 2,
                                          .dstPitch = 100,
                                          .WidthInBytes = 64,
                                          .Height = 4},
                         stream));
    image[207] = image[272] = image[608] = 1;
    read_early(image + 571);
}

static void last_of_a_batch(void)
{
    enum { MEMBERS = 40 };
    start();
    byte *block = gpu_pinned(MEMBERS * 20);
    CUdeviceptr targets[MEMBERS], sources[MEMBERS];
    size_t sizes[MEMBERS], first = 0;
    for (size_t i = 0; i < MEMBERS; i++) {
        targets[i] = (CUdeviceptr)(block + 20 * i);
        sources[i] = source;
        sizes[i] = 10;
    }
    gpu_delay(stream);
    MUST(cuMemcpyBatchAsync(targets, sources, sizes, MEMBERS,
                            &(CUmemcpyAttributes){.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM}, &first, 1,
                            stream));
    for (size_t i = 0; i < MEMBERS; i++)
        block[20 * i + 10] = 1;
    read_early((byte *)targets[MEMBERS - 1]);
}

// Until its launch, a captured copy claims nothing.
static void captured_upload(void)
{
    start();
    byte *bytes = gpu_pinned(100);
    begin_capture();
    upload(bytes, 100);
    bytes[0] = 1;
    CUgraphExec graph = end_capture();
    bytes[0] = 2;
    MUST(cuGraphLaunch(graph, stream));
    overwrite_early(bytes, 0);
}

static void updated_graph(void)
{
    start();
    byte *block = gpu_pinned(200);
    begin_capture();
    download(block, 100);
    CUgraphExec executable = end_capture();
    begin_capture();
    download(block + 100, 100);
    CUgraph graph;
    CUgraphExecUpdateResultInfo result;
    MUST(cuStreamEndCapture(stream, &graph));
    MUST(cuGraphExecUpdate(executable, graph, &result));
    MUST(cuGraphLaunch(executable, stream));
    block[0] = 1;
    read_early(block + 100);
}

static void freed_early(void)
{
    start();
    byte *bytes = gpu_pinned(100);
    bytes[0] = 5;
    upload(bytes, 100);
    gpu_missing_sync();
    MUST(cuMemFreeHost((void *)bytes));
    say_uploaded(0);
}

static void unregistered_early(void)
{
    start();
    byte *bytes = register_part_of_a_page();
    download(bytes, 100);
    gpu_missing_sync();
    MUST(cuMemHostUnregister((void *)bytes));
    say("read %d", *bytes);
}

static void received_into_an_upload(void)
{
    start();
    byte *bytes = gpu_pinned(100);
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0 && write(ends[0], "ab", 2) == 2);
    upload(bytes, 50);
    gpu_missing_sync();
    struct iovec pieces[] = {{(void *)(bytes + 50), 1}, {(void *)(bytes + 49), 1}};
    say("received %zd", recvmsg(ends[1], &(struct msghdr){.msg_iov = pieces, .msg_iovlen = 2}, 0));
    say_uploaded(49);
}

static void download_is_saved(void)
{
    start();
    byte *target = gpu_pinned(4 * PAGE);
    FILE *file = tmpfile();
    download(target, 4 * PAGE);
    gpu_missing_sync();
    say("wrote %zu", fwrite((void *)target, PAGE, 4, file));
    rewind(file);
    say("saved %d", fgetc(file));
}

// libc reads these bytes itself, in whole vectors.
static void download_is_compared(void)
{
    static const char zeros[64];
    start();
    byte *target = gpu_pinned(100);
    download(target, 100);
    gpu_missing_sync();
    say("differs %d", memcmp((void *)target, zeros, sizeof zeros) != 0);
}

static void download_is_printed(void)
{
    start();
    byte *target = gpu_pinned(PAGE);
    download(target + 40, 39);
    gpu_missing_sync();
    say("length %zu", strlen((char *)target + 40));
}

// The store begins on a free page, and its bytes on the next are being uploaded.
static void store_across_two_pages(void)
{
    start();
    byte *page = (byte *)gpu_pinned(2 * (size_t)getpagesize()) + getpagesize();
    upload(page, 1);
    gpu_missing_sync();
    typedef uint64_t loose __attribute__((aligned(1)));
    *(volatile loose *)(page - 3) = UINT64_MAX;
    say_uploaded(0);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(download_is_read),
        CASE(upload_is_overwritten),
        CASE(download_is_overwritten),
        CASE(copy_has_long_ended),
        CASE(event_is_recorded_too_soon),
        CASE(stream_is_destroyed),
        CASE(another_thread_copies_in_its_own_stream),
        CASE(fill_is_read),
        CASE(large_registered_block),
        CASE(registered_stack),
        CASE(edge_page_is_copied_from),
        CASE(edge_page_is_overwritten),
        CASE(array_in_two_dimensions),
        CASE(last_of_a_batch),
        CASE(captured_upload),
        CASE(updated_graph),
        CASE(freed_early),
        CASE(unregistered_early),
        CASE(received_into_an_upload),
        CASE(download_is_saved),
        CASE(download_is_compared),
        CASE(download_is_printed),
        CASE(store_across_two_pages),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
