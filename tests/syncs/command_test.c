// The table, the flags, and merging through `umguard report`.
#include <regex.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "tests/python/python.h"
#include "tests/syncs/examine.h"

// "NAME:LINE" for the line of this folder's NAME that ends in `mark`.
static const char *place_in(const char *name, const char *mark)
{
    return line_of(format("../../syncs/%s", name), mark) + strlen("../../syncs/");
}

#define PLACE(mark) place_in("tables.c", mark)
#define TABLES build_path("tests/syncs/tables")
#define SCENES build_path("tests/syncs/scenes")

// What follows the place in its line of a table.
static const char *row(const char *table, const char *place)
{
    const char *line = strstr(table, format("\n%s ", place));
    cr_assert(line, "no line starts with %s in:\n%s", place, table);
    line += 1 + strlen(place);
    line += strspn(line, " ");
    return format("%.*s", (int)strcspn(line, "\n"), line);
}

static void expect_row(const char *table, const char *place, const char *verdict, int calls, const char *rest)
{
    regex_t pattern;
    cr_assert_eq(
        regcomp(&pattern, format("^%s +%d calls? +[0-9]+\\.[0-9]{3} ms  %s$", verdict, calls, rest), REG_EXTENDED), 0);
    cr_expect_eq(regexec(&pattern, row(table, place), 0, NULL, 0), 0, "%s is not '%s, %d, %s' in:\n%s", place, verdict,
                 calls, rest, table);
    regfree(&pattern);
}

static struct examined scene_of(const char *program, const char *name, const char *setting)
{
    struct examined examined =
        examine((struct process){.argv = ARGS(program, name), .device = test_device(), .env = ARGS(setting)}, NULL);
    EXPECT_STATUS(examined.outcome, 0);
    return examined;
}

static struct examined scene(const char *name, const char *setting)
{
    return scene_of(TABLES, name, setting);
}

static const char *late_sync_alone(void)
{
    return format("device sync: the host uses managed memory at %s; a sync of the stream used at %s would do",
                  PLACE("the late read"), PLACE("the last launch"));
}

Test(table, has_a_line_for_each_site_and_its_caveats)
{
    const char *table = scene("branches", NULL).outcome.err;
    EXPECT_IN(table, "umguard: 3 sync sites, costliest first; 2 can be taken out, all at once\n");
    expect_row(table, PLACE("the early sync"), "removable", 1, "device sync: nothing depends on it");
    expect_row(table, PLACE("the spare sync"), "removable", 1, "device sync: nothing depends on it");
    expect_row(table, PLACE("the late sync"), "needed", 1, late_sync_alone());
    EXPECT_IN(table, "speaks only for the paths that this run took");
    EXPECT_IN(table, "errors surface later");
    cr_expect(count_of(table, "removable") == 2 && count_of(table, "needed") == 1, "%s", table);
}

Test(table, names_the_callers_for_which_a_shared_line_can_go)
{
    expect_row(scene("fences", NULL).outcome.err, PLACE("the fence"), "needed", 3,
               format(".*; it can go where it is reached through %s, %s", PLACE("the first caller"),
                      PLACE("the second caller")));
}

Test(table, names_python_lines)
{
    EACH_PYTHON(python, "ctypes") {
        struct examined examined =
            examine((struct process){.argv = ARGS(*python, "-B", source_path("tests/syncs/app.py")),
                                     .device = test_device(),
                                     .env = ARGS(format("PYTHONPATH=%s", program(""))),
                                     .timeout = 240},
                    NULL);
        EXPECT_STATUS(examined.outcome, 0);
        expect_row(examined.outcome.err, place_in("app.py", "the spare sync"), "removable", 1,
                   "device sync: nothing depends on it; the clock is read after it.*");
        expect_row(examined.outcome.err, place_in("app.py", "the stream's sync"), "needed", 1,
                   format("stream sync: the host uses managed memory at %s.*", place_in("app.py", "the touch")));
    }
}

Test(table, names_the_sync_that_does_a_spare_ones_job)
{
    const char *table = scene_of(SCENES, "three_in_a_row", NULL).outcome.err;
    cr_expect_eq(count_of(table, " does its job\n"), 2, "%s", table);
}

Test(table, tells_needed_from_cannot_tell)
{
    const char *table = scene_of(SCENES, "pinned_memory", NULL).outcome.err;
    cr_expect(count_of(table, "  needed  ") == 2 && count_of(table, "  cannot tell  ") == 1, "%s", table);
}

Test(table, notes_only_the_clock_reads_of_the_users_python)
{
    const char *const *marks = ARGS("timed by timeit", "timed by the main thread", "timed under another name",
                                    "untimed before a sleep", "untimed before a lock", "untimed before a log's line");
    EACH_PYTHON(python, "ctypes") {
        const char *table = examine((struct process){.argv = ARGS(*python, "-B", source_path("tests/syncs/clocks.py")),
                                                     .device = test_device(),
                                                     .env = ARGS(format("PYTHONPATH=%s", program(""))),
                                                     .timeout = 240},
                                    NULL)
                                .outcome.err;
        for (const char *const *mark = marks; *mark; mark++)
            cr_expect_eq(count_of(row(table, place_in("clocks.py", *mark)), "the clock is read"), **mark == 't',
                         "%s: %s\n%s", *python, *mark, table);
    }
}

Test(table, a_thread_may_time_one_that_it_joins)
{
    EXPECT_IN(row(scene("timed_worker", NULL).outcome.err, PLACE("the worker's sync")), "the clock is read after it");
}

Test(table, ranks_by_the_idle_time_and_not_by_the_wait)
{
    need_simulator();
    struct examined examined = scene("idle_times", NULL);
    const char *table = examined.outcome.err;
    cr_expect_lt(strstr(table, PLACE("the wait before the host's work")), strstr(table, PLACE("the long wait")), "%s",
                 table);
    // Only lower limits hold on a busy machine. Three times, the host could have been ahead for all of its 40 ms.
    cr_expect_geq(strtod(strstr(table, "idle; about ") + strlen("idle; about "), NULL), 3 * 40 * 0.9, "%s", table);
}

Test(table, splits_a_python_library_by_its_own_lines)
{
    EACH_PYTHON(python, "ctypes") {
        const char *folder = scratch_path("site-packages");
        SHELL("mkdir -p \"$1\"; cp \"$2\" \"$3\" \"$1\"", folder, source_path("tests/syncs/solver.py"),
              program("gpu.py"));
        const char *app = scratch_file("app.py", "import solver\nsolver.solve()\n");
        const char *table = examine((struct process){.argv = ARGS(*python, "-B", app),
                                                     .device = test_device(),
                                                     .env = ARGS(format("PYTHONPATH=%s", folder)),
                                                     .timeout = 240},
                                    NULL)
                                .outcome.err;
        EXPECT_IN(table, "2 sync sites");
        EXPECT_IN(table, format("inside sync, at %s in solve: nothing depends on it\n",
                                place_in("solver.py", "the spare sync")));
        EXPECT_IN(table, format("inside sync, at %s in solve: the host uses managed",
                                place_in("solver.py", "the sync that stays")));
    }
}

Test(table, splits_kokkos_fences_by_the_lines_that_ask_for_them)
{
    const char *table =
        examine((struct process){.argv = ARGS(build_path("tests/syncs/fences")), .device = test_device()}, NULL)
            .outcome.err;
    EXPECT_IN(table, "4 sync sites");
    expect_row(table, place_in("fences.cpp", "the spare fence"), "removable", 1,
               "device sync inside Kokkos::fence\\(\\): .*");
    expect_row(table, place_in("fences.cpp", "the fence that stays"), "needed", 1,
               "device sync inside Kokkos::fence\\(\\): .*");
    for (const char *const *mark = ARGS("the library's first", "the library's second"); *mark; mark++)
        EXPECT_IN(table,
                  format("inside Kokkos::deep_copy(), at %s in Kokkos::deep_copy()", place_in("fences.cpp", *mark)));
}

Test(table, the_example_keeps_one_sync_of_four)
{
    struct examined examined =
        examine((struct process){.argv = ARGS(build_path("kernels/heat"), "2"), .device = test_device()}, NULL);
    EXPECT_STATUS(examined.outcome, 0);
    cr_expect_str_eq(examined.outcome.out, "the peak is 39.8693 after 200 steps\n");
    cr_expect_eq(count_of(examined.outcome.err, "removable     200 calls"), 2, "%s", examined.outcome.err);
    cr_expect_eq(count_of(examined.outcome.err, "removable       1 call"), 1, "%s", examined.outcome.err);
    cr_expect_eq(count_of(examined.outcome.err, "needed          2 calls"), 1, "%s", examined.outcome.err);
}

Test(command, every_process_of_the_run_counts)
{
    struct examined examined = examine(
        (struct process){.argv = ARGS("sh", "-c", "\"$0\" branches; READ_EARLY=1 \"$0\" branches; exit 3", TABLES),
                         .device = test_device()},
        NULL);
    EXPECT_STATUS(examined.outcome, 3);
    expect_row(examined.outcome.err, PLACE("the early sync"), "needed", 2, ".*");
    expect_row(examined.outcome.err, PLACE("the spare sync"), "removable", 2, ".*");
    EXPECT_IN(examined.outcome.err, "'sh' failed, so it may have stopped short");
    EXPECT_IN(RUN(UMGUARD, "report", examined.path).err, "one of the runs failed");
    EXPECT_STATUS(RUN(UMGUARD, "report", "--format=patch", examined.path), 2);
}

Test(command, memory_does_not_grow_with_the_run)
{
    need_simulator();
    const char *table = scene("many_rounds", "ROUNDS=100000").outcome.err;
    expect_row(table, PLACE("the spare one of many"), "needed", 100000, ".*");
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    // The journal has 43 MB.
    cr_expect_lt(usage.ru_maxrss, 30 << 10);
}

Test(command, a_full_temporary_folder_is_said)
{
    const char *script = "FULL_DISK=1 ROUNDS=9000 \"$0\" many_rounds; \"$0\" branches";
    struct examined examined =
        examine((struct process){.argv = ARGS("sh", "-c", script, TABLES), .device = test_device()}, NULL);
    EXPECT_STATUS(examined.outcome, 0);
    EXPECT_IN(examined.outcome.err, "File too large. Set TMPDIR to a folder with more room");
    EXPECT_NOT_IN(examined.outcome.err, "removable");
    EXPECT_NOT_IN(succeed(ARGS(UMGUARD, "report", scene("fences", NULL).path, examined.path)), "it can go");
}

Test(command, a_programs_name_is_escaped)
{
    const char *name = scratch_file("red\033[31m\xff", format("#!/bin/sh\n%s branches\nexit 1\n", TABLES));
    SHELL("chmod +x \"$1\"", name);
    struct examined examined = examine((struct process){.argv = ARGS(name), .device = test_device()}, NULL);
    EXPECT_IN(examined.outcome.err, "red\\x1b[31m\\xff' failed");
    EXPECT_IN(read_file(examined.path), "red\\\\x1b[31m\\\\xff\"");
    EXPECT_IN(RUN(UMGUARD, "syncs", "gone\033[31m").err, "cannot run gone\\x1b[31m");
    EXPECT_IN(RUN(UMGUARD, "syncs", name).err, "red\\x1b[31m\\xff' or its children");
}

Test(command, the_json_path_takes_patterns)
{
    RUN("env", "RANK=3", UMGUARD, "syncs", format("--json=%s", scratch_path("rank%q{RANK}.json")), "true");
    EXPECT_IN(read_file(scratch_path("rank3.json")), "\"type\":\"syncs\"");
}

// Which doubt is named first depends on what the driver says of memory that umguard does not watch.
Test(command, options_that_hide_touches_let_no_sync_go)
{
    for (const char *const *option = ARGS("eager=1", "watch=pinned"); *option; option++) {
        const char *const *argv = ARGS("env", format("UMGUARD_OPTIONS=watch=all,%s", *option), TABLES, "branches");
        const char *table = examine((struct process){.argv = argv, .device = test_device()}, NULL).outcome.err;
        expect_row(table, PLACE("the spare sync"), "cannot tell", 1, "device sync: cannot tell.*");
        EXPECT_NOT_IN(table, "removable");
    }
}

Test(command, leaves_no_journal_and_writes_none_unless_asked)
{
    const char *folder = scratch_path("temporary");
    SHELL("mkdir \"$1\"", folder);
    scene("branches", format("TMPDIR=%s", folder));
    struct outcome guarded = process_run(&(struct process){.argv = ARGS(TABLES, "branches"),
                                                           .device = test_device(),
                                                           .options = "watch=all",
                                                           .env = ARGS(format("TMPDIR=%s", folder))});
    EXPECT_STATUS(guarded, 0);
    cr_expect_str_empty(guarded.err);
    cr_expect_str_empty(SHELL("ls -A \"$1\"", folder));
}

// A sync that it adds on a limited device would make those that it needs on a full one look removable.
Test(command, portable_code_is_told_of_the_real_device)
{
    struct process process = {.argv = ARGS(TABLES, "portable_code"), .device = "full"};
    EXPECT_IN(examine(process, NULL).outcome.out, "concurrent 1");
    process.env = ARGS("UMGUARD_OPTIONS=present=limited");
    EXPECT_IN(examine(process, NULL).outcome.out, "concurrent 0");
}

Test(command, mistakes)
{
    const char *cases[][3] = {
        {"--json=x", NULL, "name a program"},
        {"--json", "true", "--json needs a value"},
        {"--json=/nowhere/syncs.json", "true", "cannot write /nowhere/syncs.json"},
        {"--patch=", "true", "--patch needs a value"},
        {"--patch=/nowhere/syncs.diff", "true", "cannot write /nowhere/syncs.diff"},
        {"--eager", "true", "with eager=1"},
        {"--gate=native", "true", "with gate=native"},
        {"--mode=sync", "true", "keep no stacks"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct outcome outcome = RUN(UMGUARD, "syncs", cases[i][0], cases[i][1]);
        EXPECT_STATUS(outcome, 2);
        EXPECT_IN(outcome.err, cases[i][2]);
    }
    EXPECT_IN(RUN(UMGUARD, "syncs", "true").err, "no device, stream or event sync was seen");
}

Test(merge, is_as_careful_as_each_run_in_any_order)
{
    const char *plain = scene("branches", NULL).path;
    const char *others[] = {scene("branches", "READ_EARLY=1").path, scene("branches", "SECOND_STREAM=1").path};
    for (int first = 0; first < 2; first++) {
        const char *early = succeed(ARGS(UMGUARD, "report", first ? plain : others[0], first ? others[0] : plain));
        expect_row(early, PLACE("the early sync"), "needed", 2, "device sync: the host uses managed memory.*");
        expect_row(early, PLACE("the spare sync"), "removable", 2, "device sync: .*");
        expect_row(early, PLACE("the late sync"), "needed", 2, late_sync_alone());
        EXPECT_IN(early, "paths that these 2 runs took");
        const char *wide = succeed(ARGS(UMGUARD, "report", first ? plain : others[1], first ? others[1] : plain));
        EXPECT_NOT_IN(row(wide, PLACE("the late sync")), "would do");
    }
    expect_row(succeed(ARGS(UMGUARD, "report", plain, plain)), PLACE("the spare sync"), "removable", 1, ".*");
}

Test(merge, keeps_a_caller_that_any_run_needs)
{
    const char *paths[] = {scene("fences", NULL).path, scene("fences", "READ_EARLY=1").path};
    for (int first = 0; first < 2; first++)
        expect_row(succeed(ARGS(UMGUARD, "report", paths[first], paths[!first])), PLACE("the fence"), "needed", 6,
                   format(".*reached through %s", PLACE("the second caller")));
}

#define RECORD(run, sites) "{\"version\":1,\"type\":\"syncs\",\"run\":\"" run "\",\"sites\":[" sites "]}\n"
#define SITE(place, verdict, nanoseconds)                                                                              \
    "{\"place\":\"" place "\",\"verdict\":\"" verdict "\",\"count\":1,\"nanoseconds\":" #nanoseconds ",\"callers\":{}" \
    "}"

Test(merge, puts_the_costliest_first_and_distrusts_what_it_cannot_read)
{
    const char *records = RECORD("a", SITE("a.c:1", "removable", 2000000) "," SITE("a.c:2", "removable", 3000000))
        RECORD("b", SITE("a.c:1", "removable", 2000000) "," SITE("a.c:3", "perhaps", 5000000));
    const char *whole = scratch_file("whole.json", records);
    EXPECT_IN(succeed(ARGS(UMGUARD, "report", whole)), "a.c:3  needed          1 call       5.000 ms\n"
                                                       "a.c:1  removable       2 calls      4.000 ms\n"
                                                       "a.c:2  removable       1 call       3.000 ms\n");
    EXPECT_NOT_IN(succeed(ARGS(UMGUARD, "report", whole, scratch_file("cut.json", "{\"version\":1,\"type\":\"sy"))),
                  "removable");
    struct outcome bad = RUN(UMGUARD, "report", scratch_file("bad.json", RECORD("a", "{\"place\":\"a.c:1\"}")));
    EXPECT_STATUS(bad, 2);
    EXPECT_IN(bad.err, "a sync site has no \"verdict\"");
}

#define LIBRARY_SITE(verdict, more) \
    "{\"place\":\"a.py:1\",\"verdict\":\"" verdict "\",\"count\":1,\"nanoseconds\":9,\"callers\":{}," more "}"

Test(merge, an_older_runs_row_holds_for_all_the_parts_of_its_line)
{
    const char *split = scratch_file(
        "new.json", RECORD("a", LIBRARY_SITE("removable", "\"idle_nanoseconds\":1,\"library_place\":\"b.py:2\"")));
    const char *whole =
        scratch_file("old.json", RECORD("b", LIBRARY_SITE("needed", "\"library\":\"f\",\"why\":\"cannot tell\"")));
    EXPECT_IN(succeed(ARGS(UMGUARD, "report", split)), "removable");
    const char *table = succeed(ARGS(UMGUARD, "report", split, whole));
    cr_expect_eq(count_of(table, "a.py:1  cannot tell "), 2, "%s", table);
    EXPECT_IN(table, "an older umguard recorded how long its syncs took");
}
