// What the tests of pinned memory share.
#pragma once

#include "tests/support/trial.h"

static inline void need_steps(void)
{
#ifndef __x86_64__
    cr_skip_test("a legal touch beside a copy goes unremarked only where umguard can single-step");
#endif
}

static inline void expect_one_report(const struct trial *trial, const char *kind)
{
    EACH_SETUP(setup, trial) {
        struct run run = expect_cured_on(trial, setup);
        EXPECT(run, errors_in(run) == 1 && contains(run.err, format("SUMMARY: umguard: %s ", kind)));
    }
}

// The race is reported, and cannot be cured.
static inline void expect_only_a_report(const struct trial *trial, const char *text)
{
    expect_harmless(trial, "report");
    EACH_SETUP(setup, trial) {
        struct run run = run_buggy(trial, setup, "report");
        EXPECT(run, run.status == ERROR_STATUS && errors_in(run) == 1 && contains(run.err, text));
    }
}

static inline void expect_harmless_in_both_modes(const struct trial *trial)
{
    expect_harmless(trial, "report");
    expect_harmless(trial, "sync");
}
