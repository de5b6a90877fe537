#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/command/command.h"
#include "tools/umguard/report/records.h"

// What version 0.1.0 wrote in two runs. Every later version must read it, so never regenerate it.
#define VERSION_1 source_path("tests/command/version-1.jsonl")

#define FRAME "{\"function\":\"f\",\"file\":\"/src/a.c\",\"line\":7,\"offset\":\"0x10\"}"

// The region of a line that cannot be read.
#define LINE_START(line) "{\"startLine\":" #line ",\"startColumn\":1,\"endLine\":" #line ",\"endColumn\":1}"

static const char *record(const char *type, const char *run, const char *fields)
{
    return format("{\"version\":1,\"type\":\"%s\",\"run\":\"%s\",%s}\n", type, run, fields);
}

static const char *finding(const char *run, const char *site, const char *severity, const char *frame)
{
    return record(
        "finding", run,
        format("\"site\":\"%s\",\"kind\":\"illegal-read\",\"severity\":\"%s\",\"trapped\":true,\"summary\":\"at %s\","
               "\"title\":\"T\",\"cause\":\"C.\",\"fix\":\"F.\",\"text\":\"report of %s \xc3\xa9\\n\","
               "\"location\":%s,\"touch\":{\"stack\":[%s]}",
               site, severity, site, site, frame, frame));
}

static const char *count(const char *run, const char *site, long long number)
{
    return record("count", run, format("\"site\":\"%s\",\"summary\":\"at %s\",\"count\":%lld", site, site, number));
}

static struct outcome report_as(const char *form, const char *content)
{
    return RUN(UMGUARD, "report", "--format", form, "--source-root=/src", scratch_file("in.json", content));
}

static char *output_of(const char *form, const char *content)
{
    struct outcome outcome = report_as(form, content);
    EXPECT_STATUS(outcome, 0);
    cr_assert_str_empty(outcome.err);
    return outcome.out;
}

static void expect_refusal(struct outcome outcome, const char *message)
{
    EXPECT_STATUS(outcome, 2);
    EXPECT_IN(outcome.err, message);
    cr_assert_str_empty(outcome.out);
}

Test(report, merges_by_site_across_runs)
{
    const char *first =
        scratch_file("1", format("%s%s%s%s", finding("1", "a", "error", FRAME), finding("1", "b", "error", FRAME),
                                 count("1", "a", 2), count("1", "b", 3)));
    // This process died before its counts.
    const char *second =
        scratch_file("2", format("%s%s", finding("2", "b", "error", FRAME), finding("2", "c", "warning", FRAME)));
    const char *third = scratch_file("3", count("3", "d", 9));
    const char *wanted = "report of b \xc3\xa9\nSeen at least 4 times in 2 processes.\n\n"
                         "report of a \xc3\xa9\nSeen 2 times in 1 process.\n\n"
                         "report of c \xc3\xa9\nSeen at least 1 time in 1 process.\n\n"
                         "umguard: merged the records of 3 processes\n"
                         "umguard: at least 6 errors at 2 sites\n"
                         "   count  processes  site\n"
                         "       4+         2  at b\n"
                         "       2          1  at a\n"
                         "umguard: at least 1 warning at 1 site\n"
                         "   count  processes  site\n"
                         "       1+         1  at c\n"
                         "umguard: 9 silent cures at 1 site\n"
                         "   count  processes  site\n"
                         "       9          1  at d\n";
    cr_assert_str_eq(succeed(ARGS(UMGUARD, "report", first, second, third)), wanted);
    cr_assert_str_eq(succeed(ARGS(UMGUARD, "report", third, second, first, first)), wanted);
    cr_assert_str_eq(SHELL("cat \"$2\" \"$3\" | \"$1\" report - \"$4\"", UMGUARD, first, second, third), wanted);
}

Test(report, an_error_in_any_run_makes_the_site_an_error)
{
    EXPECT_IN(output_of("text", format("%s%s", finding("1", "a", "warning", FRAME), finding("2", "a", "error", FRAME))),
              "2 errors at 1 site");
}

Test(report, huge_counts_do_not_wrap)
{
    EXPECT_IN(output_of("text", format("%s%s", count("1", "a", LLONG_MAX), count("2", "a", 5))),
              format(" %lld silent cures", LLONG_MAX));
}

Test(report, keeps_lost_coverage_and_unused_suppressions_in_sight)
{
    const char *list =
        "\"suppressions\":[{\"suppression\":\"touch:a\",\"count\":%d},{\"suppression\":\"touch:b\",\"count\":0}]";
    const char *content = format("%s%s%s", record("notice", "1", "\"message\":\"no keys left\",\"lost_coverage\":true"),
                                 record("summary", "1", format(list, 4)), record("summary", "2", format(list, 0)));
    cr_assert_str_eq(output_of("text", content), "umguard: merged the records of 2 processes\n"
                                                 "umguard: no errors\n"
                                                 "umguard: findings that each suppression matched\n"
                                                 "       4  touch:a\n"
                                                 "       0  touch:b (unused)\n"
                                                 "umguard: notice: no keys left\n"
                                                 "umguard: lost coverage: some touches went unchecked\n");
    cr_assert_str_eq(
        json_at(parse_json(output_of("sarif", content)), "runs.0.invocations.0.toolExecutionNotifications.0"),
        "{\"level\":\"warning\",\"message\":{\"text\":\"no keys left\"}}");
}

Test(report, an_empty_file_has_no_errors)
{
    EXPECT_IN(output_of("text", ""), "umguard: no errors\n");
    cr_assert_str_eq(json_at(parse_json(output_of("sarif", "")), "runs.0.results"), "[]");
}

Test(report, reads_files_as_editors_save_them)
{
    char *clean = succeed(ARGS(UMGUARD, "report", VERSION_1));
    const char *filters[] = {
        "sed 's/$/\\r/'",
        "tr '\\n' '\\r'",
        "sed 's/^/\\xef\\xbb\\xbf/'",
        "sed 's/.*/\\n \\t&  \\n/'",
        "head -c -1",
        "tr -d '\\n'",
        "sed 's/^{/{ \"later\": {\"version\": 2}, /'",
    };
    for (size_t i = 0; i < sizeof filters / sizeof *filters; i++)
        cr_assert_str_eq(SHELL(format("%s < \"$2\" | \"$1\" report - 2>&1", filters[i]), UMGUARD, VERSION_1), clean,
                         "%s", filters[i]);
}

Test(report, a_cut_at_any_byte_costs_that_record_only)
{
    const char *whole = finding("1", "a", "error", FRAME);
    const char *victim =
        record("count", "2",
               "\"site\":\"a\",\"x\":[true,-1.5e3,{},\"\xf0\x9f\x98\x80\\u00e9\\n}\"],\"summary\":\"s\",\"count\":7");
    const char *endings[] = {"", "\r\n\n", whole};
    for (int length = 1; victim[length] != '\n'; length++) {
        for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
            struct outcome outcome = report_as("text", format("%s%.*s%s", whole, length, victim, endings[i]));
            EXPECT_STATUS(outcome, 0);
            EXPECT_IN(outcome.err, "in.json:2: warning: a record is cut off");
            EXPECT_IN(outcome.out, "at least 1 error at 1 site");
            EXPECT_IN(outcome.out, "left out 1 cut-off record\n");
        }
    }
}

Test(report, a_power_cut_costs_one_warning)
{
    const char *whole = finding("1", "a", "error", FRAME);
    const char *later = finding("2", "b", "error", FRAME);
    const char *cases[][4] = {
        {whole, "4096", "", "1 error at 1 site"},
        {whole, "1", "", "1 error at 1 site"},
        {format("%s%.40s", whole, later), "20000000", "", "1 error at 1 site"},
        {format("%.*s", (int)strlen(whole) - 1, whole), "100", "", "1 error at 1 site"},
        {"", "4096", "", "no errors"},
        // The next run appends.
        {format("%s%.40s", whole, later), "100", format("\n%s", later), "2 errors at 2 sites"},
        {whole, "100", later, "2 errors at 2 sites"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct outcome outcome =
            RUN("sh", "-c", "{ printf %s \"$1\"; head -c $2 /dev/zero; printf %s \"$3\"; } | \"$0\" report -", UMGUARD,
                cases[i][0], cases[i][1], cases[i][2]);
        EXPECT_STATUS(outcome, 0);
        EXPECT_IN(outcome.out, cases[i][3]);
        EXPECT_IN(outcome.err, "warning: NUL bytes");
        cr_assert_eq(count_of(outcome.err, "\n"), 1, "%s", outcome.err);
    }
    for (const char *const *filter = ARGS("gzip -n", "iconv -t UTF-16LE", "iconv -t UTF-16BE", "iconv -t UTF-32LE");
         *filter; filter++)
        expect_refusal(RUN("sh", "-c", format("%s < \"$1\" | \"$0\" report -", *filter), UMGUARD, VERSION_1),
                       "a NUL byte");
}

Test(report, skips_an_unknown_record_type_with_one_warning)
{
    const char *novelty = record("novelty", "1", "\"site\":5");
    struct outcome outcome = report_as("text", format("%s%s%s", novelty, novelty, finding("1", "a", "error", FRAME)));
    EXPECT_STATUS(outcome, 0);
    EXPECT_IN(outcome.out, "1 error at 1 site");
    EXPECT_IN(outcome.err, "in.json:1: warning: skipping records of the unknown type \"novelty\"\n");
    cr_assert_eq(count_of(outcome.err, "\n"), 1);
}

Test(report, a_folder_stands_for_its_json_files)
{
    scratch_file("rank0.log", "text");
    struct outcome clean = RUN(UMGUARD, "report", scratch_path(""));
    EXPECT_STATUS(clean, 0);
    EXPECT_IN(clean.out, "no errors");
    EXPECT_IN(clean.err, "holds no .json or .jsonl file");
    scratch_file("rank0.json", finding("1", "a", "error", FRAME));
    scratch_file("rank1.JSONL", finding("2", "a", "error", FRAME));
    EXPECT_IN(succeed(ARGS(UMGUARD, "report", scratch_path(""))), "2 errors at 1 site");
}

Test(report, errors_name_file_line_and_cause)
{
    const char *good = finding("1", "a", "error", FRAME);
    const char *cases[][2] = {
        {"==12== umguard: host read\n", "not a JSON object"},
        {format("{\"version\":1,\n%s", good), "the line ends inside a record"},
        {"{\"version\":1,}\n", "bad JSON at byte 14"},
        {"{\"version\":1,\"run\":\"caf\xe9 au lait\"}\n", "bad JSON at byte 23: unable to decode byte 0xe9"},
        {record("count", "1", "\"count\":1,\"count\":2"), "the record has \"count\" twice"},
        {"{\"version\":2}\n", "format version 2 needs a later umguard"},
        {"{\"version\":\"2.1.0\"}\n", "not a umguard record"},
        {record("finding", "1", "\"site\":\"a\""), "the finding has no \"kind\""},
        {count("1", "a", -1), "\"count\" in the record is not a whole number"},
        {finding("1", "a", "error", "{\"offset\":\"0x1\",\"file\":3}"), "\"file\" in a frame is not a string"},
        {finding("1", "a", "error", "null"), "a frame is not an object"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        expect_refusal(report_as("text", format("\r\n%s%s", good, cases[i][0])), format("in.json:3: %s", cases[i][1]));
    expect_refusal(RUN(UMGUARD, "report", scratch_path("missing")), "missing: No such file");
    expect_refusal(RUN("sh", "-c", "\"$0\" report - < /", UMGUARD), "stdin: Is a directory");
    expect_refusal(RUN("sh", "-c", "printf '\\377\\376{\\0' | \"$0\" report -", UMGUARD),
                   "stdin:1: a NUL byte: the file is UTF-16");
}

Test(report, refuses_input_past_its_limits)
{
    const char *sparse = scratch_file("sparse", "");
    cr_assert(truncate(sparse, RECORDS_MAX_FILE + 1L) == 0);
    expect_refusal(RUN(UMGUARD, "report", sparse), "sparse: the file is larger than 1024 MiB");
    expect_refusal(RUN("sh", "-c", "yes | tr -d '\\n' | \"$0\" report -", UMGUARD),
                   "stdin:1: the line is longer than 16 MiB");
    expect_refusal(RUN("sh", "-c", "seq -f \"$1\" 99999 | grep . | \"$0\" report -", UMGUARD,
                       record("count", "1", "\"site\":\"%g\",\"summary\":\"s\",\"count\":1")),
                   "stdin:10001: more than 10000 different sites");
}

Test(report, odd_bytes_stay_text)
{
    const char *frame = "{\"function\":\"operator[](int)\",\"file\":\"/src/\\\"a "
                        "#\\u001b\\\\xff\xc3\xa9%.c\",\"line\":7,\"offset\":\"0x1\"}";
    const char *content = finding("1", "\\u001b[2J\\u009b\\r", "error", frame);
    char *text = output_of("text", content);
    EXPECT_IN(text, "at \\x1b[2J\\xc2\\x9b\\x0d\n");
    cr_assert(!strpbrk(text, "\x1b\x9b\r"));
    cr_assert_str_eq(json_at(parse_json(output_of("sarif", content)),
                             "runs.0.results.0.locations.0.physicalLocation.artifactLocation.uri"),
                     "%22a%20%23%1B%FF%C3%A9%25.c");
    EXPECT_IN(output_of("suppressions", content), "\ntouch:*\"a ?**\xc3\xa9%.c:7\n");
}

Test(sarif, describes_the_version_1_file)
{
    json_t *log =
        parse_json(succeed(ARGS(UMGUARD, "report", "--format=SARIF", "--source-root", "/src/app/", VERSION_1)));
    const char *facts[][2] = {
        {"version", "2.1.0"},
        {"runs.0.tool.driver.name", "umguard"},
        {"runs.0.originalUriBaseIds.SRCROOT.uri", "file:///src/app/"},
        {"runs.0.results.0.ruleId", "illegal-read"},
        {"runs.0.results.0.level", "error"},
        {"runs.0.results.0.occurrenceCount", "3"},
        {"runs.0.results.0.locations.0.physicalLocation",
         "{\"artifactLocation\":{\"uri\":\"toucher.c\",\"uriBaseId\":\"SRCROOT\"},\"region\":" LINE_START(45) "}"},
        {"runs.0.results.0.relatedLocations.0.physicalLocation.region.startLine", "39"},
        {"runs.0.results.0.stacks.0.frames.1.location.logicalLocations.0.fullyQualifiedName", "main"},
        {"runs.0.results.1.ruleId", "illegal-write"},
    };
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++)
        cr_assert_str_eq(json_at(log, facts[i][0]), facts[i][1], "%s is %s", facts[i][0], json_at(log, facts[i][0]));
}

static const char *location_for(const char *frame)
{
    return json_at(parse_json(output_of("sarif", finding("1", "a", "error", frame))),
                   "runs.0.results.0.locations.0.physicalLocation");
}

Test(sarif, names_places_inside_and_outside_the_root)
{
    cr_assert_str_eq(
        location_for("{\"offset\":\"0x1\",\"file\":\"/src/build/.././lib//a.c\",\"line\":0}"),
        "{\"artifactLocation\":{\"uri\":\"lib/a.c\",\"uriBaseId\":\"SRCROOT\"},\"region\":" LINE_START(1) "}");
    cr_assert_str_eq(location_for("{\"offset\":\"0x1\",\"file\":\"/src2/a.c\",\"line\":2}"),
                     "{\"artifactLocation\":{\"uri\":\"file:///src2/a.c\"},\"region\":" LINE_START(2) "}");
    cr_assert_str_eq(location_for("{\"offset\":\"0x11a4\",\"module\":\"/opt/app\"}"),
                     "{\"artifactLocation\":{\"uri\":\"file:///opt/app\"},\"region\":" LINE_START(
                         1) ",\"address\":{\"fullyQualifiedName\":\"app+0x11a4\"}}");
}

Test(sarif, finds_sources_that_were_compiled_by_a_relative_path)
{
    SHELL("mkdir -p \"$1/app/build/bin\" \"$1/app/src\"; touch \"$1/app/src/a.c\"", scratch_path(""));
    const char *frame =
        format("{\"offset\":\"0x1\",\"file\":\"../src/a.c\",\"module\":\"%s\"}", scratch_path("app/build/bin/app"));
    const char *input = scratch_file("in.json", finding("1", "a", "error", frame));
    const char *uri = "runs.0.results.0.locations.0.physicalLocation.artifactLocation.uri";
    cr_assert_str_eq(json_at(parse_json(succeed(
                                 ARGS(UMGUARD, "report", "--format=sarif", "--source-root", scratch_path(""), input))),
                             uri),
                     "app/src/a.c");
    // From another machine.
    cr_assert_str_eq(
        location_for("{\"offset\":\"0x1\",\"file\":\"../lib/a.c\",\"module\":\"/gone/app\"}"),
        "{\"artifactLocation\":{\"uri\":\"lib/a.c\",\"uriBaseId\":\"SRCROOT\"},\"region\":" LINE_START(1) "}");
}

Test(sarif, has_what_github_requires)
{
    json_t *log = parse_json(succeed(ARGS(UMGUARD, "report", "--format=sarif", VERSION_1)));
    for (int rule = 0; rule < 6; rule++)
        for (const char *const *field = ARGS("id", "shortDescription.text", "fullDescription.text", "help.text");
             *field; field++)
            cr_assert(*json_at(log, format("runs.0.tool.driver.rules.%d.%s", rule, *field)));
    cr_assert_str_eq(json_at(log, "runs.0.results.0.relatedLocations.1.id"), "2");
    EXPECT_IN(json_at(log, "runs.0.results.0.message.text"), " [The allocation](2).");
    // One result without a file would have the whole log refused.
    EXPECT_IN(location_for("{\"offset\":\"0x7f00\"}"), "{\"artifactLocation\":{\"uri\":\"unknown\"");
}

static const char *result_field(const char *source, int line, const char *path)
{
    const char *frame = format("{\"offset\":\"0x1\",\"file\":\"%s\",\"line\":%d}", scratch_file("a.c", source), line);
    const char *input = scratch_file("in.json", finding("1", format("%d", line), "error", frame));
    return json_at(
        parse_json(succeed(ARGS(UMGUARD, "report", "--format=sarif", "--source-root", scratch_path(""), input))),
        format("runs.0.results.0.%s", path));
}

Test(sarif, an_alert_follows_its_line)
{
    const char *hash = "partialFingerprints.primaryLocationLineHash";
    cr_assert_str_eq(result_field("a[0] = 1;\n", 1, hash), result_field("\n\n  a[0] = 1;\r\n", 3, hash));
    cr_assert_str_neq(result_field("a[0] = 1;\n", 1, hash), result_field("b[0] = 1;\n", 1, hash));
    cr_assert_str_eq(result_field("\n\xc3\xa9 = 1;\r\n", 2, "locations.0.physicalLocation.region"),
                     "{\"startLine\":2,\"startColumn\":1,\"endLine\":2,\"endColumn\":7}");
}

Test(sarif, of_many_sites_only_the_first_have_stacks)
{
    const char *frames = FRAME;
    for (int i = 0; i < 3; i++)
        frames = format("%s,%s", frames, frames);
    FILE *input = fopen(scratch_path("in.json"), "we");
    cr_assert(input);
    for (int site = 0; site < 10000; site++)
        fprintf(input, "{\"launch\":{\"stack\":[%s]},%s", frames, finding("1", format("%d", site), "error", FRAME) + 1);
    cr_assert_eq(fclose(input), 0);
    const char *log = succeed(ARGS(UMGUARD, "report", "--format=sarif", scratch_path("in.json")));
    json_t *parsed = parse_json(log);
    cr_assert_str_eq(json_at(parsed, "runs.0.results.0.stacks.1.frames.7.location.physicalLocation.region.startLine"),
                     "7");
    EXPECT_NOT_IN(json_at(parsed, "runs.0.results.9999"), "stacks");
    EXPECT_IN(json_at(parsed, "runs.0.invocations"), "have no stacks");
}

Test(report, looks_past_system_headers)
{
    const char *header = "{\"offset\":\"0x1\",\"file\":\"/usr/include/c++/12/bits/stl_algobase.h\",\"line\":431}";
    json_t *in_header = parse_json(finding("1", "a", "error", header));
    json_array_append(json_object_get(json_object_get(in_header, "touch"), "stack"), parse_json(FRAME));
    json_object_set_new(in_header, "title", json_string("{lambda()#1} in operator[](int)"));
    const char *content = json_dumps(in_header, JSON_COMPACT);
    EXPECT_IN(output_of("suppressions", content), "\ntouch:a.c:7\n");
    json_t *log = parse_json(output_of("sarif", content));
    cr_assert_str_eq(json_at(log, "runs.0.results.0.locations.0.physicalLocation.artifactLocation.uri"), "a.c");
    cr_assert_str_eq(json_at(log, "runs.0.results.0.message.text"), "{{lambda()#1}} in operator[] (int). C. Fix: F.");
}

Test(suppressions, says_when_a_site_has_no_name)
{
    struct outcome outcome = report_as("suppressions", finding("1", "a", "error", "{\"offset\":\"0x7f00\"}"));
    EXPECT_STATUS(outcome, 0);
    EXPECT_IN(outcome.err, "no suppression can name the site at a");
    EXPECT_NOT_IN(outcome.out, "touch:");
}

static void expect_round_trip(const char *program)
{
    const char *json = scratch_path("found.json");
    struct outcome found = RUN_ON(full_device(), UMGUARD, "run", "--json-path", json, program, "start", "read", "copy");
    EXPECT_STATUS(found, 66);
    const char *known = scratch_file("known", succeed(ARGS(UMGUARD, "report", "--format=suppressions", json)));

    struct outcome same =
        RUN_ON(full_device(), UMGUARD, "run", "--suppressions", known, program, "start", "read", "copy");
    EXPECT_STATUS(same, 0);
    struct outcome more =
        RUN_ON(full_device(), UMGUARD, "run", "--suppressions", known, program, "start", "read", "write");
    EXPECT_STATUS(more, 66);
    cr_assert_eq(count_of(more.err, "SUMMARY: umguard: "), 1);
    EXPECT_IN(more.err, "SUMMARY: umguard: illegal-write");
}

Test(suppressions, hide_their_sites_and_no_others)
{
    expect_round_trip(TOUCHER);
}

Test(suppressions, work_for_a_stripped_program_with_an_odd_name)
{
    need_program("strip");
    const char *stripped = scratch_path("'my app #1\xff\n");
    succeed(ARGS("strip", "-o", stripped, TOUCHER));
    expect_round_trip(stripped);
}

Test(github, annotates_the_line_in_the_checkout)
{
    const char *elsewhere = "{\"file\":\"/usr/a.c\",\"line\":7,\"offset\":\"0x10\"}";
    cr_expect_str_eq(output_of("github", format("%s%s%s", finding("1", "a", "error", FRAME), count("1", "a", 2),
                                                finding("1", "b", "warning", elsewhere))),
                     "::error title=umguard%3A T,file=a.c,line=7::report of a \xc3\xa9%0ASeen 2 times in 1 process.\n"
                     "::warning title=umguard%3A T::report of b \xc3\xa9%0ASeen at least 1 time in 1 process.\n");
    cr_expect_str_empty(output_of("github", ""));
}

Test(github, users_text_stays_text)
{
    const char *frame = "{\"file\":\"/src/a,line=1::b%0A\\n::error::\\r.c\",\"line\":7,\"offset\":\"0x10\"}";
    const char *site = "\\n::add-mask::x\\r##[error]100%25\\u001b";
    const char *notice = record("notice", "1", "\"message\":\"a\\n::stop-commands::b\",\"lost_coverage\":false");
    cr_expect_str_eq(
        output_of("github", format("%s%s", finding("1", site, "error", frame), notice)),
        "::error title=umguard%3A T,file=a%2Cline=1%3A%3Ab%250A%0A%3A%3Aerror%3A%3A\\x0d.c,line=7::"
        "report of %0A::add-mask::x\\x0d##[error]100%2525\\x1b \xc3\xa9%0ASeen at least 1 time in 1 process.\n"
        "::notice title=umguard%3A notice::a%0A::stop-commands::b\n");
}

Test(github, so_it_does_in_a_warning)
{
    EXPECT_IN(report_as("github", record("x ##[error]y", "1", "\"a\":1")).err, "x ##\\x5berror]y");
}

Test(github, annotates_a_removable_sync)
{
    const char *site =
        "{\"place\":\"a.c:%d\",\"file\":\"/src/a.c\",\"verdict\":\"%s\",\"count\":1,\"nanoseconds\":1,\"callers\":{}}";
    cr_expect_str_eq(output_of("github", record("syncs", "1",
                                                format("\"sites\":[%s,%s]", format(site, 3, "removable"),
                                                       format(site, 5, "needed")))),
                     "::notice title=umguard%3A removable sync,file=a.c,line=3::The sync at a.c:3 can go, for the "
                     "paths that were run: nothing depends on it.\n");
    expect_refusal(report_as("patch", finding("1", "a", "error", FRAME)), "these have no verdicts");
}
