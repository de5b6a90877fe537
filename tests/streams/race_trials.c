#include "race_trials.h"

#include <unistd.h>

struct run expect_reported(const struct trial *trial, const char *kind, const char *title)
{
    struct run run = {0};
    EACH_SETUP(setup, trial) {
        expect_left_alone(trial, setup, run_reference(trial, setup));
        run = run_buggy(trial, setup, "report");
        EXPECT(run, run.status == ERROR_STATUS && contains(run.out, "done\n"));
        EXPECT(run, count_of(run.err, "SUMMARY: ") == 1 && contains(run.err, format("SUMMARY: umguard: %s ", kind)));
        cr_expect(contains(run.err, format("umguard: %s", title)), "expected \"%s\"\n%s", title, run.story);
    }
    return run;
}

json_t *first_record(const struct trial *trial)
{
    const char *path = scratch_path("records");
    struct trial recorded = *trial;
    recorded.options = format("%s json_path=%s", trial->options ? trial->options : "", path);
    unlink(path);
    struct run run = run_buggy(&recorded, setup_first(trial), "report");
    cr_assert_eq(run.status, ERROR_STATUS, "%s", run.story);
    return parse_json(strtok(read_file(path), "\n"));
}

void expect_fields(json_t *record, const char *const *pairs)
{
    for (; *pairs; pairs += 2)
        cr_expect_str_eq(json_at(record, pairs[0]), pairs[1], "%s is %s, not %s", pairs[0], json_at(record, pairs[0]),
                         pairs[1]);
}

const char *gaps_of(const struct trial *trial)
{
    const char *path = scratch_path("summary");
    unlink(path);
    struct outcome run = process_run(&(struct process){
        .argv = ARGS(UMGUARD, "run", format("--json-path=%s", path), trial->argv[0], trial->argv[1], trial->argv[2]),
        .device = "full",
        .env = ARGS("WITH_SYNC=1", format("UMGUARD_OPTIONS=%s", trial->options ? trial->options : ""))});
    EXPECT_STATUS(run, 0);
    return json_at(parse_json(strtok(read_file(path), "\n")), "unchecked");
}
