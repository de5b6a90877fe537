// Asynchronous copies to and from pinned memory, and what programs do meanwhile. The random programs of tests/rules
// have the shapes of copies and the order of streams; these cases have the rest.
#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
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

static CUgraphExec end_capture(void)
{
    CUgraph graph;
    CUgraphExec executable;
    MUST(cuStreamEndCapture(stream, &graph));
    MUST(cuGraphInstantiate(&executable, graph, 0));
    return executable;
}

static void begin_capture(void)
{
    gpu_delay(stream);
    gpu_sync();
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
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

static sem_t called_back;

static void peek(void *target)
{
    say("callback read %d", *(byte *)target);
}

static void post(void *semaphore)
{
    sem_post(semaphore);
}

static void call_back(CUstream in, byte *target)
{
    sem_init(&called_back, 0, 0);
    MUST(cuLaunchHostFunc(in, peek, (void *)target));
    MUST(cuLaunchHostFunc(in, post, &called_back));
}

static void await_callback(void)
{
    while (sem_wait(&called_back) != 0)
        continue;
}

// A callback's legal touch does not hide the next one.
static void callback_between_two_downloads(void)
{
    start();
    byte *target = gpu_pinned(100);
    download(target, 100);
    call_back(stream, target);
    MUST(cuMemsetD8Async(source, ARRIVED + 1, 100, stream));
    download(target, 100);
    await_callback();
    read_early(target);
}

static void callback_in_another_stream(void)
{
    start();
    byte *target = gpu_pinned(100);
    CUstream other = gpu_stream();
    download(target, 100);
    gpu_missing_sync();
    call_back(other, target);
    await_callback();
    gpu_sync();
}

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

// ---- Correct programs. ----

static void stamp(void *bytes)
{
    ++*(byte *)bytes;
}

// Each callback fills the source of the copy behind it.
static void callbacks_feed_uploads(void)
{
    start();
    byte *bytes = gpu_pinned(100);
    for (size_t i = 0; i < 5; i++) {
        MUST(cuLaunchHostFunc(stream, stamp, (void *)bytes));
        MUST(cuMemcpyHtoDAsync(sink + i, (void *)bytes, 1, stream));
    }
    say_uploaded(2);
}

static void callback_tells_the_host(void)
{
    start();
    byte *target = gpu_pinned(100);
    download(target, 100);
    call_back(stream, target);
    await_callback();
    say("read %d", *target);
}

static void host_node_between_copies(void)
{
    start();
    byte *bytes = gpu_pinned(100);
    begin_capture();
    download(bytes, 100);
    MUST(cuLaunchHostFunc(stream, stamp, (void *)bytes));
    upload(bytes, 100);
    CUgraphExec graph = end_capture();
    for (int i = 0; i < 3; i++)
        MUST(cuGraphLaunch(graph, stream));
    say_uploaded(0);
}

static void kernel_tells_the_host(void)
{
    start();
    byte *target = gpu_pinned(2 * PAGE);
    word *flag = gpu_pinned_word();
    download(target, 100);
    gpu_add(stream, flag, 0);
    while (!*flag)
        sleep_ms(1);
    say("read %d", *target);
    gpu_sync();
}

static int set_stored_flag(const struct umguard_sim_launch *launch)
{
    *(word *)launch->reach(**(void ***)launch->arguments[0]) = 1;
    return 0;
}

// The kernel behind the download finds the flag through a structure on the device. Returns the flag.
static word *download_then_stored_flag(byte *target)
{
    word *flag = gpu_pinned_word();
    CUdeviceptr structure = gpu_device(sizeof flag);
    MUST(cuMemcpyHtoD(structure, &flag, sizeof flag));
    gpu_sync();
    for (int i = 0; i < 4; i++)
        gpu_delay(stream);
    download(target, 100);
    gpu_run(stream, "set_stored_flag", set_stored_flag, 1, (size_t[]){sizeof structure}, (void *[]){&structure});
    return flag;
}

static void kernel_with_a_stored_flag_tells_the_host(void)
{
    start();
    byte *target = gpu_pinned(2 * PAGE);
    for (word *flag = download_then_stored_flag(target); !*flag;)
        sleep_ms(1);
    say("read %d", *target);
    gpu_sync();
}

// With the schedule `lazy`, the download is still under way at the read.
static void stored_flag_is_not_awaited(void)
{
    start();
    byte *target = gpu_pinned(2 * PAGE);
    download_then_stored_flag(target);
    read_early(target);
}

// The kernel was launched before the flag's address went to the device, so it has not told the host.
static void flag_is_stored_too_late(void)
{
    start();
    byte *target = gpu_pinned(2 * PAGE);
    word *flag = gpu_pinned_word();
    download(target, 100);
    gpu_delay(stream);
    MUST(cuMemcpyHtoDAsync(gpu_device(sizeof flag), &flag, sizeof flag, gpu_stream()));
    sleep_ms(200);
    read_early(target);
}

// Another stream sets the flag once the download is complete.
static void download_then_flag(byte *target, word *flag)
{
    CUstream other = gpu_stream();
    CUevent event = gpu_event();
    download(target, 100);
    MUST(cuEventRecord(event, stream));
    MUST(cuStreamWaitEvent(other, event, 0));
    gpu_add(other, flag, 0);
}

static void kernel_in_another_stream_tells_the_host(void)
{
    start();
    byte *target = gpu_pinned(2 * PAGE);
    word *flag = gpu_pinned_word();
    download_then_flag(target, flag);
    while (!*flag)
        sleep_ms(1);
    say("read %d", *target);
    gpu_sync();
}

static void flag_in_another_stream_is_not_awaited(void)
{
    start();
    byte *target = gpu_pinned(2 * PAGE);
    word *flag = gpu_pinned_word();
    gpu_add(stream, (word *)sink, 25 * SLOW_US);
    download_then_flag(target, flag);
    read_early(target);
}

// The graph is still running when the host reads.
static void graph_tells_the_host(void)
{
    start();
    byte *target = gpu_pinned(2 * PAGE);
    word *flag = gpu_pinned_word();
    sem_init(&called_back, 0, 0);
    for (int by_kernel = 0; by_kernel < 2; by_kernel++) {
        begin_capture();
        download(target, 100);
        if (by_kernel)
            gpu_add(stream, flag, 0);
        else
            MUST(cuLaunchHostFunc(stream, post, &called_back));
        gpu_add(stream, (word *)sink, 5 * SLOW_US);
        MUST(cuGraphLaunch(end_capture(), stream));
        while (by_kernel ? !*flag : sem_trywait(&called_back) != 0)
            sleep_ms(1);
        say("read %d", *target);
    }
    gpu_sync();
}

// The graph ends only after the host has read.
static void graph_waits_for_the_host(void)
{
    start();
    byte *target = gpu_pinned(2 * PAGE);
    word *flags = gpu_pinned(2 * PAGE);
    CUevent event = gpu_event();
    begin_capture();
    download(target, 100);
    MUST(cuEventRecordWithFlags(event, stream, CU_EVENT_RECORD_EXTERNAL));
    gpu_await(stream, flags + 1000, flags + 1001, 20000);
    MUST(cuGraphLaunch(end_capture(), stream));
    MUST(cuEventSynchronize(event));
    say("read %d", *target);
    flags[1000] = 1;
    gpu_sync();
    say("released %u", flags[1001]);
}

// Giving up on one wait for a stream does not give up on the next.
static void download_behind_a_wait_for_the_host(void)
{
    start();
    byte *first = gpu_pinned(2 * PAGE), *second = gpu_pinned(2 * PAGE);
    word *flags = gpu_pinned(2 * PAGE);
    sem_init(&called_back, 0, 0);
    begin_capture();
    download(first, 100);
    MUST(cuLaunchHostFunc(stream, post, &called_back));
    gpu_await(stream, flags + 1100, flags + 1101, 20000);
    download(second + PAGE, 100);
    MUST(cuGraphLaunch(end_capture(), stream));
    await_callback();
    say("read %d", *first);
    flags[1100] = 1;
    read_early(second + PAGE);
}

static void download_behind_a_host_node(void)
{
    start();
    byte *target = gpu_pinned(100);
    sem_init(&called_back, 0, 0);
    begin_capture();
    MUST(cuLaunchHostFunc(stream, post, &called_back));
    download(target, 100);
    MUST(cuGraphLaunch(end_capture(), stream));
    await_callback();
    read_early(target);
}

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

// ---- The options ----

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

// More legal stores than umguard will step over, and then maybe an illegal one.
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
        CASE(callback_between_two_downloads),
        CASE(callback_in_another_stream),
        CASE(kernel_is_given_it),
        CASE(callbacks_feed_uploads),
        CASE(callback_tells_the_host),
        CASE(host_node_between_copies),
        CASE(kernel_tells_the_host),
        CASE(kernel_with_a_stored_flag_tells_the_host),
        CASE(stored_flag_is_not_awaited),
        CASE(flag_is_stored_too_late),
        CASE(kernel_in_another_stream_tells_the_host),
        CASE(flag_in_another_stream_is_not_awaited),
        CASE(graph_tells_the_host),
        CASE(graph_waits_for_the_host),
        CASE(download_behind_a_wait_for_the_host),
        CASE(download_behind_a_host_node),
        CASE(blocking_copy_is_the_sync),
        CASE(source_is_read_during_the_call),
        CASE(copy_is_refused),
        CASE(pool_recycles_by_event),
        CASE(reset_with_a_copy_in_flight),
        CASE(managed_race),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
