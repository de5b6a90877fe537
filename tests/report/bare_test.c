// With no libbacktrace or demangler, a report still has its callers, by symbol and offset.
#include "tests/report/findings.h"

static const struct stack *inner(void)
{
    return here();
}

static const struct stack *outer(void)
{
    return inner();
}

Test(bare, frames_have_symbols_and_offsets)
{
    start("");
    struct finding finding = touch_at(outer());
    const char *report = reported(&finding);
    expect_has(report, "  #0 inner (report_bare_test+0x");
    expect_has(report, "  #1 outer (report_bare_test+0x");
    expect_has(report, "since _Z4blurPf was launched");
    expect_has(report, SUMMARY " illegal-read report_bare_test+0x");
}
