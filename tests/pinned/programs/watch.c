// Programs that are reported or not, as `watch` and `strict` say.
#include <string.h>
#include <sys/mman.h>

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

static void result_is_read(void)
{
    start();
    word *result = gpu_pinned_word();
    gpu_add(stream, result, SLOW_US);
    read_early((byte *)result);
}

static void result_and_download_are_read(void)
{
    start();
    for (volatile int round = 0; round < 2; round++) {
        word *result = gpu_pinned_word();
        if (round)
            download((byte *)result, sizeof *result);
        else
            gpu_add(stream, result, SLOW_US);
        read_early((byte *)result);
    }
}

// The kernel's claim has the same bytes as the download's.
static void download_and_kernel_share_it(void)
{
    start();
    word *result = gpu_pinned_word();
    download((byte *)result, sizeof *result);
    gpu_add(stream, result, 0);
    read_early((byte *)result);
}

// The first kernel outlasts wait_limit, but it has no pinned memory through which to wait for the host.
static void slow_kernel_comes_first(void)
{
    start();
    word *result = gpu_pinned_word();
    gpu_add(stream, (word *)sink, 600000);
    for (int round = 0; round < 3; round++) {
        gpu_add(stream, result, SLOW_US);
        read_early((byte *)result);
    }
}

static void timing_shows_the_end(void)
{
    start();
    byte *target = gpu_pinned(PAGE);
    CUevent ends[2];
    for (int i = 0; i < 2; i++) {
        MUST(cuEventCreate(&ends[i], CU_EVENT_DEFAULT));
        download(target, PAGE);
        MUST(cuEventRecord(ends[i], stream));
    }
    for (float time; cuEventElapsedTime(&time, ends[0], ends[1]) != CUDA_SUCCESS;)
        sleep_ms(1);
    say("read %d", *target);
}

static void takes_turns_with_kernels(void)
{
    start();
    unsigned answers = 0;
    for (int round = 0; round < 50; round++) {
        word *box = gpu_pinned(2 * sizeof *box);
        gpu_delay(stream);
        gpu_await(stream, box, box + 1, 5000);
        gpu_delay(stream);
        box[0] = 1;
        gpu_sync();
        answers += box[1];
    }
    say("answers %u", answers);
}

// No hook sees the call, so the kernel finds the page as umguard has left it.
static void write_raw_beside(size_t offset)
{
    enum { PIECE = 3 * PAGE + 512 };
    start();
    byte *pool = gpu_pinned(DEVICE_SIZE);
    download(pool + offset, PIECE);
    say("wrote %ld", unhooked_write(memfd_create("log", 0), pool + offset + PIECE, 100));
    gpu_sync();
}

static void raw_call_beside_a_piece(void)
{
    write_raw_beside(512);
}

static void raw_call_beside_the_first_piece(void)
{
    write_raw_beside(0);
}

// More legal touches than report mode steps through.
static void rest_of_a_buffer_is_used(void)
{
    start();
    byte *buffer = gpu_pinned(PAGE);
    download(buffer, 100);
    for (int i = 100; i < PAGE; i++)
        buffer[i] = 1;
    gpu_sync();
    say("read %d and %d", buffer[0], buffer[PAGE - 1]);
}

static void freed_in_flight(void)
{
    start();
    byte *bytes = gpu_pinned(PAGE);
    bytes[0] = 3;
    upload(bytes, PAGE);
    MUST(cuMemFreeHost((void *)bytes));
    say_uploaded(0);
}

static void piece_is_read(void)
{
    enum { LARGEST_PAGE = 64 << 10 };
    start();
    byte *pool = gpu_pinned(DEVICE_SIZE);
    download(pool + 512, 3 * LARGEST_PAGE);
    read_early(pool + LARGEST_PAGE);
}

// Forwards from before an upload's source, and then backwards from behind it.
static void pool_is_filled_into_a_piece(void)
{
    enum { RECORD = 64, RECORDS = 1000, UPLOADED = 500 };
    static const char record[RECORD] = {9};
    start();
    for (int step = 1; step >= -1; step -= 2) {
        char *pool = gpu_pinned(RECORDS * RECORD);
        upload((byte *)pool + UPLOADED * RECORD, RECORD);
        for (int i = step > 0 ? 0 : RECORDS - 1; i >= 0 && i < RECORDS; i += step)
            memcpy(pool + i * RECORD, record, RECORD);
        say_uploaded(0);
    }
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
        CASE(result_is_read),
        CASE(result_and_download_are_read),
        CASE(takes_turns_with_kernels),
        CASE(raw_call_beside_a_piece),
        CASE(raw_call_beside_the_first_piece),
        CASE(rest_of_a_buffer_is_used),
        CASE(freed_in_flight),
        CASE(piece_is_read),
        CASE(pool_is_filled_into_a_piece),
        CASE(download_and_kernel_share_it),
        CASE(slow_kernel_comes_first),
        CASE(timing_shows_the_end),
        CASE(managed_race),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
