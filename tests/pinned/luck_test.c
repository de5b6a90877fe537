// A query that happens to succeed hides no race. The cases are in programs/luck.c.
#include "copy_trials.h"

#define EACH_QUERY(trial, name)                                                                 \
    for (const char *const *query = ARGS("event", "stream"); *query; query++)                   \
        for (const struct trial *trial =                                                        \
                 &(struct trial){.argv = PROGRAM("luck", name, *query), .where = ON_SIMULATOR}; \
             trial; (trial) = NULL)

Test(luck, hides_no_race)
{
    EACH_QUERY(trial, "asks_in_passing")
    EACH_SETUP(setup, trial) {
        struct run run = run_buggy(trial, setup, "report");
        EXPECT(run, run.status == ERROR_STATUS && contains(run.err, "20 errors at 1 site"));
    }
}

#define HARMLESS(name)                    \
    Test(luck, name)                      \
    {                                     \
        EACH_QUERY(trial, #name)          \
        expect_harmless(trial, "report"); \
    }

HARMLESS(polls)
HARMLESS(asks_late)
HARMLESS(asks_after_a_free)
HARMLESS(asks_after_timing)
HARMLESS(asks_after_a_flag)
HARMLESS(asks_with_no_copy)
HARMLESS(sleeps_between_queries)

Test(luck, the_curing_modes_tell_the_truth)
{
    const struct trial trial = {
        .argv = PROGRAM("luck", "asks_at_once", "event"), .options = "watch=all", .where = ON_SIMULATOR};
    expect_harmless(&trial, "sync");
    expect_harmless(&trial, "share");
}
