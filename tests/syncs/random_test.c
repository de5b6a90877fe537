// Follows the advice of `umguard syncs` on random programs: every removable sync goes, and every narrower one is used.
// What is left must be correct by the model of plot.h, be silent under watch=all, survive on the simulated jetson, and
// read the same values. The model also counts the needed syncs that could have gone as well, each by itself.
#include <stdio.h>

#include "tests/python/python.h"
#include "tests/rules/seeds.h"
#include "tests/syncs/examine.h"
#include "tests/syncs/plot.h"

enum { USUAL_SEEDS = BATCH };

struct tally {
    unsigned removable, needed, narrowed, disagreements;
    unsigned spare;  // of the needed
    json_t *reasons; // for each, how many were needed, and how many of those spare
};

static int first_line(const char *mark)
{
    return line_number(line_of("../../syncs/performer.c", mark));
}

static void tally_needed(struct tally *tally, const char *reason, bool spare)
{
    tally->needed++;
    tally->spare += spare;
    const json_t *counts = json_object_get(tally->reasons, reason);
    json_object_set_new(tally->reasons, reason,
                        json_pack("[II]", json_integer_value(json_array_get(counts, 0)) + 1,
                                  json_integer_value(json_array_get(counts, 1)) + spare));
}

// Fills in `edits`, which start as KEPT.
static void follow_advice(char *edits, const struct plot *plot, json_t *sites, struct tally *tally)
{
    int first_site = first_line("site 0"), first_stream = first_line("stream 0");
    size_t index;
    json_t *site;
    json_array_foreach(sites, index, site) {
        if (strcmp(field(site, "verdict"), "removable") == 0) {
            edits[line_number(field(site, "place")) - first_site] = DROPPED;
            tally->removable++;
        }
    }
    json_array_foreach(sites, index, site) {
        char *edit = &edits[line_number(field(site, "place")) - first_site];
        if (*edit == KEPT) {
            *edit = DROPPED;
            tally_needed(tally, field(site, "reason"), plot_is_correct(plot, edits));
            *edit = KEPT;
        }
    }
    json_array_foreach(sites, index, site) {
        const char *narrower = field(site, "narrower");
        if (*narrower) {
            int stream = strstr(narrower, "legacy") ? 0 : line_number(narrower) - first_stream;
            edits[line_number(field(site, "place")) - first_site] = (char)('0' + stream);
            tally->narrowed++;
        }
    }
}

// umguard cannot tell that a kernel only reads the pinned memory that it was given, and so may warn.
static bool agrees(const struct outcome *outcome, const struct outcome *original)
{
    size_t warnings = count_of(outcome->err, "umguard: warning: host read of pinned memory while a kernel") +
                      count_of(outcome->err, "umguard: warning: host read of pinned memory while a graph");
    bool only_warns = warnings && warnings == count_of(outcome->err, "umguard: warning:");
    return outcome->status == 0 && (!*outcome->err || only_warns) && strcmp(outcome->out, original->out) == 0;
}

static void try_seed(unsigned long seed, bool verbose, struct tally *tally)
{
    const struct plot *plot = plot_generate(seed);
    char edits[SITES + 1] = "";
    memset(edits, KEPT, SITES);
    const char *const *argv = ARGS(build_path("tests/syncs/performer"), format("%lu", seed), edits);
    const char *const *seeded = ARGS(format("UMGUARD_SIM_SEED=%lu", seed));
    const char *const *lazy = ARGS("UMGUARD_SIM_SEED=lazy");

    // Programs take turns with the devices and gates, and with the schedules.
    size_t setups = 1;
    while (test_setups()[setups].device)
        setups++;
    const struct setup *setup = &test_setups()[seed % setups];
    struct examined original = examine((struct process){.argv = argv, .device = setup->device, .env = seeded},
                                       setup->limited ? NULL : setup->gate);
    const char *const *unedited = ARGS(argv[0], argv[1], format("%s", edits));
    follow_advice(edits, plot, original.sites, tally);
    bool odd = seed / setups % 2;
    struct outcome guarded = process_run(
        &(struct process){.argv = argv, .device = "full", .options = "watch=all", .env = odd ? seeded : lazy});
    // The same doubt about a kernel that only reads, where the program as it stands has it too.
    if (count_of(guarded.err, "\n") == 1 && strstr(guarded.err, "may be illegal") &&
        strstr(
            process_run(&(struct process){.argv = unedited, .device = "full", .options = "watch=all", .env = lazy}).err,
            "may be illegal"))
        *guarded.err = '\0';
    struct outcome bare = process_run(&(struct process){.argv = argv, .device = "jetson", .env = odd ? lazy : seeded});

    const char *fault = original.outcome.status != 0 || strstr(original.outcome.err, "SUMMARY") ? "fails as it stands"
                        : !plot_is_correct(plot, edits)        ? "is wrong by the model"
                        : !agrees(&guarded, &original.outcome) ? "differs under watch=all"
                        : !agrees(&bare, &original.outcome)    ? "differs on the jetson"
                                                               : NULL;
    tally->disagreements += fault != NULL;
    if (fault || verbose)
        fprintf(stderr,
                "'performer %lu %s' %s. On %s:\n%s%sUnder watch=all, status %d:\n%s%sOn the jetson, status %d:\n%s%s",
                seed, edits, fault ? fault : "agrees", setup->device, original.outcome.out, original.outcome.err,
                guarded.status, guarded.out, guarded.err, bare.status, bare.out, bare.err);
}

ParameterizedTestParameters(syncs, random_programs)
{
    return seed_batches(USUAL_SEEDS);
}

ParameterizedTest(struct batch *batch, syncs, random_programs)
{
    need_simulator();
    struct tally tally = {.reasons = json_object()};
    for (unsigned long seed = batch->first; seed <= batch->last && tally.disagreements < ENOUGH_DISAGREEMENTS; seed++)
        try_seed(seed, batch->verbose, &tally);
    fprintf(stderr, "seeds %lu-%lu: %u removable, %u needed, %u of those narrowed, %u could have gone; by reason: %s\n",
            batch->first, batch->last, tally.removable, tally.needed, tally.narrowed, tally.spare,
            json_dumps(tally.reasons, JSON_COMPACT | JSON_SORT_KEYS));
    cr_assert_eq(tally.disagreements, 0, "%u programs disagree", tally.disagreements);

    // To call everything needed would pass the rest, and so would a model that allows anything.
    if (batch_is_whole(batch)) {
        cr_expect_geq(tally.removable, tally.needed);
        cr_expect_geq(tally.narrowed, BATCH / 2);
        cr_expect_leq(tally.spare, tally.needed * 2 / 3);
    }
}
