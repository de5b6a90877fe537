// Sets the check for races between streams against the oracle, on random programs. By default and with kernels=1:
//
//   1. Each pair that is reported is a race. A program that has none is silent, and gives the right values.
//   2. Each race that the setting covers is reported or cured, unless a flag could order it and the gap is counted.
//   3. Applying the Fixes, again and again, ends in a program that is silent. So by 2 it has no such race left.
//
// And with mode=sync and watch=all:
//
//   4. A program of copies and fills gives the values of running in the order in which it was queued.
#include <criterion/criterion.h>
#include <stdio.h>

#include "generator.h"
#include "oracle.h"
#include "tests/rules/seeds.h"
#include "verdict.h"

enum { MOST_ROUNDS = 12 };

struct tally {
    unsigned race_free, reports[2], excused[2], compared, cured, disagreements;
};

struct trial {
    unsigned long seed;
    bool verbose;
    struct script script;
    struct playback playback; // the latest
};

static void run(struct trial *trial, const char *options)
{
    play_script(&trial->playback, &trial->script, trial->seed, options);
    if (trial->verbose)
        fprintf(stderr, "%s%s%s\n", script_text(&trial->script), trial->playback.description,
                trial->playback.outcome.err);
}

// playback.c has checked that the Fix's steps say this.
static void apply_fix(struct script *script, const struct report *report)
{
    int first = report->earlier < report->later ? report->earlier : report->later;
    int second = report->earlier + report->later - first - MOST_STEPS;
    if (report->reason == BETWEEN_STREAMS)
        script->steps[report->later].waits_for |= step_bit(report->earlier);
    else if (report->reason == WITHIN_BATCH)
        script->steps[report->later].split = true;
    else
        script->graphs[second / MOST_PARTS].list[second % MOST_PARTS].after |= 1U << first % MOST_PARTS;
}

static const char *check_reports(struct trial *trial, struct tally *tally, bool kernels_seen)
{
    script_generate(&trial->script, trial->seed);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        run(trial, kernels_seen ? "kernels=1" : "kernels=0");
        struct verdict verdict = verdict_on(&trial->script, &trial->playback, kernels_seen);
        tally->reports[kernels_seen] += (unsigned)trial->playback.count;
        tally->excused[kernels_seen] += round ? 0 : (unsigned)verdict.excused;
        tally->compared += verdict.has_values;
        if (verdict.fault || !trial->playback.count)
            return verdict.fault;
        for (int i = 0; i < trial->playback.count; i++)
            apply_fix(&trial->script, &trial->playback.reports[i]);
    }
    return "the Fixes never end";
}

// Nothing cures a kernel's race, or one within a graph.
static bool is_curable(const struct script *script)
{
    for (int step = 0; step < script->step_count; step++) {
        const struct parts *parts = parts_of(script, step);
        for (int i = 0; i < parts->count; i++)
            if (parts->list[i].kind == PART_KERNEL)
                return false;
        if (script->steps[step].verb == LAUNCH_GRAPH && inner_clashes(parts))
            return false;
    }
    return true;
}

static const char *check_sync_mode(struct trial *trial, struct tally *tally)
{
    script_generate(&trial->script, trial->seed);
    struct order order = order_of(&trial->script);
    bool races = unordered_clashes(&order) & CLASH_RACY;
    tally->race_free += !races;
    if (!is_curable(&trial->script))
        return NULL;
    tally->cured += races;
    struct memories memories;
    run_in_queue_order(&trial->script, &memories);
    trial->script.one_site = true;
    run(trial, "mode=sync,watch=all");
    const struct outcome *outcome = &trial->playback.outcome;
    if (outcome->status || *outcome->err)
        return format("sync mode is not silent:\n%s", outcome->err);
    return playback_has_values(&trial->playback, &memories) ? NULL : "sync mode gives the wrong values";
}

ParameterizedTestParameters(streams, random_programs)
{
    return seed_batches(BATCH);
}

ParameterizedTest(struct batch *batch, streams, random_programs)
{
    need_simulator();
    struct tally tally = {0};
    for (unsigned long seed = batch->first; seed <= batch->last && tally.disagreements < ENOUGH_DISAGREEMENTS; seed++) {
        struct trial trial = {.seed = seed, .verbose = batch->verbose};
        const char *fault = check_sync_mode(&trial, &tally);
        fault = fault ? fault : check_reports(&trial, &tally, false);
        fault = fault ? fault : check_reports(&trial, &tally, true);
        if (fault) {
            fprintf(stderr, "seed %lu: %s\n%s%s\n", seed, fault, script_text(&trial.script),
                    trial.playback.description);
            tally.disagreements++;
        }
    }
    fprintf(stderr,
            "seeds %lu-%lu: %u programs have no race; %u reports and %u races left to flags by default, %u and %u with "
            "kernels=1; %u runs' values compared; %u racy programs cured in sync mode\n",
            batch->first, batch->last, tally.race_free, tally.reports[false], tally.excused[false], tally.reports[true],
            tally.excused[true], tally.compared, tally.cured);
    cr_assert_eq(tally.disagreements, 0, "%u programs disagree", tally.disagreements);

    // Agreement means little if the generator has drifted to one kind of program.
    if (batch_is_whole(batch)) {
        cr_expect_geq(tally.race_free, BATCH / 4);
        cr_expect_geq(tally.cured, BATCH / 10);
        cr_expect_geq(tally.reports[false], BATCH / 2);
        cr_expect_gt(tally.reports[true], tally.reports[false]);
        cr_expect_lt(tally.excused[true], tally.reports[true] / 2);
    }
}
