// The shortcuts that the hooks take in long loops. The cases are in programs/loops.c.
#include "tests/support/trial.h"

TEST_CURED(loops, touch_after_rounds)
TEST_CURED(loops, other_thread_touches_after_rounds)
TEST_CURED(loops, other_thread_launches_after_rounds)
TEST_CURED(loops, wrong_sync_after_rounds)
TEST_CORRECT(loops, small_moves)

Test(loops, copy_after_rounds)
{
    const struct trial *trial = CASE_IN(loops, copy_after_rounds);
    EACH_SETUP(setup, trial) {
        struct run run = expect_cured_on(trial, setup);
        EXPECT(run, contains(run.err, "by memcpy"));
    }
}

static bool names_line(struct run run, const char *label)
{
    // Only in the launch's stack: the touch's comes before it, and the fix after it.
    const char *launch = strstr(run.err, "launched");
    const char *line = launch ? strstr(launch, format("loops.c:%.0f\n", number_after(run.out, label))) : NULL;
    return line && contains(line, "Fix:");
}

static void expect_own_launch_lines(const char *program, const char *name)
{
    for (int guilty = 0; guilty < 2; guilty++) {
        const struct trial trial = {.argv = PROGRAM(program, name, format("%d", guilty))};
        struct run run = run_buggy(&trial, setup_first(&trial), "report");
        EXPECT(run, errors_in(run) == 1 && names_line(run, "guilty line") && !names_line(run, "innocent line"));
    }
}

Test(loops, two_sites)
{
    expect_own_launch_lines("loops", "two_sites");
}

Test(loops, two_callers)
{
    expect_own_launch_lines("loops", "two_callers");
}

Test(loops, two_callers_without_unwind_tables)
{
    expect_own_launch_lines("loops_without_tables", "two_callers");
}
