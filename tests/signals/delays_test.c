// Faults whose handler starts late. The cases are in programs/delays.c.
#include "tests/support/trial.h"

TEST_CURED(delays, sync_after_interrupted_wait, .where = ON_FULL_DEVICES)
TEST_CORRECT(delays, unregistered_after_fault, .options = "watch=pinned", .where = ON_FULL_DEVICES)
TEST_CORRECT(delays, header_where_managed_memory_was, .options = "watch=all", .where = ON_FULL_DEVICES)
TEST_CORRECT(delays, strings_between_downloads, .options = "watch=pinned", .where = ON_FULL_DEVICES)
TEST_CORRECT(delays, calls_beside_download, .options = "watch=pinned", .where = ON_FULL_DEVICES)

Test(delays, string_in_download)
{
    const struct trial *trial =
        CASE_IN(delays, string_in_download, .options = "watch=pinned", .where = ON_FULL_DEVICES);
    EACH_SETUP(setup, trial) {
        struct run reference = run_reference(trial, setup);
        expect_like(run_buggy(trial, setup, "sync"), reference, false);
        expect_like(run_buggy(trial, setup, "report"), reference, true);
    }
}
