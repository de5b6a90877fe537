// Where umguard cannot wait, or would wait without end: no deadlock and no spoiled capture.
#include "tests/support/trial.h"

static void expect_explained_death(struct run run, struct run bare, const char *cause)
{
    EXPECT(bare, bare.signal == SIGSEGV || bare.signal == SIGBUS);
    expect_like(run, bare, false);
    EXPECT(run, contains(run.err, "cannot wait") && contains(run.err, cause));
}

// A full device's program goes on as it does without umguard. A limited device's dies as it does, but is told why.
static void expect_no_wait(const char *name, const char *cause, bool reported)
{
    struct trial trial = {.argv = PROGRAM("waiting", name)};
    EACH_SETUP(setup, &trial) {
        struct run bare = run_buggy(&trial, setup, NULL);
        struct run sync = run_buggy(&trial, setup, "sync");
        struct run report = run_buggy(&trial, setup, "report");
        if (setup->limited) {
            expect_explained_death(sync, bare, cause);
            expect_explained_death(report, bare, cause);
            continue;
        }
        EXPECT(bare, bare.status == 0 && contains(bare.out, "no deadlock 1"));
        expect_like(sync, bare, false);
        expect_silent(sync);
        expect_like(report, bare, reported);
        EXPECT(report, errors_in(report) == (reported ? 1 : 0));
    }
}

Test(waiting, in_host_function)
{
    expect_no_wait("in_host_function", "callback", true);
}

Test(waiting, in_stream_callback)
{
    expect_no_wait("in_stream_callback", "callback", true);
}

Test(waiting, unhooked_call_touches_while_active)
{
    expect_no_wait("unhooked_call_touches_while_active", "driver", false);
}

// The program's own touch comes after the one that cannot wait, and is the only one reported.
static void expect_let_through(const struct trial *trial)
{
    EACH_SETUP(setup, trial) {
        struct run run = expect_cured_on(trial, setup);
        EXPECT(run, errors_in(run) == 1);
    }
}

Test(waiting, in_graph_host_node)
{
    expect_let_through(&(struct trial){.argv = PROGRAM("waiting", "in_graph_host_node"), .unspecified = true});
}

Test(waiting, driver_touches_while_idle)
{
    expect_let_through(&(struct trial){.argv = PROGRAM("waiting", "driver_touches_while_idle")});
}

Test(waiting, driver_touches_while_active)
{
    expect_let_through(
        &(struct trial){.argv = PROGRAM("waiting", "driver_touches_while_active"), .where = ON_FULL_DEVICES});
}

// Under the native gate, where no wait is safe, the program may die of its touch, but never with a spoiled capture.
static void expect_capture_intact(const char *name, const char *toucher)
{
    struct trial trial = {.argv = PROGRAM("waiting", name, toucher)};
    EACH_SETUP(setup, &trial) {
        struct run reference = run_reference(&trial, setup);
        expect_left_alone(&trial, setup, reference);
        for (const char *const *mode = ARGS("report", "sync"); *mode; mode++) {
            struct run run = run_buggy(&trial, setup, *mode);
            bool reporting = strcmp(*mode, "report") == 0;
            if (setup->limited && run.signal) {
                expect_explained_death(run, run_buggy(&trial, setup, NULL), "capture");
            } else {
                expect_like(run, reference, reporting);
                EXPECT(run, errors_in(run) == (reporting ? 2 : 0));
            }
        }
    }
}

#define TEST_CAPTURE(name)                        \
    Test(waiting, name##_by_the_toucher)          \
    {                                             \
        expect_capture_intact(#name, "capturer"); \
    }                                             \
    Test(waiting, name##_by_another_thread)       \
    {                                             \
        expect_capture_intact(#name, "other");    \
    }

TEST_CAPTURE(capture_of_another_stream)
TEST_CAPTURE(capture_of_the_busy_stream)
TEST_CAPTURE(capture_with_legacy_stream_busy)

static void expect_long_wait(const char *mode)
{
    struct trial trial = {.argv = PROGRAM("waiting", "kernel_waits_for_host"), .options = "wait_limit=0.3"};
    bool reporting = strcmp(mode, "report") == 0;
    EACH_SETUP(setup, &trial) {
        struct run run = run_buggy(&trial, setup, mode);
        EXPECT(run, run.status == (reporting ? ERROR_STATUS : 0) && contains(run.out, "counter 1"));
        EXPECT(run,
               count_of(run.err, "(wait_limit)") == 1 && contains(run.err, "await_flag") && contains(run.err, "pin="));
        EXPECT(run, number_after(run.out, "kernel saw the flag") == (reporting && !setup->limited));
    }
}

Test(wait_limit, report_mode_goes_on_where_it_can)
{
    expect_long_wait("report");
}

Test(wait_limit, sync_mode_keeps_waiting)
{
    expect_long_wait("sync");
}

Test(wait_limit, pin_cures_the_matching_allocation_only)
{
    struct trial trial = {.argv = PROGRAM("waiting", "kernel_waits_for_host"), .options = "pin=make_mail*"};
    EACH_SETUP(setup, &trial) {
        struct run sync = run_buggy(&trial, setup, "sync");
        EXPECT(sync, sync.status == 0 && strcmp(sync.out, "kernel saw the flag 1\ncounter 1\n") == 0);
        expect_silent(sync);
        struct run report = run_buggy(&trial, setup, "report");
        expect_like(report, sync, true);
        EXPECT(report, errors_in(report) == 1 && contains(report.err, "in gpu_touch_early"));
    }
}
