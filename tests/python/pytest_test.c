// Under `umguard run`, the test that made a touch fails, and no other.
#include "tests/python/python.h"

#define PYTEST "-m", "pytest", "-p", "no:cacheprovider", "-rA", "--show-capture=no"

static void expect_verdicts(struct outcome run)
{
    EXPECT_STATUS(run, 1);
    const char *failed[] = {"test_one_site[bad-True]", "test_one_site[bad_again-True]", "test_bad_and_failing",
                            "test_bad_and_expected_to_fail", "Classic::test_bad_method"};
    for (size_t i = 0; i < sizeof failed / sizeof *failed; i++)
        EXPECT_IN(run.out, format("FAILED suite.py::%s", failed[i]));
    EXPECT_IN(run.out, "ERROR suite.py::test_bad_teardown");
    EXPECT_IN(run.out, "5 failed, 4 passed, 1 error");
    EXPECT_IN(run.out, "AssertionError: its own failure");
    const char *summary =
        format("\nSUMMARY: umguard: illegal-read %s in read_early\n", line_of("suite.py", "reads early"));
    cr_assert_geq(count_of(run.out, summary), 6, "%s", run.out);
    EXPECT_NOT_IN(run.out, "runner.py");
}

Test(pytest, fails_the_tests_that_touch)
{
    EACH_PYTHON(python, "pytest")
        expect_verdicts(GUARDED("env", "-C", program(""), *python, PYTEST, "suite.py"));
}

Test(pytest, fails_them_under_xdist)
{
    EACH_PYTHON(python, "xdist")
        expect_verdicts(GUARDED("env", "-C", program(""), *python, PYTEST, "-n", "2", "suite.py"));
}

Test(pytest, fails_none_for_errors_that_would_not_fail_the_run)
{
    const char *python = *pythons(true, "pytest");
    const char *known = format("--suppressions=%s", scratch_file("known", "touch:read_early\n"));
    for (const char *const *flag = ARGS("--mode=sync", "--exitcode=0", known); *flag; flag++) {
        struct outcome run = GUARDED(*flag, python, PYTEST, "-k", "one_site", program("suite.py"));
        EXPECT_STATUS(run, 0);
        EXPECT_IN(run.out, "3 passed");
    }
}

Test(pytest, a_touch_at_import_fails_the_run_and_no_test)
{
    const char *test = scratch_file("test_it.py", "import gpu\ndata = gpu.allocate()\ngpu.launch()\ndata[0]\n"
                                                  "def test_innocent(): pass\n");
    const char *python = *pythons(true, "xdist");
    for (const char *const *workers = ARGS("0", "2"); *workers; workers++) {
        struct outcome run = GUARDED(python, PYTEST, "-n", *workers, test);
        EXPECT_STATUS(run, 66);
        EXPECT_IN(run.out, "1 passed");
        EXPECT_IN(run.err, "SUMMARY: umguard: illegal-read test_it.py:4 in <module>\n");
    }
}

Test(pytest, fails_a_test_whose_streams_race)
{
    const char *test = scratch_file("test_it.py", "import gpu\n"
                                                  "def test_race(): gpu.fill_twice(gpu.stream(), gpu.stream())\n"
                                                  "def test_in_turn(): gpu.fill_twice(None, None)\n");
    struct outcome run = GUARDED(*pythons(true, "pytest"), PYTEST, test);
    EXPECT_STATUS(run, 1);
    EXPECT_IN(run.out, "test_it.py::test_race");
    EXPECT_IN(run.out, "SUMMARY: umguard: stream-race gpu.py:");
    EXPECT_IN(run.out, "1 failed, 1 passed");
}

Test(pytest, runs_without_the_plugin_or_the_library)
{
    const char *python = *pythons(true, "pytest");
    struct outcome no_plugin =
        GUARDED("env", format("PYTHONPATH=%s", program("")), python, PYTEST, "-k", "one_site", program("suite.py"));
    EXPECT_STATUS(no_plugin, 66);
    EXPECT_IN(no_plugin.out, "3 passed");
    struct outcome no_library = GUARDED("env", "-u", "LD_PRELOAD", python, PYTEST, "-k", "good", program("suite.py"));
    EXPECT_STATUS(no_library, 0);
}
