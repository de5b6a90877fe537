// mode=share, on the cases of programs/share.c.
#include "tests/support/trial.h"

#define CASE_OF(name, ...) (&(struct trial){.argv = PROGRAM("share", name), __VA_ARGS__})

#define SHARED(name, out, ...)                                        \
    Test(share, name)                                                 \
    {                                                                 \
        const struct trial *trial = CASE_OF(#name, __VA_ARGS__);      \
        EACH_SETUP(setup, trial)                                      \
            expect_silent(expect_output(trial, setup, "share", out)); \
    }

SHARED(work_on_another_allocation, "sum 3\nreleased 1\n")
SHARED(later_work_in_the_stream, "result 1\nreleased 1\n")
SHARED(system_calls_on_another_allocation, "passed 5\nreleased 1\n")
SHARED(read_of_a_copys_source, "source 0\nreleased 1\n")
SHARED(callback_while_another_stream_works, "callback 11\ncallback 22\nreleased 1\n")
SHARED(host_node_between_kernels, "callback 11\nresult 12\n")
SHARED(condition_in_managed_memory, "released 1\n")

SHARED(argument_inside_an_allocation, "result 1\n")
SHARED(argument_at_an_allocations_end, "result 1\n", .where = ON_SIMULATOR)
SHARED(argument_inside_a_structure, "result 1\n", .where = ON_SIMULATOR)
SHARED(kernels_in_two_streams, "result 1\n")
SHARED(operands_of_copies_and_fills, "result 1\n")
SHARED(node_of_a_graph, "result 1\n")
SHARED(kernel_behind_a_callback, "result 1\n")
SHARED(system_call_on_a_result, "result 1\n")

SHARED(variable, "result 1\n", .where = ON_LIMITED_DEVICES)
SHARED(hints_and_attachments, "result 1\n")
SHARED(asks_for_concurrent_access, "concurrent 1\n", .options = "present=full")

static void expect_one_message(const struct trial *trial, const char *out, const char *message)
{
    EACH_SETUP(setup, trial) {
        struct run run = expect_output(trial, setup, "share", out);
        EXPECT(run, count_of(run.err, "umguard:") == 1 && contains(run.err, message));
    }
}

Test(share, system_call_follows_a_pointer)
{
    expect_one_message(CASE_OF("system_call_follows_a_pointer"), "first lo\n", "ioctl failed with EFAULT");
}

Test(share, a_kernel_that_waits_for_the_host_is_told_once_and_later_ones_are_waited_for)
{
    expect_one_message(CASE_OF("kernel_waits_for_the_host", .options = "wait_limit=1"),
                       "seen 1\nseen 2\nseen 3\nresult 1\n", "(wait_limit) for await_flag");
}

Test(share, a_kernel_that_finds_its_flag_through_a_pointer_is_waited_for_up_to_the_limit)
{
    expect_one_message(CASE_OF("pointer_hidden_in_memory", .options = "wait_limit=1", .where = ON_SIMULATOR),
                       "released 1\n", "(wait_limit) for follow_pointer");
}

Test(share, falls_back_to_sync_when_pinned_memory_runs_out)
{
    expect_one_message(
        CASE_OF("large_allocations", .env = ARGS("UMGUARD_SIM_PINNED_MIB=24"), .where = ON_LIMITED_DEVICES),
        "result 1\nresult 1\nresult 1\nreleased 1\n", "pinned memory has run out");
}

Test(share, waits_for_every_kernel_where_the_driver_hides_their_arguments)
{
    expect_one_message(
        CASE_OF("kernels_in_two_streams", .env = ARGS("UMGUARD_SIM_VERSION=11040"), .where = ON_SIMULATOR),
        "result 1\n", "cannot be read");
}

#define BY_ATTACHMENT(name, out)                                                                                 \
    Test(share, name##_where_the_driver_hides_arguments)                                                         \
    {                                                                                                            \
        expect_one_message(CASE_OF(#name, .env = ARGS("UMGUARD_SIM_VERSION=11040"), .where = ON_SIMULATOR), out, \
                           "cannot be read");                                                                    \
    }

BY_ATTACHMENT(attached_to_the_host, "released 1\n")
BY_ATTACHMENT(attached_to_a_stream, "result 1\nreleased 1\n")
BY_ATTACHMENT(attached_globally_again, "result 1\n")

Test(share, a_limited_device_is_shown_as_it_is_by_default)
{
    const struct trial *trial = CASE_OF("asks_for_concurrent_access", .where = ON_LIMITED_DEVICES);
    EACH_SETUP(setup, trial)
        expect_silent(expect_output(trial, setup, "share", "concurrent 0\n"));
}

// 9,000 frames, none of which has a sync.
Test(share, pipelines_stay_flat)
{
    const struct trial *trial = CASE_OF("pipelines", .where = ON_LIMITED_DEVICES, .timeout = 300);
    const char *const modes[] = {"share", "sync"};
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        struct run run = run_buggy(trial, setup_first(trial), modes[i]);
        expect_silent(run);
        EXPECT(run, run.status == 0 && number_after(run.out, "memory") < 512 &&
                        number_after(run.out, "mappings") <= 16 && number_after(run.out, "descriptors") == 0);
    }
}
