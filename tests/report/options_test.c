#include "shim/base/policy.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/process.h"
#include "tools/umguard/common/quote.h"

static struct options options;
static char error[512];

static void expect_accepted(const char *text)
{
    cr_assert(options_parse(&options, text, error, sizeof error), "'%s': %s", text, error);
}

static void expect_refused(const char *text, const char *message)
{
    cr_assert(!options_parse(&options, text, error, sizeof error), "'%.80s' was accepted", text);
    cr_assert(strstr(error, message), "'%.80s': %s", text, error);
}

Test(options, defaults)
{
    memset(&options, 1, sizeof options);
    expect_accepted(NULL);
    cr_assert(options.mode == MODE_REPORT && options.gate == GATE_AUTO &&
              policy_of(&options).present == PRESENT_LIMITED);
    cr_assert(options.exitcode == 66 && options.verbosity == 0 && options.wait_limit == 10 && options.budget == 10);
    cr_assert(!options.strict && !options.eager && !options.help);
    cr_assert(!*options.log_path && !*options.json_path && !*options.suppressions && !*options.pin);
}

Test(options, each_sets_its_own_field)
{
    expect_accepted("mode=abort gate=pinned exitcode=255 log_path=l json_path=j suppressions=s strict=1 eager=1 "
                    "present=real pin=p wait_limit=0.25 verbosity=1 help=1");
    cr_assert(options.mode == MODE_ABORT && options.gate == GATE_PINNED && options.present == PRESENT_REAL);
    cr_assert(options.exitcode == 255 && options.verbosity == 1 && options.wait_limit == 0.25);
    cr_assert(options.strict && options.eager && options.help);
    cr_assert_str_eq(format("%s%s%s%s", options.log_path, options.json_path, options.suppressions, options.pin),
                     "ljsp");
}

Test(options, budget_is_a_percentage_or_off)
{
    for (const char *const *text = ARGS("budget=2.5", "budget=2.5%", "--budget = 2.50"); *text; text++) {
        expect_accepted(*text);
        cr_assert(options.budget == 2.5, "%s", *text);
    }
    expect_accepted("budget=OFF");
    cr_assert(options.budget > 100);
    for (const char *const *value = ARGS("", "%", "-1", "101", "5%%", "on", "1e1"); *value; value++)
        expect_refused(format("budget=%s", *value), "for budget; it takes a percentage from 0 to 100, or off");
}

Test(options, spellings_of_the_same_settings)
{
    for (const char *const *text =
             ARGS("mode=sync:log_path=Log:strict=1", "mode=sync,log_path=Log,strict=true",
                  " mode=sync  log_path=Log strict ", "MODE=Sync, Log_Path=Log, STRICT=Yes,",
                  "mode = sync\r\nlog_path = Log\r\nstrict = on\r\n", "--mode=sync\t--log-path=Log\t--strict",
                  "mode='sync':log_path=\"Log\"::strict=\"1\"",
                  "mode=abort strict=0 log_path=x mode= sync strict log_path=Log");
         *text; text++) {
        expect_accepted(*text);
        cr_assert(options.mode == MODE_SYNC && options.strict && strcmp(options.log_path, "Log") == 0, "%s", *text);
    }
}

Test(options, quotes_keep_separators)
{
    expect_accepted("pin='ns::make(int, int)':log_path=\"say \"\"a\"\" b\",json_path=/home/o'neil/a=b");
    cr_assert_str_eq(options.pin, "ns::make(int, int)");
    cr_assert_str_eq(options.log_path, "say \"a\" b");
    cr_assert_str_eq(options.json_path, "/home/o'neil/a=b");
}

Test(options, an_empty_path_turns_its_option_off)
{
    expect_accepted("log_path=a log_path= mode=sync");
    cr_assert(!*options.log_path && options.mode == MODE_SYNC);
}

Test(options, errors_name_the_option_and_its_choices)
{
    expect_refused("mood=sync",
                   "unknown option 'mood'; the options are mode, watch, kernels, sanitizer_path, gate, exitcode,");
    expect_refused("mode=fast", "bad value 'fast' for mode; the choices are report, sync, abort and share");
    expect_refused("gate", "gate needs '=' and a value; the choices are auto, native, keys and pinned");
    expect_refused("strict=2", "for strict; the choices are 0 and 1");
    for (const char *const *value = ARGS("256", "-1", "1.5", "0x10", "", "99999999999999999999"); *value; value++)
        expect_refused(format("exitcode=%s", *value), "for exitcode; it takes a whole number from 0 to 255");
    for (const char *const *value = ARGS("0", "0,5", "nan", "1e3", ".", "1.2.3", "5s", "1000001"); *value; value++)
        expect_refused(format("wait_limit=%s", *value), "for wait_limit; it takes seconds");
}

Test(options, ambiguous_text_is_refused_with_its_cause)
{
    expect_refused("pin=ns::make", "if it is part of the value of pin, put that value in quotes");
    expect_refused("log_path=my logs/a", "the value of log_path, put that value in quotes");
    expect_refused("log_path='a b", "no closing '");
    expect_refused("log_path='a'b", "goes on after its closing '");
    expect_refused("log_path=a;mode=sync", "split options with");
    expect_refused("\"mode=sync\"", "quote values only");
}

Test(options, size_limits)
{
    expect_accepted(format("pin=%0*d", PATH_MAX - 1, 0));
    expect_refused(format("pin=%0*d", PATH_MAX, 0), "longer than 4095 bytes");
    expect_accepted(format("%*s", OPTIONS_MAX_TEXT, ""));
    expect_refused(format("%*s", OPTIONS_MAX_TEXT + 1, ""), "longer than 32768 bytes");
}

Test(options, quoting)
{
    char quoted[9];
    cr_assert(options_quote("a/b.%p", quoted, sizeof quoted) && strcmp(quoted, "a/b.%p") == 0);
    cr_assert(options_quote("it's:", quoted, sizeof quoted) && strcmp(quoted, "'it''s:'") == 0);
    cr_assert(!options_quote("it's::", quoted, sizeof quoted));
}

Test(options, help_and_manual_hold_every_row)
{
    int file = creat(scratch_path("help"), 0600);
    options_print_help(file);
    close(file);
    const char *help = read_file(scratch_path("help"));

    const char *table = "|---|---|---|\n";
    for (const struct option_row *row = option_rows; row->name; row++) {
        cr_assert(strstr(help, format("  %s=%s", row->name, row->value)) && strstr(help, row->help));
        const char *value = "";
        for (const char *letter = row->value; *letter; letter++)
            value = format("%s%s%c", value, *letter == '|' ? "\\" : "", *letter);
        const char *initial = *row->initial ? format("`%s` ", row->initial) : "";
        table = format("%s| `%s=%s` | %s| %s |\n", table, row->name, value, initial, row->help);
    }
    cr_assert(strstr(read_file(source_path("docs/options.md")), format("%s\n", table)), "docs/options.md needs:\n%s",
              table);
}
