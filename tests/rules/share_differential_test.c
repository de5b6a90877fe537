// Runs the random programs of program.h under mode=share, on the simulated jetson and on one other setup:
//
//   1. None crashes, fails or draws a message, whatever its callbacks touch and lock.
//   2. A race-free one reads what it reads on a full device with a sync after every step, also where its kernels
//      reach the memory through links.
#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

#include "play.h"
#include "program.h"
#include "seeds.h"

struct tally {
    unsigned race_free, callback_touches, needs_waits, needs_links, disagreements;
};

struct trial {
    unsigned long seed;
    bool verbose;
    const char *evidence;
};

static struct log run(struct trial *trial, const char *trace, const char *device, const char *options)
{
    return play_seeded((struct play){.trace = trace, .device = device, .options = options}, trial->seed, trial->verbose,
                       &trial->evidence);
}

static bool touches_in_callback(const struct log *log)
{
    for (const struct logged_step *step = log->steps; step <= log_last(log); step++)
        if (step->inside && (strstr(step->text, "read ") || strstr(step->text, "write ")))
            return true;
    return false;
}

static const char *check(struct trial *trial, struct tally *tally)
{
    struct program program = program_generate(trial->seed);
    const char *trace = program_text(&program, false);
    const char *due = NULL;
    if (program.race_free) {
        struct log synced = run(trial, program_text(&program, true), "full", NULL);
        if (!log_finished(&synced))
            return "the synced run fails";
        due = log_values(&synced);
        struct log bare = run(trial, trace, "full", NULL);
        tally->race_free++;
        bool stale = strcmp(log_values(&bare), due) != 0;
        tally->needs_waits += stale;
        tally->needs_links += stale && program.extras & EXTRA_LINKS;
    }

    const struct setup *setups = test_setups();
    const struct setup chosen[] = {{"jetson", "native", true}, setups[setups[1].device && trial->seed % 2]};
    for (size_t i = 0; i < sizeof chosen / sizeof *chosen; i++) {
        struct log shared = run(trial, trace, chosen[i].device, format("gate=%s,mode=share", chosen[i].gate));
        if (!log_finished(&shared) || shared.outcome.status || strstr(shared.outcome.err, "umguard"))
            return "mode=share fails or speaks";
        if (due && strcmp(log_values(&shared), due) != 0)
            return "mode=share reads other values";
        tally->callback_touches += i == 0 && touches_in_callback(&shared);
    }
    return NULL;
}

ParameterizedTestParameters(share, random_programs)
{
    return seed_batches(BATCH);
}

ParameterizedTest(struct batch *batch, share, random_programs)
{
    if (testing_on_gpu())
        cr_skip_test("needs the simulated jetson");
    struct tally tally = {0};
    for (unsigned long seed = batch->first; seed <= batch->last && tally.disagreements < ENOUGH_DISAGREEMENTS; seed++) {
        struct trial trial = {.seed = seed, .verbose = batch->verbose, .evidence = ""};
        const char *fault = check(&trial, &tally);
        if (fault) {
            fprintf(stderr, "seed %lu: %s\n%s", seed, fault, trial.evidence);
            tally.disagreements++;
        }
    }
    fprintf(
        stderr,
        "seeds %lu-%lu: %u race-free, %u of them wrong with no waits, %u of those with links; %u touch in a callback\n",
        batch->first, batch->last, tally.race_free, tally.needs_waits, tally.needs_links, tally.callback_touches);
    cr_assert_eq(tally.disagreements, 0, "%u programs disagree", tally.disagreements);

    // Agreement means little if no program needs what the mode does.
    if (batch_is_whole(batch)) {
        cr_expect_geq(tally.needs_waits, BATCH / 25);
        cr_expect_geq(tally.needs_links, BATCH / 100);
        cr_expect_geq(tally.callback_touches, BATCH / 10);
    }
}
