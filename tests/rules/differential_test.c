// Sets umguard's model against the simulated driver's, which was written apart from it, on random programs:
//
//   1. The simulated jetson crashes at a touch exactly when umguard, on the full device, reports it as an error.
//   2. mode=sync never crashes, except at an illegal touch inside a callback, which nothing can cure.
//   3. With mode=sync, a race-free program reads what it reads with a sync after every step.
//      So it does with mode=report, which is tried on some programs.
//   4. A launch is reported exactly when the latest attach hides its memory from it.
//   5. No cure keeps a callback from its lock.
//
// UMGUARD_TEST_SEEDS=FIRST-LAST chooses the programs, 1-500 by default. A single seed is also printed, with every run.
// A program that breaks the first or second is shrunk before it is shown.
#include <criterion/criterion.h>
#include <criterion/parameterized.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "play.h"
#include "program.h"
#include "seeds.h"

enum { ERROR_STATUS = 66 };
enum verdict { LEGAL, UNSPECIFIED, ILLEGAL, VERDICTS };

struct tally {
    unsigned programs[VERDICTS]; // by the first touch that is not legal
    unsigned touches[VERDICTS];
    unsigned race_free, cured; // of the race-free, those that crash when bare
    unsigned died_in_callback, contended, wrong_attachments, disagreements;
};

struct trial {
    unsigned long seed;
    bool verbose;
    struct tally *tally;
    enum verdict first;   // of the program's first touch that is not legal
    const char *due;      // the values that a race-free program must read
    const char *evidence; // the runs that disagree
};

static struct log run(struct trial *trial, const char *trace, const char *device, const char *options)
{
    return play_seeded((struct play){.trace = trace, .device = device, .options = options}, trial->seed, trial->verbose,
                       &trial->evidence);
}

// Programs take turns with the gates that the machine has.
static const char *on_full(const struct trial *trial, const char *options)
{
    const struct setup *setups = test_setups();
    return format("gate=%s,%s", setups[setups[1].device && !setups[1].limited && trial->seed % 2].gate, options);
}

static bool is_touch(const struct logged_step *step)
{
    return *step->verdict && (strstr(step->text, "read ") || strstr(step->text, "write"));
}

static enum verdict verdict_of(const struct logged_step *step)
{
    if (strstr(step->output, "SUMMARY: umguard: illegal-"))
        return ILLEGAL;
    return strstr(step->output, "SUMMARY: umguard: unspecified-") ? UNSPECIFIED : LEGAL;
}

// umguard stops at the first touch that is not legal. The jetson must get as far, and die there if it is illegal.
static const char *compare_runs(const struct program *program, const struct log *bare, const struct log *guarded)
{
    enum verdict verdict = verdict_of(log_last(guarded));
    if (verdict == LEGAL ? !log_finished(guarded) : guarded->outcome.signal != SIGABRT)
        return "the guarded run fails";
    if (!log_finished(bare) && (bare->outcome.signal != SIGSEGV || !is_touch(log_last(bare))))
        return "the bare run fails";
    for (size_t i = 0; i < bare->count && i < guarded->count; i++)
        if (bare->steps[i].number != guarded->steps[i].number)
            return "the two runs are scheduled differently";
    // The jetson takes every doubtful sync for one, and so may put an attach in force that umguard has as pending.
    bool may_crash = verdict == ILLEGAL || (program->doubtful && strstr(log_last(guarded)->output, "which attachment"));
    if (bare->outcome.signal && bare->count <= guarded->count)
        return bare->count == guarded->count && may_crash ? NULL : "the jetson crashes with no error reported";
    return verdict == ILLEGAL ? "an error is reported where the jetson survives" : NULL;
}

static const struct program_step *step_of(const struct program *program, const struct logged_step *logged)
{
    return *logged->verdict ? &program->steps[strtol(logged->verdict, NULL, 10)] : NULL;
}

static bool has_wrong_attachment(const struct logged_step *step)
{
    return strstr(step->output, "SUMMARY: umguard: wrong-attachment");
}

static bool attachments_agree(const struct program *program, const struct log *guarded)
{
    for (const struct logged_step *step = guarded->steps; step <= log_last(guarded); step++)
        if (has_wrong_attachment(step) != (step_of(program, step) && step_of(program, step)->hidden))
            return false;
    return true;
}

// A wait changes what is known, so the runs can be compared only up to the first touch that is not legal. That touch
// is then dropped and both run again, until every touch has been judged.
static const char *check_verdicts(struct trial *trial, struct program program)
{
    for (;;) {
        const char *trace = program_text(&program, false);
        trial->evidence = "";
        // The programs' copies also race with each other, which no device crashes at.
        struct log guarded = run(trial, trace, "full", on_full(trial, "mode=abort,strict=1,watch=managed"));
        if (!attachments_agree(&program, &guarded))
            return "other launches are reported than those whose memory is attached elsewhere";
        if (has_wrong_attachment(log_last(&guarded))) {
            trial->tally->wrong_attachments++;
            for (int i = 0; i < program.count; i++)
                program.steps[i].dropped |= program.steps[i].hidden;
            continue;
        }
        struct log bare = run(trial, trace, "jetson", NULL);
        const char *disagreement = compare_runs(&program, &bare, &guarded);
        if (disagreement)
            return disagreement;
        enum verdict verdict = verdict_of(log_last(&guarded));
        if (verdict == LEGAL) {
            for (size_t i = 0; i < guarded.count; i++)
                trial->tally->touches[LEGAL] += is_touch(&guarded.steps[i]);
            return NULL;
        }
        if (trial->first == LEGAL)
            trial->first = verdict;
        trial->tally->touches[verdict]++;
        program.steps[strtol(log_last(&guarded)->verdict, NULL, 10)].dropped = true;
    }
}

static const char *check_cure(struct trial *trial, struct program program)
{
    const char *trace = program_text(&program, false);
    const char *device = trial->seed / 2 % 2 ? "kepler" : "jetson";
    trial->evidence = "";
    struct log full = run(trial, trace, "full", on_full(trial, "mode=sync"));
    if (!log_finished(&full) || full.outcome.status != 0 || strstr(full.outcome.err, "umguard"))
        return "mode=sync fails or speaks on the full device";
    trial->tally->contended += strstr(full.outcome.err, "# lock contended") != NULL;
    struct log limited = run(trial, trace, device, "mode=sync");
    bool died_in_callback = limited.outcome.signal == device_signal(device) && log_last(&limited)->inside;
    trial->tally->died_in_callback += died_in_callback;
    if (!died_in_callback &&
        (!log_finished(&limited) || limited.outcome.status || strstr(limited.outcome.err, "umguard")))
        return "mode=sync fails or speaks on the limited device";
    if (!program.race_free)
        return NULL;

    struct log synced = run(trial, program_text(&program, true), "full", NULL);
    if (!log_finished(&synced))
        return "the synced run fails";
    const char *due = trial->due = log_values(&synced);
    if (strcmp(log_values(&full), due) != 0)
        return "mode=sync reads other values on the full device";
    if (!died_in_callback && !program.doubtful && strcmp(log_values(&limited), due) != 0)
        return "mode=sync reads other values on the limited device";
    return NULL;
}

// Reports take time, so this is only for some of the programs that have extras.
static const char *check_report(struct trial *trial, struct program program)
{
    if (!program.extras || trial->first == LEGAL || trial->seed / 4 % 2)
        return NULL;
    trial->evidence = "";
    struct log reported = run(trial, program_text(&program, false), "full", on_full(trial, "mode=report"));
    bool errors = strstr(reported.outcome.err, "SUMMARY: umguard: ");
    if (!log_finished(&reported) || reported.outcome.status != (errors ? ERROR_STATUS : 0) ||
        strstr(reported.outcome.err, "wait_limit"))
        return "mode=report fails, or waits too long";
    if (trial->due && strcmp(log_values(&reported), trial->due) != 0)
        return "mode=report reads other values";
    return NULL;
}

typedef const char *check_fn(struct trial *trial, struct program program);

// Drops each step without which the check still fails in the same way, and returns the evidence for what is left. A
// smaller program may race, or attach otherwise, so a fault that is about "other" values or launches is shown as it is.
// So is one in which the player itself gives up, as at a deadlock.
static const char *shrink(const struct trial *failed, struct program program, check_fn *check, const char *fault)
{
    const char *evidence = failed->evidence;
    program.race_free = false;
    if (strstr(fault, "other ") || strstr(evidence, "\nplayer: "))
        return evidence;
    for (int i = program.count - 1; i >= 0; i--) {
        struct tally uncounted = {.race_free = 0};
        struct trial trial = {.seed = failed->seed, .tally = &uncounted, .first = failed->first};
        program.steps[i].dropped = true;
        const char *still = check(&trial, program);
        program.steps[i].dropped = still && strcmp(still, fault) == 0 && !strstr(trial.evidence, "\nplayer: ");
        if (program.steps[i].dropped)
            evidence = trial.evidence;
    }
    return evidence;
}

static void try_seed(unsigned long seed, bool verbose, struct tally *tally)
{
    struct program program = program_generate(seed);
    struct trial trial = {.seed = seed, .verbose = verbose, .tally = tally};
    check_fn *const checks[] = {check_verdicts, check_cure, check_report};
    for (size_t i = 0; i < sizeof checks / sizeof *checks; i++) {
        const char *fault = checks[i](&trial, program);
        if (fault) {
            fprintf(stderr, "seed %lu: %s\n%s", seed, fault, shrink(&trial, program, checks[i], fault));
            tally->disagreements++;
            return;
        }
    }
    tally->programs[trial.first]++;
    tally->race_free += program.race_free;
    tally->cured += program.race_free && trial.first == ILLEGAL;
}

ParameterizedTestParameters(differential, random_programs)
{
    return seed_batches(500);
}

ParameterizedTest(struct batch *batch, differential, random_programs)
{
    if (testing_on_gpu())
        cr_skip_test("compares umguard with the simulated limited devices");
    struct tally tally = {0};
    for (unsigned long seed = batch->first; seed <= batch->last && tally.disagreements < ENOUGH_DISAGREEMENTS; seed++)
        try_seed(seed, batch->verbose, &tally);
    fprintf(stderr,
            "seeds %lu-%lu: %u crashed, %u clean, %u unspecified; %u race-free, %u of them cured; %u died in a "
            "callback; %u met a callback at the lock; %u wrong attachments; touches: %u illegal, %u legal, %u "
            "unspecified\n",
            batch->first, batch->last, tally.programs[ILLEGAL], tally.programs[LEGAL], tally.programs[UNSPECIFIED],
            tally.race_free, tally.cured, tally.died_in_callback, tally.contended, tally.wrong_attachments,
            tally.touches[ILLEGAL], tally.touches[LEGAL], tally.touches[UNSPECIFIED]);
    cr_assert_eq(tally.disagreements, 0, "%u programs disagree", tally.disagreements);

    // Agreement means little if the generator has drifted to one kind of program.
    if (batch_is_whole(batch)) {
        cr_expect_geq(tally.programs[ILLEGAL], BATCH / 5);
        cr_expect_geq(tally.programs[LEGAL], BATCH / 5);
        cr_expect_geq(tally.programs[UNSPECIFIED], BATCH / 50);
        cr_expect_geq(tally.race_free, BATCH / 3);
        cr_expect_geq(tally.cured, BATCH / 10);
        cr_expect_geq(tally.wrong_attachments, BATCH / 20);
        cr_expect_geq(tally.contended, BATCH / 100);
        cr_expect_leq(tally.died_in_callback, BATCH / 5);
    }
}
