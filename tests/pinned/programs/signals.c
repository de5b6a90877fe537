// Programs that learn from a callback, a flag or an event in a graph that a copy is complete, or wrongly think so.
#include <semaphore.h>

#include "copies.h"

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

// A graph that only copies pinned memory sets no flag, however long ago it ran.
static void graph_of_a_copy_tells_nothing(void)
{
    start();
    byte *target = gpu_pinned(2 * PAGE), *other = gpu_pinned(2 * PAGE);
    begin_capture();
    MUST(cuMemcpyHtoDAsync(sink, (void *)other, 100, stream));
    CUgraphExec graph = end_capture();
    download(target, 100);
    MUST(cuGraphLaunch(graph, stream));
    sleep_ms(200);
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

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(callback_between_two_downloads),
        CASE(callback_in_another_stream),
        CASE(callbacks_feed_uploads),
        CASE(callback_tells_the_host),
        CASE(host_node_between_copies),
        CASE(kernel_tells_the_host),
        CASE(kernel_with_a_stored_flag_tells_the_host),
        CASE(stored_flag_is_not_awaited),
        CASE(flag_is_stored_too_late),
        CASE(kernel_in_another_stream_tells_the_host),
        CASE(flag_in_another_stream_is_not_awaited),
        CASE(graph_of_a_copy_tells_nothing),
        CASE(graph_tells_the_host),
        CASE(graph_waits_for_the_host),
        CASE(download_behind_a_wait_for_the_host),
        CASE(download_behind_a_host_node),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
