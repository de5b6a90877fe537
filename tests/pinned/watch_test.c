// What `watch` and `strict` choose. The cases are in programs/watch.c.
#include "copy_trials.h"

#define CASE_OF(name, ...) (&(struct trial){.argv = PROGRAM("watch", name), .options = "watch=pinned", __VA_ARGS__})

Test(watch, a_kernel_does_not_count_by_default)
{
    expect_harmless_in_both_modes(CASE_OF("kernel_is_given_it"));
}

Test(watch, a_kernel_counts_with_strict)
{
    struct trial trial = {.argv = PROGRAM("watch", "kernel_is_given_it"), .options = "watch=pinned strict=1"};
    EACH_SETUP(setup, &trial) {
        struct run run = run_buggy(&trial, setup, "report");
        EXPECT(run, run.status == ERROR_STATUS && errors_in(run) == 1 && contains(run.err, "add_one"));
    }
}

Test(watch, pinned_memory_is_not_watched_by_default)
{
    struct trial trial = {.argv = PROGRAM("races", "download_is_read")};
    EACH_SETUP(setup, &trial)
        expect_silent(expect_output(&trial, setup, "report", "read 0\n"));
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
