// How a run ends, and where its text goes.
#include "tests/examples/expect.h"

#include <criterion/criterion.h>
#include <criterion/parameterized.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static const char program[] = "kernels/touches";
static const char source[] = "kernels/touches.cu";

ParameterizedTestParameters(modes, one_run_lists_every_site_once_with_its_count)
{
    return pairings(1);
}

ParameterizedTest(struct pairing *pairing, modes, one_run_lists_every_site_once_with_its_count)
{
    struct outcome run = run_under(test_setup(pairing->setup), "", ARGS(program, "sites"));
    expect_status(&run, 66);
    cr_assert_str_eq(run.out, "10\n");
    cr_assert(count_of(run.err, "SUMMARY: umguard:") == 3, "wanted three reports:\n%s", run.err);

    const char *rest = run.err;
    for (int site = 0; site < 3; site++) {
        rest = strstr(rest, "SUMMARY: umguard:");
        expect_text(line_with(rest, marked_line(source, format("site %c", 'A' + site))), "SUMMARY: umguard:");
        rest = strchr(rest, '\n');
    }
    for (int site = 0; site < 3; site++)
        expect_text(line_with(rest, marked_line(source, format("site %c", 'A' + site))), format(" %d ", 3 - site));
}

ParameterizedTestParameters(modes, abort_stops_at_the_first_error)
{
    return pairings(1);
}

ParameterizedTest(struct pairing *pairing, modes, abort_stops_at_the_first_error)
{
    struct outcome run = run_under(test_setup(pairing->setup), "mode=abort", ARGS(program, "sites"));
    expect_signal(&run, SIGABRT);
    cr_assert_str_empty(run.out);
    cr_assert(count_of(run.err, "SUMMARY: umguard:") == 1, "wanted one report:\n%s", run.err);
    expect_text(line_with(run.err, "SUMMARY: umguard:"), marked_line(source, "site A"));
}

Test(modes, exitcode_replaces_only_a_success_and_never_in_sync_mode)
{
    const struct {
        const char *options;
        const char *own_status;
        int status;
    } cases[] = {
        {"exitcode=23", "0", 23},          {"exitcode=0", "0", 0}, {"exitcode=23", "5", 5},
        {"exitcode=23 mode=sync", "0", 0}, {"mode=sync", "5", 5},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct outcome run = run_under(test_setups(), cases[i].options, ARGS(program, "status", cases[i].own_status));
        expect_status(&run, cases[i].status);
        cr_assert_str_eq(run.out, "2\n", "%s: stdout was not flushed", cases[i].options);
    }
}

Test(modes, log_path_is_made_by_the_first_report_and_appended_to)
{
    const char *log = scratch_path("run.log");
    const char *options = format("log_path=%s", log);
    struct outcome run = run_under(test_setups(), options, ARGS("kernels/missing_sync-fixed"));
    expect_status(&run, 0);
    cr_assert(access(log, F_OK) != 0, "a clean run made a log");

    for (size_t runs = 1; runs <= 2; runs++) {
        run = run_under(test_setups(), options, ARGS("kernels/missing_sync-bug"));
        expect_status(&run, 66);
        cr_assert_str_empty(run.err, "%s", run.err);
        cr_assert_eq(count_of(read_file(log), "SUMMARY: umguard:"), runs);
    }
}
