// Callbacks and flags that tell the host of a copy. The cases are in programs/signals.c.
#include "copy_trials.h"

#define CASE_OF(name, ...) (&(struct trial){.argv = PROGRAM("signals", name), .options = "watch=pinned", __VA_ARGS__})

#define RACE(name, kind)                         \
    Test(signals, name)                          \
    {                                            \
        expect_one_report(CASE_OF(#name), kind); \
    }
#define CORRECT(name)                                  \
    Test(signals, name)                                \
    {                                                  \
        expect_harmless_in_both_modes(CASE_OF(#name)); \
    }

RACE(callback_between_two_downloads, "pinned-read")
RACE(flag_is_stored_too_late, "pinned-read")
RACE(flag_in_another_stream_is_not_awaited, "pinned-read")
RACE(graph_of_a_copy_tells_nothing, "pinned-read")
RACE(download_behind_a_host_node, "pinned-read")
CORRECT(callbacks_feed_uploads)
CORRECT(callback_tells_the_host)
CORRECT(host_node_between_copies)

// With watch=pinned, report mode warns of the flag itself.
static void expect_only_the_flag_to_be_doubted(struct trial *trial)
{
    expect_harmless(trial, "sync");
    EACH_SETUP(setup, trial) {
        struct run run = expect_output(trial, setup, "report", "read 7\n");
        EXPECT(run, !contains(run.err, "a download to it"));
    }
    trial->options = NULL;
    expect_harmless(trial, "report");
}

Test(signals, kernel_tells_the_host)
{
    expect_only_the_flag_to_be_doubted(CASE_OF("kernel_tells_the_host"));
}

Test(signals, kernel_in_another_stream_tells_the_host)
{
    expect_only_the_flag_to_be_doubted(CASE_OF("kernel_in_another_stream_tells_the_host"));
}

Test(signals, stored_flag_is_not_awaited)
{
    expect_one_report(
        CASE_OF("stored_flag_is_not_awaited", .env = ARGS("UMGUARD_SIM_SEED=lazy"), .where = ON_SIMULATOR),
        "pinned-read");
}

Test(signals, callback_in_another_stream)
{
    expect_only_a_report(CASE_OF("callback_in_another_stream"), " in peek\n");
}

Test(signals, kernel_with_a_stored_flag_tells_the_host)
{
    expect_harmless_in_both_modes(CASE_OF("kernel_with_a_stored_flag_tells_the_host", .where = ON_SIMULATOR));
}

// The driver cannot say whether a part of a graph is complete, so report mode counts the reads as unspecified.
Test(signals, graph_tells_the_host)
{
    const struct trial *trial = CASE_OF("graph_tells_the_host");
    expect_harmless(trial, "sync");
    EACH_SETUP(setup, trial)
        expect_output(trial, setup, "report", "read 7\nread 7\n");
}

Test(signals, graph_waits_for_the_host)
{
    struct trial trial = {.argv = PROGRAM("signals", "graph_waits_for_the_host"),
                          .options = "watch=pinned wait_limit=0.5"};
    EACH_SETUP(setup, &trial) {
        struct run run = expect_output(&trial, setup, "sync", "read 7\nreleased 1\n");
        EXPECT(run, contains(run.err, "going on without the sync"));
    }
}

Test(signals, download_behind_a_wait_for_the_host)
{
    struct trial trial = {.argv = PROGRAM("signals", "download_behind_a_wait_for_the_host"),
                          .options = "watch=pinned wait_limit=0.5"};
    EACH_SETUP(setup, &trial)
        expect_output(&trial, setup, "sync", "read 7\nread 7\n");
}
