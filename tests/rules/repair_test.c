// Follows umguard's advice on random programs. The Fix of the first report is applied, and the program runs again,
// until umguard is silent. No error may come twice, nor any at a line that a Fix wrote, and the simulated jetson must
// survive what comes out.
//
// seeds.h says how to choose the programs.
#include <criterion/criterion.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "repair.h"
#include "seeds.h"

struct trial {
    unsigned long seed;
    bool verbose;
    json_t *tally;        // how often each kind was reported, and each action advised
    const char *evidence; // the last report that was followed, and the run after it
};

// The bits of a seed choose how its program runs.
enum { SECOND_GATE = 1, STRICT = 2, PINNED = 4, ON_JETSON = 8 | 16 };

static void count(struct trial *trial, const char *what)
{
    json_object_set_new(trial->tally, what, json_integer(json_integer_value(json_object_get(trial->tally, what)) + 1));
}

// Launches become copies of pinned memory, and touches go to that.
static void turn_to_pinned(struct draft *draft)
{
    bool capturing = false;
    for (struct line *line = draft->lines; line < draft->lines + draft->count; line++) {
        char verb[16] = "", first[16] = "";
        (void)sscanf(line->text, "%15s %15s", verb, first);
        capturing ^= strstr(verb, "capture") != NULL;
        if (strcmp(verb, "launch") == 0 && !capturing && line->id % 3)
            line->text = format(
                line->id % 3 == 1 ? "copy dtoh pinned-sink device %s" : "copy htod device-sink pinned-sink %s", first);
        else if (strcmp(verb, "read") == 0 && line->id % 3)
            line->text = "read pinned-sink";
        else if (strcmp(verb, "write") == 0 && line->id % 4)
            line->text = "write pinned-sink 1";
    }
}

static struct log run(const struct trial *trial, const struct draft *draft, const char *device, const char *options)
{
    struct log log = play_run(&(struct play){.trace = draft_text(draft),
                                             .device = device,
                                             .options = options,
                                             .env = ARGS(format("UMGUARD_SIM_SEED=%lu", trial->seed))});
    if (trial->verbose)
        fprintf(stderr, "%s\n", log.description);
    return log;
}

static struct log run_guarded(const struct trial *trial, const struct draft *draft, bool strict)
{
    const struct setup *setups = test_setups();
    const char *gate = setups[setups[1].device && !setups[1].limited && trial->seed & SECOND_GATE].gate;
    bool limited = (trial->seed & ON_JETSON) == ON_JETSON;
    unlink(scratch_path("found.json"));
    return run(trial, draft, limited ? "jetson" : "full",
               format("mode=abort,gate=%s,strict=%d,watch=%s,json_path=%s", limited ? "native" : gate, strict,
                      trial->seed & PINNED ? "all" : "managed", scratch_path("found.json")));
}

static json_t *first_error(void)
{
    char *rest, *text = access(scratch_path("found.json"), F_OK) ? (char[1]){0} : read_file(scratch_path("found.json"));
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        json_t *record = json_loads(line, 0, NULL);
        if (strcmp(field(record, "severity"), "error") == 0)
            return record;
    }
    return NULL;
}

static const char *follow_advice(struct trial *trial, struct draft *draft)
{
    json_t *errors = json_object();
    bool strict = trial->seed & STRICT;
    for (const char *earlier = "";;) {
        struct log log = run_guarded(trial, draft, strict);
        const json_t *finding = first_error();
        trial->evidence = format("%s%s", earlier, log.description);
        // That line at exit is advice too.
        if (!finding && !strict && strstr(log.outcome.err, "strict=1 reports")) {
            strict = true;
            continue;
        }
        if (!finding && log_finished(&log) && log.outcome.status == 0)
            return strstr(log.outcome.err, "umguard") ? "umguard speaks, and has no advice" : NULL;
        if (!finding || log.outcome.signal != SIGABRT)
            return "the guarded run fails";

        if (draft_blamed(draft, &log)->id >= PROGRAM_STEPS)
            return "a line that a Fix wrote is reported";
        if (json_object_get(errors, draft_error(draft, &log, finding)))
            return "an error is reported again after its Fix";
        json_object_set_new(errors, draft_error(draft, &log, finding), json_true());
        count(trial, field(finding, "kind"));
        const json_t *steps = json_object_get(finding, "fix_steps");
        for (size_t i = 0; i < json_array_size(steps); i++) {
            const json_t *step = json_array_get(steps, i);
            count(trial, format("%s/%s", field(step, "action"), field(step, "when")));
        }
        const char *fault = draft_repair(draft, &log, finding);
        if (fault)
            return fault;
        earlier = format("%sthen:\n", field(finding, "text"));
    }
}

static const char *check(struct trial *trial, const struct draft *original)
{
    struct draft draft = *original;
    const char *fault = follow_advice(trial, &draft);
    if (fault)
        return fault;
    struct log bare = run(trial, &draft, "jetson", NULL);
    trial->evidence = bare.description;
    return log_finished(&bare) && bare.outcome.status == 0 ? NULL : "the jetson does not survive the repaired program";
}

// Drops each line without which the program still fails in the same way, and returns the evidence for what is left.
static const char *shrink(const struct trial *failed, struct draft *draft, const char *fault)
{
    const char *evidence = failed->evidence;
    for (int i = draft->count - 1; i > 0; i--) {
        struct trial trial = {.seed = failed->seed, .tally = json_object()};
        struct draft smaller = *draft;
        memmove(&smaller.lines[i], &smaller.lines[i + 1], (size_t)(--smaller.count - i) * sizeof *smaller.lines);
        const char *still = strstr(draft->lines[i].text, "capture") ? NULL : check(&trial, &smaller);
        if (still && strcmp(still, fault) == 0 &&
            !strstr(trial.evidence, "\nplayer: ") == !strstr(failed->evidence, "\nplayer: ") &&
            !strstr(trial.evidence, "there is no memory")) {
            *draft = smaller;
            evidence = trial.evidence;
        }
    }
    return format("%s\n%s", draft_text(draft), evidence);
}

ParameterizedTestParameters(repair, random_programs)
{
    return seed_batches(2UL * BATCH);
}

ParameterizedTest(struct batch *batch, repair, random_programs)
{
    if (testing_on_gpu())
        cr_skip_test("needs the simulated jetson");
    json_t *tally = json_object();
    int failures = 0;
    for (unsigned long seed = batch->first; seed <= batch->last && failures < ENOUGH_DISAGREEMENTS; seed++) {
        struct trial trial = {.seed = seed, .verbose = batch->verbose, .tally = tally};
        struct program program = program_generate_plain(seed);
        struct draft draft;
        draft_start(&draft, &program);
        if (seed & PINNED)
            turn_to_pinned(&draft);
        const char *fault = check(&trial, &draft);
        if (fault)
            fprintf(stderr, "seed %lu: %s\n%s\n", seed, fault, shrink(&trial, &draft, fault));
        failures += fault != NULL;
    }
    fprintf(stderr, "seeds %lu-%lu: %s\n", batch->first, batch->last, json_dumps(tally, JSON_SORT_KEYS));
    cr_assert_eq(failures, 0, "the advice fails for %d programs", failures);

    // Success means little if the programs have drifted to one kind of report.
    for (const char *const *what = ARGS("illegal-read", "pinned-read", "pinned-write", "wrong-attachment",
                                        "sync-stream/before-touch", "sync-device/before-touch", "attach/before-launch");
         *what && batch_is_whole(batch); what++)
        cr_expect(json_object_get(tally, *what), "no program had %s", *what);
}
