// The traffic model alone.
#include "tools/umguard/profile/traffic.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum { PAGE = 4096, KIB = 1024 };

static struct traffic *model;

static void drop(void)
{
    free(model);
}

TestSuite(traffic, .fini = drop);

static void make(size_t size, size_t page_size)
{
    model = calloc(1, traffic_footprint(size, page_size));
    traffic_init(model, size, page_size);
}

static struct cost touch(size_t start, size_t size, enum page_use use)
{
    struct cost cost = {0};
    traffic_touch(model, (struct extent){start, start + size}, use, &cost);
    return cost;
}

static struct flow launch(void)
{
    struct cost cost = {0};
    traffic_to_device(model, traffic_whole(model), &cost);
    return cost.to_device;
}

#define EXPECT_FLOW(actual, bytes_, transfers_)                                                          \
    do {                                                                                                 \
        struct flow got = (actual);                                                                      \
        cr_expect(got.bytes == (bytes_) && got.transfers == (transfers_), "%lu bytes in %lu", got.bytes, \
                  got.transfers);                                                                        \
    } while (0)

Test(traffic, the_sequence_that_a_cuda_6_profiler_showed)
{
    make(16384, PAGE);
    struct cost first = touch(0, 16384, USE_OVERWRITE);
    EXPECT_FLOW(first.to_host, 16384, 1);
    cr_expect_eq(first.overwritten, 16384);
    EXPECT_FLOW(launch(), 16384, 1);
    EXPECT_FLOW(touch(0, 1, USE_READ).to_host, 16384, 1);
    cr_expect_eq(touch(10000, 1, USE_READ).faults, 0);
    EXPECT_FLOW(launch(), 0, 0);
    struct cost third = touch(0, 1, USE_STORE);
    EXPECT_FLOW(third.to_host, 16384, 1);
    cr_expect_eq(third.overwritten, 0);
    cr_expect_eq(third.to_host.again, 16384);
    EXPECT_FLOW(launch(), 4096, 1);
}

Test(traffic, a_fetch_stays_within_its_block_and_the_allocation)
{
    make(130 * KIB, PAGE);
    EXPECT_FLOW(touch(70 * KIB, 1, USE_READ).to_host, 64 * KIB, 1);
    cr_expect_eq(traffic_state(model, 64 * KIB - 1), PAGE_ON_DEVICE);
    EXPECT_FLOW(touch(130 * KIB - 1, 1, USE_READ).to_host, PAGE, 1);
    cr_expect_eq(traffic_bytes_on_host(model), 66 * KIB);
    struct cost rest = touch(0, 130 * KIB, USE_READ);
    EXPECT_FLOW(rest.to_host, 64 * KIB, 1);
    cr_expect_eq(rest.faults, 1);
}

Test(traffic, each_run_of_written_pages_is_an_upload_of_limited_size)
{
    make(8 << 20, PAGE);
    touch(0, 2 * PAGE, USE_OVERWRITE);
    touch(3 * PAGE, 1, USE_STORE);
    touch(1 << 20, (4 << 20) + 1, USE_OVERWRITE);
    EXPECT_FLOW(launch(), 4 * PAGE + (4 << 20), 5);
    cr_expect_eq(traffic_bytes_on_host(model), 0);
}

Test(traffic, only_pages_that_are_replaced_unread_are_overwritten)
{
    make(5 * PAGE + 100, PAGE);
    cr_expect_eq(touch(1, 2 * PAGE - 1, USE_OVERWRITE).overwritten, PAGE, "the first page keeps a byte");
    cr_expect_eq(touch(2 * PAGE, 1, USE_READ).faults, 0);
    cr_expect_eq(touch(2 * PAGE, PAGE, USE_OVERWRITE).overwritten, 0, "it was read");
    cr_expect_eq(touch(3 * PAGE, 1, USE_STORE).overwritten, 0, "a store's reach is not known");
    cr_expect_eq(touch(4 * PAGE, PAGE + 100, USE_OVERWRITE).overwritten, 2 * PAGE);
    launch();
    touch(0, 1, USE_READ);
    cr_expect_eq(touch(PAGE, PAGE, USE_OVERWRITE).overwritten, 0, "it may have been read with no fault");
}

Test(traffic, a_first_store_needs_no_old_data_unless_some_was_uploaded)
{
    make(2 * PAGE, PAGE);
    cr_expect_eq(touch(8, 1, USE_INITIALIZE).overwritten, PAGE);
    launch();
    cr_expect_eq(touch(0, 2 * PAGE, USE_INITIALIZE).overwritten, PAGE);
}

Test(traffic, prefetches_move_just_their_pages)
{
    make(64 * KIB, PAGE);
    struct cost cost = {0};
    traffic_to_host(model, (struct extent){PAGE + 1, 2 * PAGE + 1}, &cost);
    EXPECT_FLOW(cost.to_host, 2 * PAGE, 1);
    EXPECT_FLOW(touch(0, 1, USE_STORE).to_host, 14 * PAGE, 2);
    touch(5 * PAGE, 1, USE_STORE);
    traffic_to_device(model, (struct extent){0, PAGE}, &cost);
    EXPECT_FLOW(cost.to_device, PAGE, 1);
    cr_expect_eq(traffic_bytes_on_host(model), 15 * PAGE);
    EXPECT_FLOW(launch(), PAGE, 1);
}

Test(traffic, pages_of_64_kib)
{
    make(100 * KIB, 64 * KIB);
    EXPECT_FLOW(touch(99 * KIB, 1, USE_STORE).to_host, 64 * KIB, 1);
    cr_expect_eq(traffic_bytes_on_host(model), 36 * KIB);
    EXPECT_FLOW(launch(), 64 * KIB, 1);
}
