// The mocks of ATS and HMM, where work fails on a page that mprotect has closed. The cases are in programs/tables.c.
#include "tests/support/trial.h"

#define TRIAL(name) (&(struct trial){.argv = PROGRAM("tables", name), .options = "watch=all"})

// With no gate, a run says what it lost, and a libc call is still reported and cured.
static void expect_safe(const char *name, const struct setup *setup, bool gated)
{
    const struct trial *trial = TRIAL(name);
    struct run reference = run_reference(trial, setup);
    struct run correct = run_correct(trial, setup, "report");
    expect_like(correct, reference, false);
    EXPECT(correct, count_of(correct.err, "this GPU uses the host's page tables") == !gated);
    EXPECT(correct, contains(correct.err, "lost coverage") == !gated);
    expect_like(run_buggy(trial, setup, "report"), reference, true);
    expect_like(run_buggy(trial, setup, "sync"), reference, false);
    expect_like(run_buggy(trial, setup, "share"), reference, false);
}

static void expect_all_safe(const char *device, const char *gate, bool gated)
{
    for (const char *const *name = ARGS("managed", "pinned", "registered"); *name; name++)
        expect_safe(*name, &(struct setup){device, gate, false}, gated);
}

Test(tables, ats_gets_no_mprotect_even_when_asked)
{
    expect_all_safe("ats", "pinned", false);
}

Test(tables, hmm_keeps_the_pinned_gate)
{
    expect_all_safe("hmm", "pinned", true);
}

Test(tables, keys_bind_neither)
{
    need_keys();
    expect_all_safe("hmm", "auto", true);
    expect_safe("managed", &(struct setup){"ats", "auto", false}, true);
}
