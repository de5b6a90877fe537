// libc's memory functions are reported by name, with their whole range.
#include "tests/examples/expect.h"

#include <criterion/criterion.h>
#include <criterion/parameterized.h>
#include <signal.h>

static const char program[] = "kernels/touches";
static const char source[] = "kernels/touches.cu";

static const struct call {
    const char *symbol;
    const char *name;
    bool reads;
} calls[] = {
    {"memcpy", "memcpy", false},         {"memcpy", "memcpy", true},         {"__memcpy_chk", "memcpy", false},
    {"__memcpy_chk", "memcpy", true},    {"memmove", "memmove", false},      {"memmove", "memmove", true},
    {"__memmove_chk", "memmove", false}, {"__memmove_chk", "memmove", true}, {"memset", "memset", false},
    {"__memset_chk", "memset", false},
};

ParameterizedTestParameters(calls, are_reported_and_cured)
{
    return pairings(sizeof calls / sizeof *calls);
}

ParameterizedTest(struct pairing *pairing, calls, are_reported_and_cured)
{
    const struct call *call = &calls[pairing->row];
    const struct setup *setup = test_setup(pairing->setup);
    const char *const *argv = ARGS(program, call->symbol, call->reads ? "from" : NULL);
    // The bytes on both sides of each end of the range. Its first byte is the kernel's, so the order shows.
    const char *out = call->reads ? "9 2 1 9\n" : "1 9 9 1\n";

    struct outcome run = run_under(setup, "", argv);
    expect_status(&run, 66);
    cr_assert_str_eq(run.out, out);
    cr_assert(count_of(run.err, "SUMMARY: umguard:") == 1, "wanted one report:\n%s", run.err);
    expect_text(line_with(run.err, "SUMMARY: umguard:"), call->reads ? "illegal-read" : "illegal-write");
    expect_text(line_with(run.err, "umguard: "), call->name);
    expect_text(run.err, format("%s %s 150000 bytes", call->name, call->reads ? "reads" : "writes"));
    expect_text(run.err, "100 bytes into a 200000-byte allocation");
    const char *touch = marked_line(source, format("calls %s", call->symbol));
    expect_text(line_with(report_stack(run.err, STACK_TOUCH), touch), "#0 call(");

    run = run_under(setup, "mode=sync", argv);
    expect_silent_success(&run, out);
}

Test(calls, fortified_forms_still_stop_an_overflow)
{
    const char *const symbols[] = {"__memcpy_chk", "__memmove_chk", "__memset_chk"};
    for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++) {
        struct outcome run = run_under(test_setups(), "mode=sync", ARGS(program, symbols[i], "over"));
        expect_signal(&run, SIGABRT);
        expect_text(run.err, "buffer overflow detected");
    }
}
