// Python frames in reports, and in all that is made from them.
#include <unistd.h>

#include "tests/python/python.h"

#define SUMMARY "SUMMARY: umguard: "
#define NO_FRAMES "stacks show the interpreter's frames, not Python's: "
#define BUGS program("two_bugs.py")

static const char *bug(const char *mark)
{
    return line_of("two_bugs.py", mark);
}

static struct outcome scene(const char *python, const char *name)
{
    return GUARDED(python, program("scenes.py"), name);
}

Test(frames, a_report_names_the_lines)
{
    EACH_PYTHON(python, "ctypes") {
        struct outcome run = GUARDED(*python, BUGS);
        EXPECT_STATUS(run, 66);
        EXPECT_IN(run.err, format("is active\n  #0 <module> %s\n        8 | print(first[0])  # the first touch\n0x",
                                  bug("the first touch")));
        EXPECT_IN(run.err, format("made at\n  #0 allocate %s\n", line_of("gpu.py", "allocates")));
        EXPECT_IN(run.err, format("  #1 <module> %s\nThe GPU", bug("the first allocation")));
        EXPECT_IN(run.err, format("at\n  #0 launch %s\n", line_of("gpu.py", "launches")));
        EXPECT_IN(run.err, format("between %s and %s", bug("the first launch"), bug("the first touch")));
        EXPECT_IN(run.err, format(SUMMARY "illegal-read %s in <module>\n", bug("the second touch")));
        EXPECT_IN(run.err, "2 errors at 2 sites");
        EXPECT_NOT_IN(run.err, "warning");
    }
}

// This is what holds the table of layouts to each release.
Test(frames, agree_with_the_interpreters_own)
{
    EACH_PYTHON(python, "ctypes") {
        const char *json = scratch_file("found.json", "");
        struct outcome run = GUARDED("--exitcode=0", "--log-path=/dev/null", "--json-path", json, *python, "-X", "utf8",
                                     program("constructs.py"), json);
        cr_assert_str_eq(run.out, "106 of 106 stacks agree\n", "%s: %s%s", *python, run.out, run.err);
    }
}

Test(frames, code_that_the_jit_compiled_keeps_its_lines)
{
    size_t tested = 0;
    EACH_PYTHON(python, "ctypes") {
        if (RUN("env", "PYTHON_JIT=1", *python, "-c", "import sys; assert sys._jit.is_enabled()").status != 0)
            continue;
        struct outcome run = GUARDED("env", "PYTHON_JIT=1", *python, program("scenes.py"), "hot");
        EXPECT_IN(run.out, "compiled: True");
        EXPECT_IN(run.err, format(SUMMARY "illegal-read %s in hot\n", line_of("scenes.py", "reads when hot")));
        EXPECT_NOT_IN(run.err, "#0 0x");
        EXPECT_IN(run.err, "1 error at 1 site\n");
        tested++;
    }
    if (!tested)
        cr_skip_test("no Python from 3.14 with a JIT: run tools/pythons");
}

Test(frames, a_locked_code_object_does_not_hold_up_the_report)
{
    size_t tested = 0;
    EACH_PYTHON(python, "ctypes") {
        if (RUN(*python, "-c", "import sys; assert sys.abiflags == 't'").status != 0)
            continue;
        EXPECT_IN(scene(*python, "locked").err,
                  format(SUMMARY "illegal-read %s in locked\n", line_of("scenes.py", "reads when locked")));
        tested++;
    }
    if (!tested)
        cr_skip_test("no free-threaded Python: run tools/pythons");
}

Test(frames, a_touch_inside_numpy_is_the_callers)
{
    EACH_PYTHON(python, "numpy") {
        struct outcome run = scene(*python, "numpy");
        EXPECT_IN(run.err, format("       2  illegal-read %s in numpy\n", line_of("scenes.py", "sums")));
        EXPECT_IN(run.err, format(" %s in numpy\n", line_of("scenes.py", "adds")));
        EXPECT_IN(run.err, "3 errors at 2 sites");
    }
}

Test(frames, the_users_native_code_keeps_its_lines_and_leaves_room_for_python)
{
    EACH_PYTHON(python, "ctypes") {
        struct outcome run = scene(*python, "deep");
        EXPECT_IN(run.err, format(SUMMARY "illegal-read %s in read_at_depth\n", line_of("extension.c", "reads")));
        EXPECT_IN(run.err, format("  #48 deep %s\n", line_of("scenes.py", "calls deep")));
        EXPECT_IN(scene(*python, "launchers").err,
                  format("  #1 launch_either %s\n  #2 launchers %s\n", line_of("extension.c", "the other launch"),
                         line_of("scenes.py", "launches either")));
    }
}

Test(frames, a_thread_without_python_keeps_its_native_frames)
{
    EACH_PYTHON(python, "ctypes") {
        struct outcome run = scene(*python, "worker");
        EXPECT_IN(run.err, format("  #1 work %s\n0x", line_of("extension.c", "works")));
        EXPECT_NOT_IN(run.err, NO_FRAMES);
    }
}

Test(frames, a_pools_touch_is_the_callers_if_that_touches_too)
{
    const char *python = *pythons(true, "ctypes");
    struct outcome run = scene(python, "pool");
    EXPECT_IN(run.err, "errors at 2 sites\n");
    EXPECT_IN(run.err, format(SUMMARY "illegal-read %s in pool\n", line_of("scenes.py", "calls the pool")));
    EXPECT_IN(run.err, format(SUMMARY "illegal-read %s in pool\n", line_of("scenes.py", "calls it again")));
    const char *known = scratch_file("known", "touch:pool\n");
    struct outcome suppressed = GUARDED("--suppressions", known, python, program("scenes.py"), "pool");
    EXPECT_STATUS(suppressed, 0);
    EXPECT_IN(scene(python, "lone_worker").err, SUMMARY "illegal-read libvendor.so+0x");
}

static const char *first_site(const char *python, const char *script)
{
    const char *json = scratch_file("found.json", "");
    GUARDED("--json-path", json, python, script);
    return json_at(parse_json(strtok(read_file(json), "\n")), "site");
}

Test(frames, a_site_is_the_same_in_every_run_folder_and_release)
{
    SHELL("cp \"$1\" \"$2\"", BUGS, scratch_path(""));
    const char *site = first_site(*pythons(true, "ctypes"), scratch_path("two_bugs.py"));
    EACH_PYTHON(python, "ctypes")
        cr_assert_str_eq(first_site(*python, BUGS), site);
}

Test(frames, suppressions_and_pin_match_them)
{
    const char *python = *pythons(true, "ctypes");
    const char *json = scratch_path("found.json");
    GUARDED("--json-path", json, python, BUGS);
    const char *all = scratch_file("all", succeed(ARGS(UMGUARD, "report", "--format=suppressions", json)));
    struct outcome run = GUARDED("--suppressions", all, python, BUGS);
    EXPECT_STATUS(run, 0);

    const char *glob = format("allocate < %s", bug("the first allocation"));
    const char *flags[] = {
        format("--suppressions=%s", scratch_file("one", format("allocation:%s", glob))),
        format("--suppressions=%s", scratch_file("two", format("launch:%s", bug("the first launch")))),
        format("--pin=absent|%s", glob)};
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
        EXPECT_IN(GUARDED(flags[i], python, BUGS).err,
                  format("1 error at 1 site\n       1  illegal-read %s in", bug("the second touch")));
}

// An environment inside the project, with a package that has two bugs.
static void install_package(void)
{
    SHELL("mkdir -p \"$1/venv/bin\" \"$1/venv/lib/site-packages\"", scratch_path(""));
    scratch_file("venv/lib/site-packages/tool.py", "import gpu\ndef main():\n    data = gpu.allocate()\n"
                                                   "    gpu.launch(); data[0]\n    gpu.launch(); data[1]\n");
    const char *script =
        format("import sys; sys.path.append('%s')\nimport tool; tool.main()\n", scratch_path("venv/lib/site-packages"));
    scratch_file("app.py", script);
    scratch_file("venv/bin/tool", script);
}

Test(frames, site_packages_give_way_to_the_users_own)
{
    install_package();
    const char *json = scratch_path("found.json");
    struct outcome run = GUARDED("--json-path", json, *pythons(true, "ctypes"), scratch_path("app.py"));
    EXPECT_IN(run.err, "  #0 main tool.py:4\n  #1 <module> app.py:2\n        2 | import tool; tool.main()\n");
    cr_assert_eq(count_of(run.err, SUMMARY "illegal-read app.py:2 in <module>\n"), 2, "%s", run.err);
    json_t *log =
        parse_json(succeed(ARGS(UMGUARD, "report", "--format=sarif", "--source-root", scratch_path(""), json)));
    cr_assert_str_eq(json_at(log, "runs.0.results.0.locations.0.physicalLocation.artifactLocation.uri"), "app.py");
}

Test(frames, generated_code_gives_way_to_a_file_and_to_nothing_else)
{
    const char *python = *pythons(true, "ctypes");
    const char *source = "import gpu; data = gpu.allocate(); gpu.launch()\neval('data[0]')\n";
    EXPECT_IN(GUARDED(python, scratch_file("app.py", source)).err, SUMMARY "illegal-read app.py:2 in <module>\n");
    EXPECT_IN(GUARDED(python, "-c", "import gpu, copy; data = gpu.allocate(); gpu.launch()\ncopy.copy(data)").err,
              SUMMARY "illegal-read <string>:2 in <module>\n");
}

// Inductor's Python wrapper calls its kernel, which here has lines.
Test(frames, torch_compiles_files_give_way_to_the_users_own)
{
    const char *name = "ck5bq2mfy7zr3c6wduxh4gnlatp2vjs7eio5yb3rkq6mzw4fdhxa";
    const char *python = *pythons(true, "ctypes");
    for (const char *const *cache = ARGS("torchinductor_ann/k5", "elsewhere/k5"); *cache; cache++) {
        const char *kernel = scratch_path(format("%s/%s.main.so", *cache, name));
        SHELL("install -D \"$1\" \"$2\"", build_path("tests/python/libextension.so"), kernel);
        scratch_file(format("%s/%s.py", *cache, name),
                     format("import ctypes\ndef call(data): ctypes.CDLL('%s').read_at_depth(data, 0)\n", kernel));
        const char *source = format("import gpu, sys; sys.path.append('%s'); from %s import call\n"
                                    "data = gpu.allocate(); gpu.launch()\ncall(data)\n",
                                    scratch_path(*cache), name);
        struct outcome run = GUARDED(python, scratch_file("app.py", source));
        EXPECT_IN(run.err, format(" call %s.py:2\n", name));
        EXPECT_IN(run.err, SUMMARY "illegal-read app.py:3 in <module>\n");
    }
}

Test(frames, an_installed_command_is_blamed_and_not_its_launcher)
{
    install_package();
    struct outcome run = GUARDED(*pythons(true, "ctypes"), scratch_path("venv/bin/tool"));
    EXPECT_IN(run.err, SUMMARY "illegal-read tool.py:4 in main\n");
    EXPECT_IN(run.err, SUMMARY "illegal-read tool.py:5 in main\n");
}

static void expect_native_report(struct outcome run, const char *reason)
{
    EXPECT_STATUS(run, 66);
    EXPECT_IN(run.err, SUMMARY "illegal-");
    EXPECT_IN(run.err, format(NO_FRAMES "%s", reason));
    cr_assert_eq(count_of(run.err, NO_FRAMES), 1);
}

Test(unknown, an_interpreter_gets_native_frames_and_one_line)
{
    for (const char *const *python = pythons(false, "ctypes"); *python; python++) {
        expect_native_report(GUARDED(*python, BUGS), "");
        struct outcome clean = GUARDED(*python, "-c", "import gpu; gpu.allocate(); gpu.launch()");
        EXPECT_STATUS(clean, 0);
        EXPECT_NOT_IN(clean.err, "umguard");
    }
}

Test(unknown, so_does_one_that_is_shutting_down)
{
    EACH_PYTHON(python, "ctypes")
        expect_native_report(scene(*python, "shutdown"), "the interpreter is shutting down");
}

Test(unknown, threads_may_launch_while_it_shuts_down)
{
    need_simulator();
    EACH_PYTHON(python, "ctypes") {
        struct outcome run = scene(*python, "daemons");
        EXPECT_STATUS(run, 0);
        EXPECT_NOT_IN(run.err, "umguard");
    }
}

Test(unknown, an_embedded_one_is_known_if_it_is_loaded_before_cuda_starts)
{
    const char *python = *pythons(true, "ctypes");
    const char *library =
        succeed(ARGS(python, "-c",
                     "import sys, sysconfig; print(sysconfig.get_config_var('LIBDIR'), "
                     "'/libpython3.', sys.version_info[1], sys.abiflags, '.so.1.0', sep='', end='')"));
    if (access(library, R_OK) != 0)
        cr_skip_test("this Python has no shared library");
    const char *embedder = build_path("tests/python/embedder");
    EXPECT_IN(GUARDED(embedder, "early", library, python, BUGS).err, format("%s in <module>", bug("the first touch")));
    expect_native_report(GUARDED(embedder, "late", library, python, BUGS),
                         "the interpreter is not CPython, or was not");
}
