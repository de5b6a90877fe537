// Legal touches with no plain sync before them. The cases are in programs/correct.c.
#include "copy_trials.h"

#define CASE_OF(name, ...) (&(struct trial){.argv = PROGRAM("correct", name), .options = "watch=pinned", __VA_ARGS__})

#define CORRECT(name)                                  \
    Test(correct, name)                                \
    {                                                  \
        expect_harmless_in_both_modes(CASE_OF(#name)); \
    }

CORRECT(blocking_copy_is_the_sync)
CORRECT(source_is_read_during_the_call)
CORRECT(copy_is_refused)
CORRECT(pool_recycles_by_event)
CORRECT(reset_with_a_copy_in_flight)

// With default options the page stays open, and umguard looks for an overwrite by comparing its bytes at the sync.
Test(correct, graph_uploads_and_then_downloads)
{
    expect_harmless(&(struct trial){.argv = PROGRAM("correct", "graph_uploads_and_then_downloads")}, "report");
}
