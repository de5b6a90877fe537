// Running out: one message, less checking, a living program.
#include <stdlib.h>
#include <sys/mman.h>

#include "tests/support/trial.h"

Test(shortage, no_keys)
{
    struct trial trial = {.argv = PROGRAM("shortage", "no_keys"), .where = ON_FULL_DEVICES};
    struct setup setup = *setup_first(&trial);
    setup.gate = "keys";
    struct run run = run_buggy(&trial, &setup, "report");
    expect_like(run, run_reference(&trial, &setup), true);
    EXPECT(run, errors_in(run) == 1 && count_of(run.err, "using gate=pinned") == 1);
    setup.gate = "auto";
    expect_cured_on(&trial, &setup);
}

static void expect_survival(const struct trial *trial, const char *message)
{
    EACH_SETUP(setup, trial) {
        struct run reference = run_reference(trial, setup);
        struct run sync = run_buggy(trial, setup, "sync");
        expect_like(sync, reference, false);
        EXPECT(sync, count_of(sync.err, "umguard:") == 1 && contains(sync.err, message));
        struct run report = run_buggy(trial, setup, "report");
        expect_like(report, reference, true);
        EXPECT(report, contains(report.err, message) && contains(report.err, "this run lost coverage"));
    }
}

Test(shortage, no_mappings)
{
    if (strtol(read_file("/proc/sys/vm/max_map_count"), NULL, 10) > 1 << 20)
        cr_skip_test("vm.max_map_count is too high to reach");
    // nvidia-uvm's mappings never join again, so there the cuts from before the shortage would be enough.
    expect_survival(&(struct trial){.argv = PROGRAM("shortage", "no_mappings"),
                                    .env = ARGS("UMGUARD_SIM_PAGES=plain"),
                                    .where = ON_SIMULATED_FULL_DEVICE},
                    "vm.max_map_count");
}

Test(shortage, no_memory_for_records)
{
    expect_survival(&(struct trial){.argv = PROGRAM("shortage", "no_memory_for_records"), .where = ON_SIMULATOR},
                    "out of memory");
}

Test(shortage, no_memory_at_first_touch)
{
    struct trial trial = {.argv = PROGRAM("shortage", "no_memory_at_first_touch"), .where = ON_SIMULATOR};
    EACH_SETUP(setup, &trial) {
        struct run reference = run_reference(&trial, setup);
        expect_like(run_buggy(&trial, setup, "sync"), reference, false);
        struct run report = run_buggy(&trial, setup, "report");
        expect_like(report, reference, errors_in(report) > 0);
        EXPECT(report, errors_in(report) == 1 || contains(report.err, "this run lost coverage"));
    }
}

TEST_CURED(shortage, no_files)
TEST_CURED(shortage, toucher_holds_locks)

Test(shortage, another_thread_holds_locks)
{
    expect_cured(
        &(struct trial){.argv = PROGRAM("shortage", "another_thread_holds_locks", built("libslow_constructor.so"))});
}

// The reports go to the standard error instead, after one message that names the file.
static void expect_unwritable(const char *option, const char *path)
{
    struct trial trial = {.argv = PROGRAM("shortage", "two_sites"), .options = format("%s=%s", option, path)};
    EACH_SETUP(setup, &trial) {
        struct run run = run_buggy(&trial, setup, "report");
        expect_like(run, run_reference(&trial, setup), true);
        EXPECT(run, count_of(run.err, format("cannot write %s %s", option, path)) == 1 && errors_in(run) == 2);
    }
}

Test(shortage, log_on_full_disk)
{
    expect_unwritable("log_path", "/dev/full");
}

Test(shortage, log_in_missing_folder)
{
    expect_unwritable("log_path", scratch_path("missing/log"));
}

Test(shortage, json_on_full_disk)
{
    expect_unwritable("json_path", "/dev/full");
}

// The exit status is all that is left to tell of the errors. The gate plays no part.
static void expect_status_alone(const char *name, const char *options)
{
    struct trial trial = {.argv = PROGRAM("shortage", name), .options = options};
    const struct setup *setup = setup_first(&trial);
    expect_like(run_buggy(&trial, setup, "report"), run_reference(&trial, setup), true);
}

Test(shortage, closed_stderr)
{
    expect_status_alone("closed_stderr", NULL);
}

Test(shortage, stderr_number_reused)
{
    expect_status_alone("stderr_number_reused", NULL);
}

Test(shortage, stderr_without_reader)
{
    expect_status_alone("stderr_without_reader", NULL);
}

Test(shortage, stderr_is_full_pipe)
{
    expect_status_alone("stderr_is_full_pipe", NULL);
}

Test(shortage, log_descriptor_reused)
{
    expect_status_alone("descriptors_reused", format("log_path=%s", scratch_path("log")));
}
