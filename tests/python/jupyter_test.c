// The kernel of `umguard jupyter`, under Jupyter's own client. Most cases are functions of programs/notebooks.py.
#include <unistd.h>

#include "tests/python/python.h"

static const char *jupyter_python(void)
{
    const char *python = source_path(".cache/jupyter/bin/python");
    if (access(source_path(".cache/jupyter/complete"), F_OK) != 0)
        cr_skip_test("no Jupyter: run tools/setup jupyter");
    return python;
}

static void play(const char *name)
{
    need_simulator();
    struct outcome run = process_run(&(struct process){
        .argv = ARGS(jupyter_python(), "-B", program("notebooks.py"), name, UMGUARD, scratch_path("")),
        .device = "jetson",
        .timeout = 240});
    EXPECT_STATUS(run, 0);
}

#define NOTEBOOK(name)  \
    Test(jupyter, name) \
    {                   \
        play(#name);    \
    }

NOTEBOOK(a_report_is_in_its_cell_alone)
NOTEBOOK(a_cell_that_runs_again_is_reported_again)
NOTEBOOK(threads_magics_and_children_are_reported)
NOTEBOOK(a_race_is_drawn_with_its_cells)
NOTEBOOK(a_cell_has_a_plain_kernels_arguments)
NOTEBOOK(a_timed_cell_is_named_by_its_own_lines)
NOTEBOOK(a_sync_kernel_cures_in_silence)
NOTEBOOK(a_report_comes_while_its_cell_runs)
NOTEBOOK(interrupt_restart_and_shutdown)
NOTEBOOK(the_report_of_a_crash_is_in_jupyters_log)

Test(jupyter, missing_ipykernel_is_named)
{
    const char *bare = scratch_path("bare");
    succeed(ARGS(jupyter_python(), "-m", "venv", "--without-pip", bare));
    struct outcome run = RUN(UMGUARD, "jupyter", format("--python=%s/bin/python", bare), format("--prefix=%s", bare));
    EXPECT_STATUS(run, 2);
    EXPECT_IN(run.err, "pip install ipykernel");
    EXPECT_NOT_IN(run.err, "Traceback");
}

Test(jupyter, mistakes_install_nothing)
{
    const char *cases[][2] = {
        {"--mode=cure", "report"},
        {"--user", "exclude each other"},
        {"--name", "--name needs a value"},
        {"--name=a/b", "Invalid kernel name"},
        {"--log-path=log", "use --json-path"},
        {"--exitcode=0", "--exitcode has no use"},
        {"notebook.ipynb", "unknown flag"},
    };
    const char *python = format("--python=%s", jupyter_python()), *prefix = scratch_path("prefix");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct outcome run = RUN(UMGUARD, "jupyter", python, format("--prefix=%s", prefix), cases[i][0]);
        EXPECT_STATUS(run, 2);
        EXPECT_IN(run.err, cases[i][1]);
        cr_assert(access(prefix, F_OK) != 0, "%s installed something", cases[i][0]);
    }
}
