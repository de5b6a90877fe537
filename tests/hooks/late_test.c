// The library when it is not preloaded, but opened by a running process. The cases are in programs/late.c.
#include "tests/support/trial.h"

#define LIBRARY build_path("libumguard.so")
#define UNGUARDED "kind 0\nthe child's status is 7\n"

// The options are not even read.
static void expect_only_a_message(const char *const *argv, const char *out)
{
    struct outcome run = process_run(
        &(struct process){.argv = argv, .device = test_device(), .env = ARGS("UMGUARD_OPTIONS=no_such_option")});
    cr_expect(run.status == 0 && strcmp(run.out, out) == 0, "status %d, signal %d:\n%s%s", run.status, run.signal,
              run.out, run.err);
    cr_expect(contains(run.err, "must be preloaded") && count_of(run.err, "\n") == 1, "%s", run.err);
}

Test(late, locally)
{
    expect_only_a_message(PROGRAM("late", "locally", LIBRARY), UNGUARDED);
}

Test(late, in_a_new_namespace)
{
    expect_only_a_message(PROGRAM("late", "in_a_new_namespace", LIBRARY), UNGUARDED);
}

Test(late, globally)
{
    expect_only_a_message(PROGRAM("late", "globally", LIBRARY), UNGUARDED "finds a driver 0\ncounter 1\n");
}

Test(late, by_python)
{
    const char *script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]); import json; print(json.dumps(7))";
    expect_only_a_message(ARGS("python3", "-c", script, LIBRARY), "7\n");
}

Test(late, opening_the_preloaded_library_again_changes_nothing)
{
    const char *const *argv = PROGRAM("late", "locally", build_path("tests/checked/libumguard.so"));
    struct outcome run = process_run(&(struct process){.argv = argv, .options = ""});
    cr_expect(run.status == 0 && contains(run.out, "kind 1\n") && !contains(run.err, "preloaded"), "%s", run.err);
}
