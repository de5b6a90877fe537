// The figures of whole programs.
#include <signal.h>

#include "tests/profile/profiled.h"

enum { PAGE = 4096, BLOCK = 65536 };

static void expect_place(json_t *place, const char *marker)
{
    EXPECT_STRING(place, "location", format("%s in main", marked_line("kernels/traffic.cu", marker)));
}

Test(profile, the_example_gives_what_a_cuda_6_profiler_showed)
{
    struct profiled run = profile_of(ARGS("kernels/traffic"));
    expect_status(&run.outcome, 0);
    cr_expect_str_eq(run.outcome.out, "read 1 and 1\n");
    EXPECT_NUMBER(run.document, "version", 1);
    EXPECT_BYTES(run.document, "totals", 3 * 16384, 16384 + 4096);
    EXPECT_NUMBER(run.document, "totals.to_host_transfers", 3);
    EXPECT_NUMBER(run.document, "totals.to_device_transfers", 2);

    const int figures[][2] = {{16384, 0}, {0, 16384}, {16384, 0}, {16384, 0}, {0, 4096}};
    EXPECT_SIZE(run.document, "allocations.0.sites", 5);
    for (int i = 0; i < 5; i++)
        EXPECT_BYTES(run.document, format("allocations.0.sites.%d", i), figures[i][0], figures[i][1]);
    EXPECT_STRING(run.document, "allocations.0.sites.1.name", "bump(char*)");
    expect_place(member(run.document, "allocations.0.sites.1"), "the first launch");

    EXPECT_SIZE(run.document, "waste", 1);
    EXPECT_STRING(run.document, "waste.0.kind", "overwritten");
    EXPECT_NUMBER(run.document, "waste.0.bytes", 16384);
    expect_place(member(run.document, "waste.0.site"), "the first fetch");
    expect_place(member(run.document, "waste.0.allocation"), "the allocation");
}

Test(profile, a_second_buffer_is_flagged_as_never_passed)
{
    json_t *document = profile_of(ARGS("kernels/traffic", "spare")).document;
    EXPECT_BYTES(document, "totals", 4 * 16384, 2 * 16384 + 4096);
    EXPECT_BYTES(document, "allocations.1", 16384, 16384);
    EXPECT_STRING(document, "allocations.0.passed", "yes");
    EXPECT_SIZE(document, "waste", 3);
    EXPECT_STRING(document, "waste.2.kind", "never-passed");
    EXPECT_NUMBER(document, "waste.2.bytes", 16384);
    expect_place(member(document, "waste.2.allocation"), "the second buffer");
}

Test(profile, a_buffer_that_bounces)
{
    json_t *document = profile_scene("bounce", 0);
    EXPECT_BYTES(document, "totals", 11 * BLOCK, 10 * PAGE);
    EXPECT_NUMBER(document, "totals.host_faults", 21);
    EXPECT_SIZE(document, "waste", 1);
    EXPECT_STRING(document, "waste.0.kind", "bouncing");
    EXPECT_NUMBER(document, "waste.0.bytes", 9 * (BLOCK + PAGE));
}

Test(profile, new_pages_on_each_iteration_are_no_waste)
{
    json_t *document = profile_scene("stream_through", 0);
    EXPECT_BYTES(document, "totals", 10 * BLOCK, 0);
    EXPECT_SIZE(document, "waste", 0);
}

Test(profile, plain_stores_count_as_overwriting_only_where_there_was_no_data)
{
    json_t *document = profile_scene("stores", 0);
    EXPECT_BYTES(document, "totals", 4 * BLOCK, 4 * BLOCK);
    EXPECT_NUMBER(document, "totals.host_faults", 4 * BLOCK / PAGE);
    EXPECT_NUMBER(document, "totals.overwritten_bytes", 2 * BLOCK);
}

Test(profile, io_and_memcpy_work_and_count)
{
    json_t *document = profile_scene("io", 0);
    EXPECT_BYTES(document, "totals", 3 * BLOCK, BLOCK + PAGE);
    EXPECT_STRING(document, "waste.0.site.name", "read");
    EXPECT_NUMBER(document, "waste.0.bytes", BLOCK);
    EXPECT_STRING(document, "waste.1.site.name", "memcpy");
    EXPECT_NUMBER(document, "waste.1.bytes", PAGE);
}

Test(profile, a_launch_takes_only_what_its_stream_can_see)
{
    json_t *document = profile_scene("attachments", 0);
    EXPECT_BYTES(document, "allocations.0", PAGE, 0);
    EXPECT_BYTES(document, "allocations.1", 4 * PAGE, 4 * PAGE);
    EXPECT_BYTES(document, "allocations.2", 4 * PAGE, 0);
}

Test(profile, an_illegal_touch_is_reported_cured_and_counted)
{
    struct profiled run = profile_of(ARGS("tests/profile/scenes", "illegal"));
    expect_status(&run.outcome, 66);
    expect_text(run.outcome.err, "SUMMARY: umguard: illegal-read");
    expect_text(run.outcome.err, marked_line("tests/profile/scenes.cu", "the touch"));
    EXPECT_BYTES(run.document, "totals", 2 * PAGE, PAGE);
}

Test(profile, scattered_stores_do_not_use_up_the_mappings)
{
    json_t *document = profile_scene("scatter", 0);
    EXPECT_BYTES(document, "totals", 288 << 20, 144 << 20);
    EXPECT_NUMBER(document, "totals.host_faults", (144 << 20) / PAGE);
}

Test(profile, threads_that_race_for_a_page_pay_for_it_once)
{
    json_t *document = profile_scene("threads", 0);
    EXPECT_BYTES(document, "totals", 16 * BLOCK, 16 * BLOCK);
    EXPECT_NUMBER(document, "totals.host_faults", 16 * BLOCK / PAGE);
}

Test(profile, touches_get_through_while_another_thread_launches)
{
    struct outcome outcome = run_profile(ARGS("--exitcode=0", build_path("tests/profile/scenes"), "contend"));
    expect_status(&outcome, 0);
    expect_text(outcome.err, "Total to device");
}

Test(profile, a_waiting_read_keeps_just_its_own_pages_open)
{
    EXPECT_BYTES(profile_scene("blocked", 0), "totals", 3 * BLOCK, PAGE);
}

Test(profile, an_allocation_on_reused_pages_starts_on_the_device)
{
    json_t *document = profile_scene("reuse", 0);
    EXPECT_BYTES(document, "totals", 600 * PAGE, 0);
    EXPECT_SIZE(document, "waste", 1);
    EXPECT_NUMBER(document, "waste.0.allocations", 600);
}

Test(profile, a_long_run_loses_nothing)
{
    json_t *document = profile_scene("many", 0);
    EXPECT_BYTES(document, "totals", 3000 * PAGE, 3000 * PAGE);
    EXPECT_NUMBER(document, "launches", 3000);
}

Test(profile, long_loops_take_little_room_in_the_journal)
{
    json_t *document = profile_scene("long_loops", 0);
    EXPECT_BYTES(document, "totals", 2 * BLOCK + 4 * 12000 * PAGE, 3 * PAGE + 3 * 12000 * PAGE);
    EXPECT_NUMBER(document, "totals.overwritten_bytes", 8000 * PAGE);
}

Test(profile, the_site_that_reaches_a_block_first_pays_for_it)
{
    json_t *document = profile_scene("turns", 0);
    EXPECT_BYTES(document, "allocations.0.sites.0", 2 * BLOCK, 0);
    EXPECT_NUMBER(document, "allocations.0.sites.0.host_faults", 4);
    EXPECT_BYTES(document, "allocations.0.sites.1", 2 * BLOCK, 0);
}

Test(profile, each_process_that_starts_cuda_is_counted_once)
{
    json_t *document = profile_scene("forks", 0);
    EXPECT_NUMBER(document, "processes", 2);
    EXPECT_BYTES(document, "totals", 3 * PAGE, 3 * PAGE);
}

Test(profile, a_killed_program_leaves_its_profile)
{
    struct profiled run = profile_of(ARGS("tests/profile/scenes", "killed"));
    cr_expect_eq(run.outcome.signal, SIGKILL);
    EXPECT_NUMBER(run.document, "signal", SIGKILL);
    EXPECT_BYTES(run.document, "totals", PAGE, PAGE);
    expect_text(json_string_value(member(run.document, "sites.0.location")), "scenes.cu:");
}

Test(profile, a_fault_that_opening_cannot_end_is_a_crash)
{
    cr_expect_eq(profile_of(ARGS("tests/profile/scenes", "jump")).outcome.signal, SIGSEGV);
}

Test(profile, what_a_graphs_kernel_is_given_counts_as_passed)
{
    json_t *document = profile_scene("graph", 0);
    EXPECT_BYTES(document, "totals", PAGE, PAGE);
    EXPECT_NUMBER(document, "launches", 1);
    EXPECT_STRING(document, "allocations.0.passed", "yes");
    EXPECT_SIZE(document, "waste", 1);
    EXPECT_STRING(document, "waste.0.kind", "overwritten");
}

Test(profile, prefetches_move_pages_without_faults)
{
    json_t *document = profile_scene("prefetches", 0);
    EXPECT_BYTES(document, "totals", BLOCK + PAGE, PAGE);
    EXPECT_STRING(document, "sites.0.kind", "prefetch");
    EXPECT_NUMBER(document, "sites.0.host_faults", 0);
}
