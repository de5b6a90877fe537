#include "tests/command/command.h"

#define SCRIPT source_path("tools/gdb/umguard.gdb")
#define REPORTED "umguard reported this line:\n"
#define CRASHED "A fault that umguard cannot cure goes to the program now:\n"

static void need_gdb(void)
{
    need_program("gdb");
}

TestSuite(gdb, .init = need_gdb);

// Runs to the first stop, prints a line of dashes, and continues to the second.
static char *debug(const struct setup *setup, const char *first_step, const char *second_step, const char *third_step)
{
    return RUN_ON(setup->device, UMGUARD, "run", "--gate", setup->gate, "--", "gdb", "-nx", "-batch", "-x", SCRIPT,
                  "-ex", "run", "-ex", "echo ---\\n", "-ex", "continue", "--args", TOUCHER, first_step, second_step,
                  third_step)
        .out;
}

static void expect_first_stop(char *transcript, const char *announcement, const char *mark)
{
    char *dashes = strstr(transcript, "---\n");
    cr_assert(dashes, "%s", transcript);
    const char *first = format("%.*s", (int)(dashes - transcript), transcript);
    EXPECT_IN(first, announcement);
    EXPECT_IN(first, format("%s\n", marked_place("toucher.c", mark)));
    EXPECT_IN(first, format("// %s\n", mark));
}

Test(gdb, passes_legal_faults_and_stops_at_the_bad_line)
{
    for (const struct setup *setup = test_setups(); setup->device; setup++) {
        char *transcript = debug(setup, "start", "legal", "read");
        expect_first_stop(transcript, REPORTED, "the bad read");
        EXPECT_IN(transcript, "exited with code 0102");
        EXPECT_NOT_IN(transcript, "received signal");
    }
}

Test(gdb, stops_at_the_caller_of_memcpy)
{
    expect_first_stop(debug(test_setups(), "start", "copy", NULL), REPORTED, "the bad copy");
}

Test(gdb, stops_at_real_crashes)
{
    char *transcript = debug(test_setups(), "start", "legal", "protected");
    expect_first_stop(transcript, CRASHED, "the protected write");
    expect_first_stop(debug(test_setups(), "start", "legal", "wild"), "(signal SIGSEGV), ", "the wild write");
}

Test(gdb, stops_at_a_crash_before_the_first_cuda_call)
{
    expect_first_stop(debug(test_setups(), "protected", NULL, NULL), "(signal SIGSEGV), ", "the protected write");
}

Test(gdb, next_steps_over_a_legal_fault)
{
    char *transcript =
        RUN_ON(full_device(), UMGUARD, "run", "--", "gdb", "-nx", "-batch", "-x", SCRIPT, "-ex",
               "break touch_after_sync", "-ex", "run", "-ex", "next 3", "--args", TOUCHER, "start", "legal")
            .out;
    EXPECT_IN(transcript, "// the end of the legal touch\n");
}
