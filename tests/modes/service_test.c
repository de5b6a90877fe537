// Sync mode loses nothing, and suits a service. The cases are in programs/service.c.
#include "tests/support/trial.h"

#define CASE_OF(name, ...) (&(struct trial){.argv = PROGRAM("service", name), __VA_ARGS__})

static void expect_right_in_sync_mode(const struct trial *trial)
{
    EACH_SETUP(setup, trial) {
        struct run run = run_buggy(trial, setup, "sync");
        expect_like(run, run_reference(trial, setup), false);
        expect_silent(run);
    }
}

#define TRANSFER(name, out)                                          \
    Test(transfers, name)                                            \
    {                                                                \
        const struct trial *trial = CASE_OF(#name, .timeout = 300);  \
        EACH_SETUP(setup, trial)                                     \
            expect_silent(expect_output(trial, setup, "sync", out)); \
    }

TRANSFER(stdio, "30 of 30 whole\n")
TRANSFER(offsets, "2 of 2 whole\n")
TRANSFER(vectors, "30 of 30 whole\n")
TRANSFER(datagrams, "200 of 200 whole\n")
TRANSFER(texts, "100 of 100 whole\n")
TRANSFER(answers, "3000 of 3000 whole\n")
TRANSFER(large_records, "whole 1\nwhole 1\n")

// Yielding does not count as a voluntary switch.
Test(cures, sleep_when_they_are_long)
{
    const struct trial *trial = CASE_OF("long_cure");
    EACH_SETUP(setup, trial) {
        struct run run = run_buggy(trial, setup, "sync");
        EXPECT(run, contains(run.out, "result 1,") && number_after(run.out, "sleeps") >= 10);
    }
}

Test(cures, work_among_real_time_threads_on_one_core)
{
    const struct trial *trial = CASE_OF("real_time_on_one_core");
    if (contains(run_reference(trial, setup_first(trial)).out, "not permitted"))
        cr_skip_test("SCHED_FIFO is not permitted here");
    expect_right_in_sync_mode(trial);
}

Test(cures, inside_stdio_let_a_callback_print)
{
    const char *const forms[] = {"printf", "puts", "fputs", "fwrite"};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        expect_right_in_sync_mode(&(struct trial){.argv = PROGRAM("service", "print_during_callback", forms[i])});
}

Test(cures, hold_no_launch_after_their_thread_is_cancelled)
{
    const char *const forms[] = {"load", "asynchronous", "write"};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        expect_right_in_sync_mode(&(struct trial){.argv = PROGRAM("service", "cancelled_in_a_cure", forms[i])});
}

Test(locks, work_where_the_gate_allows)
{
    expect_right_in_sync_mode(CASE_OF("semaphore_in_managed_memory", .where = ON_FULL_DEVICES));
}

Test(locks, are_named_and_a_limited_device_points_to_share_mode)
{
    const struct trial *trial = CASE_OF("mutex_in_managed_memory");
    EACH_SETUP(setup, trial) {
        struct run run = run_buggy(trial, setup, "report");
        EXPECT(run, run.status == ERROR_STATUS && contains(run.err, ", by pthread_mutex_lock"));
        run = expect_output(trial, setup, "sync", "locked 0\n");
        EXPECT(run, count_of(run.err, "mode=share") == setup->limited);
    }
}

Test(pin, takes_several_globs)
{
    const struct trial *trial = CASE_OF("two_mailboxes", .options = "pin=make_fl*|nothing|make_answer");
    EACH_SETUP(setup, trial)
        expect_silent(expect_output(trial, setup, "sync", "counter 1\n"));
}

// With the suggested glob the flag is free, and the helper's other allocations are still cured.
Test(pin, is_suggested_for_one_site_by_a_message_that_names_the_blocking_work)
{
    const struct trial *trial = CASE_OF("polls_the_host", .options = "wait_limit=0.5");
    EACH_SETUP(setup, trial) {
        struct run run = expect_output(trial, setup, "sync", "answer 0\ncounter 1\n");
        EXPECT(run, count_of(run.err, "umguard:") == 1 && contains(run.err, "(wait_limit) for await_flag;"));
        const char *glob = strstr(run.err, "pin='");
        cr_assert(glob, "%s", run.story);
        const char *option = format("%.*s", (int)(strrchr(glob, '\'') + 1 - glob), glob);
        expect_silent(
            expect_output(CASE_OF("polls_the_host", .options = option), setup, "sync", "answer 1\ncounter 1\n"));
    }
}

Test(pin, a_message_that_cannot_tell_the_blocking_work_says_so)
{
    const struct trial *trial = CASE_OF("polls_the_host_behind_much_work", .options = "wait_limit=0.5");
    EACH_SETUP(setup, trial) {
        struct run run = run_buggy(trial, setup, "sync");
        EXPECT(run, contains(run.err, ", or for work queued after it;"));
    }
}

Test(operators, see_a_site_when_it_is_first_cured)
{
    const struct trial *trial = CASE_OF("never_exits", .options = "verbosity=1");
    const char *const modes[] = {"sync", "share"};
    EACH_SETUP(setup, trial) {
        for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
            struct run run = run_buggy(trial, setup, modes[i]);
            EXPECT(run, run.signal == SIGKILL && count_of(run.err, "umguard:") == 1 &&
                            contains(run.err, "first cure of") && contains(run.err, "gpu_touch_early"));
        }
    }
}

Test(operators, may_limit_the_size_of_files)
{
    const struct trial *trial = CASE_OF(
        "file_size_limit", .options = format("log_path=%s json_path=%s", scratch_path("log"), scratch_path("json")));
    EACH_SETUP(setup, trial)
        expect_like(run_buggy(trial, setup, "report"), run_reference(trial, setup), true);
}

Test(operators, may_filter_system_calls)
{
    if (test_emulator())
        cr_skip_test("qemu-user installs no seccomp filter");
    const struct trial *trial = CASE_OF("system_call_filter", .options = "gate=auto watch=all");
    EACH_SETUP(setup, trial) {
        expect_cured_on(trial, setup);
        expect_silent(expect_output(trial, setup, "share", "counter 1\n"));
    }
}
