#include "shim/base/options.h"
#include "tests/command/command.h"

#define MANUAL source_path("tools/umguard/umguard.1")

// `name`, with roff's minus sign for each dash and underscore.
static const char *in_roff(const char *name)
{
    const char *roff = "";
    for (; *name; name++)
        roff = strchr("-_", *name) ? format("%s\\-", roff) : format("%s%c", roff, *name);
    return roff;
}

Test(help, the_manual_has_the_options_of_the_table_and_no_others)
{
    const char *entries = "shim/base/options.c.\n";
    for (const struct option_row *row = option_rows; row->name; row++)
        if (strcmp(row->name, "help") != 0)
            entries = format("%s.TP\n.B \\-\\-%s=%s\n%s\n%s", entries, in_roff(row->name), row->value, row->help,
                             *row->initial ? format("The default is %s.\n", row->initial) : "");
    entries = format("%s.TP\n.B \\-\\-quiet\n", entries);
    cr_assert(strstr(read_file(MANUAL), entries), "umguard.1 should have:\n%s", entries);
}

Test(help, every_subcommand_has_help_and_is_in_the_manual_with_its_flags)
{
    char *manual = read_file(MANUAL);
    char *names = SHELL("\"$1\" --help | sed -n 's/^  \\([a-z]*\\) .*/\\1/p'", UMGUARD);
    cr_assert_eq(count_of(names, "\n"), count_of(manual, "\n.SS "), "%s", names);
    for (const char *name; (name = strsep(&names, "\n")) && *name;) {
        EXPECT_IN(manual, format("\n.SS %s\n", name));
        EXPECT_IN(succeed(ARGS(UMGUARD, name, "--help")), format("Usage: umguard %s ", name));
        char *flags = SHELL("\"$1\" \"$2\" --help | sed -n 's/^  \\(--[a-z-]*\\).*/\\1/p'", UMGUARD, name);
        for (const char *flag; (flag = strsep(&flags, "\n")) && *flag;)
            EXPECT_IN(manual, in_roff(flag));
    }
}

Test(help, the_manual_renders_without_warnings)
{
    need_program("groff");
    struct outcome outcome = RUN("groff", "-man", "-ww", "-Tascii", "-z", MANUAL);
    EXPECT_STATUS(outcome, 0);
    cr_assert_str_empty(outcome.err);
}

Test(help, version_and_mistakes)
{
    cr_assert_str_eq(succeed(ARGS(UMGUARD, "--version")), "umguard " UMGUARD_VERSION "\n");
    const char *cases[][3] = {
        {NULL, NULL, "Usage: umguard"},
        {"./app", NULL, "use 'umguard run ./app'"},
        {"info", "--jsno", "unknown flag --jsno"},
        {"info", "--json=1", "--json=1 takes no value"},
        {"info", "--time-limit", "--time-limit needs a value"},
        {"info", "--time-limit=soon", "takes seconds"},
        {"report", NULL, "name the files"},
        {"report", "--format=html", "text, sarif, github, suppressions and patch"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct outcome outcome = RUN(UMGUARD, cases[i][0], cases[i][1]);
        EXPECT_STATUS(outcome, 2);
        EXPECT_IN(outcome.err, cases[i][2]);
    }
}

Test(help, output_that_cannot_be_written_is_an_error)
{
    struct outcome outcome = RUN("sh", "-c", "\"$0\" --version > /dev/full", UMGUARD);
    EXPECT_STATUS(outcome, 2);
    EXPECT_IN(outcome.err, "cannot write the output");
}
