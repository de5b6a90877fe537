// What `watch` and `strict` choose. The cases are in programs/watch.c.
#include "copy_trials.h"

#define CASE_OF(name, ...) (&(struct trial){.argv = PROGRAM("watch", name), .options = "watch=pinned", __VA_ARGS__})

#define BY_DEFAULT(name, ...) CASE_IN(watch, name, __VA_ARGS__)

Test(watch, a_download_is_checked_by_default_in_report_mode_only)
{
    const struct trial *trial = CASE_IN(races, download_is_read, .options = NULL);
    EACH_SETUP(setup, trial) {
        struct run run = run_buggy(trial, setup, "report");
        EXPECT(run, run.status == ERROR_STATUS && contains(run.out, "read 7") && errors_in(run) == 1);
        expect_silent(expect_output(trial, setup, "sync", "read 0\n"));
    }
}

Test(watch, managed_leaves_pinned_memory_alone)
{
    const struct trial *trial = CASE_IN(races, download_is_read, .options = "watch=managed");
    EACH_SETUP(setup, trial)
        expect_silent(expect_output(trial, setup, "report", "read 0\n"));
}

#define HARMLESS_BY_DEFAULT(name)                                     \
    Test(watch, name##_by_default)                                    \
    {                                                                 \
        expect_harmless(BY_DEFAULT(name, .options = NULL), "report"); \
    }

HARMLESS_BY_DEFAULT(raw_call_beside_a_piece)
HARMLESS_BY_DEFAULT(raw_call_beside_the_first_piece)
HARMLESS_BY_DEFAULT(rest_of_a_buffer_is_used)
HARMLESS_BY_DEFAULT(freed_in_flight)
HARMLESS_BY_DEFAULT(timing_shows_the_end)
HARMLESS_BY_DEFAULT(kernel_is_given_it)
HARMLESS_BY_DEFAULT(takes_turns_with_kernels)

Test(watch, the_whole_pages_of_a_piece_are_checked_by_default)
{
    const struct trial *trial = BY_DEFAULT(piece_is_read, .options = NULL);
    EACH_SETUP(setup, trial) {
        struct run run = run_buggy(trial, setup, "report");
        EXPECT(run, run.status == ERROR_STATUS && strcmp(run.out, "read 7\n") == 0 && errors_in(run) == 1);
    }
}

Test(watch, memcpy_is_checked_beside_bytes_that_it_found_free)
{
    const struct trial *trial = BY_DEFAULT(pool_is_filled_into_a_piece, .options = NULL);
    EACH_SETUP(setup, trial) {
        struct run run = run_buggy(trial, setup, "report");
        EXPECT(run, strcmp(run.out, "uploaded 0\nuploaded 0\n") == 0 && contains(run.err, "2 errors at"));
    }
}

Test(kernels, a_touch_of_what_they_were_given_is_a_warning)
{
    const struct trial *trial = CASE_OF("result_is_read");
    expect_harmless_in_both_modes(trial);
    EACH_SETUP(setup, trial) {
        struct run run = run_buggy(trial, setup, "report");
        EXPECT(run, run.status == 0 && errors_in(run) == 0 && contains(run.err, "1 warning at 1 site") &&
                        contains(run.err, "within reach of a kernel since add_one") && contains(run.err, "read_early"));
        expect_silent(expect_output(trial, setup, "sync", "read 1\n"));
        expect_silent(expect_output(trial, setup, "share", "read 1\n"));
    }
}

Test(kernels, strict_makes_it_an_error)
{
    expect_one_report(BY_DEFAULT(result_is_read, .options = "watch=pinned strict=1"), "pinned-read");
}

Test(kernels, a_warning_hides_no_error_at_the_same_line)
{
    const struct trial *trial = CASE_OF("result_and_download_are_read");
    EACH_SETUP(setup, trial) {
        struct run run = run_buggy(trial, setup, "report");
        EXPECT(run, run.status == ERROR_STATUS && errors_in(run) == 1 && contains(run.err, "1 warning at 1 site"));
    }
}

Test(kernels, a_kernel_hides_no_download_to_the_same_bytes)
{
    const struct trial *trial =
        CASE_OF("download_and_kernel_share_it", .env = ARGS("UMGUARD_SIM_SEED=lazy"), .where = ON_SIMULATOR);
    EACH_SETUP(setup, trial) {
        struct run run = run_buggy(trial, setup, "report");
        EXPECT(run, run.status == ERROR_STATUS && contains(run.err, "a download to it is in flight"));
    }
}

Test(kernels, a_slow_one_that_was_given_nothing_ends_no_cure)
{
    const struct trial *trial = BY_DEFAULT(slow_kernel_comes_first, .options = "watch=pinned wait_limit=0.3");
    EACH_SETUP(setup, trial)
        expect_output(trial, setup, "sync", "read 1\nread 2\nread 3\n");
}

// The kernels would give up long before wait_limit had passed for each of them.
Test(kernels, a_host_that_takes_turns_with_them_gets_on)
{
    const struct trial *trial = BY_DEFAULT(takes_turns_with_kernels, .options = "watch=pinned wait_limit=0.3");
    EACH_SETUP(setup, trial) {
        struct run run = expect_output(trial, setup, "sync", "answers 50\n");
        EXPECT(run, count_of(run.err, "umguard:") == 1 && contains(run.err, "going on without the sync"));
        EXPECT(run, !contains(expect_output(trial, setup, "report", "answers 50\n").err, "(wait_limit)"));
    }
}

Test(watch, pinned_alone_leaves_managed_memory_and_the_device_as_they_are)
{
    const struct trial *trial = CASE_OF("managed_race", .where = ON_SIMULATOR);
    EACH_SETUP(setup, trial) {
        struct run run = run_buggy(trial, setup, "report");
        expect_like(run, run_buggy(trial, setup, NULL), false);
        expect_silent(run);
    }
}

Test(watch, all_has_both_rules)
{
    struct trial managed = {.argv = PROGRAM("watch", "managed_race"), .options = "watch=all"};
    EACH_SETUP(setup, &managed) {
        struct run run = run_buggy(&managed, setup, "report");
        EXPECT(run, contains(run.out, "concurrent 0") && contains(run.err, "SUMMARY: umguard: illegal-write"));
    }
    expect_one_report(&(struct trial){.argv = PROGRAM("races", "download_is_read"), .options = "watch=all"},
                      "pinned-read");
}
