#include <stdio.h>
#include <stdlib.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/common/printable.h"
#include "tools/umguard/report/format.h"
#include "tools/umguard/syncs/syncs.h"

static const char *plural(json_int_t count, const char *ending)
{
    return count == 1 ? "" : ending;
}

char *format_frequency(const struct merged_site *site)
{
    return command_format("Seen %s%lld time%s in %zu process%s.", site->at_least ? "at least " : "", site->count,
                          plural(site->count, "s"), site->processes, plural((json_int_t)site->processes, "es"));
}

static void print_report(const struct merged_site *site)
{
    printable_put_lines("", site->finding->text);
    char *frequency = format_frequency(site);
    printf("%s\n\n", frequency);
    free(frequency);
}

static void print_table(const struct merge *merge, enum standing standing)
{
    static const char *const nouns[] = {
        [STANDING_ERROR] = "error", [STANDING_WARNING] = "warning", [STANDING_CURED] = "silent cure"};
    const struct merged_site *end = merge->sites + merge->site_count;
    json_int_t total = 0;
    json_int_t sites = 0;
    bool at_least = false;
    for (const struct merged_site *site = merge->sites; site < end; site++) {
        if (site->standing == standing) {
            total = coverage_sum(total, site->count);
            sites++;
            at_least |= site->at_least;
        }
    }
    if (!sites) {
        if (standing == STANDING_ERROR)
            puts("umguard: no errors");
        return;
    }
    printf("umguard: %s%lld %s%s at %lld site%s\n", at_least ? "at least " : "", total, nouns[standing],
           plural(total, "s"), sites, plural(sites, "s"));
    puts("   count  processes  site");
    for (const struct merged_site *site = merge->sites; site < end; site++)
        if (site->standing == standing)
            printable_put_line("%8lld%c %9zu  %s", site->count, site->at_least ? '+' : ' ', site->processes,
                               site->summary);
}

static void print_suppressions(json_t *suppressions)
{
    if (json_object_size(suppressions))
        puts("umguard: findings that each suppression matched");
    const char *line = NULL;
    const json_t *count = NULL;
    json_object_foreach(suppressions, line, count)
        printable_put_line("%8lld  %s%s", json_integer_value(count), line,
                           json_integer_value(count) ? "" : " (unused)");
}

static void print_edits(json_t *edits)
{
    if (json_object_size(edits))
        puts("umguard: the edits that cure each process's sites");
    const char *text = NULL;
    const json_t *unused = NULL;
    json_object_foreach(edits, text, unused)
        printable_put_line("  - %s", text);
}

static void print_coverage(const struct coverage *coverage)
{
    char *flags = coverage_flags(coverage);
    if (coverage->processes)
        coverage_print(stdout, coverage);
    if (*flags)
        printf("To check more, run with%s\n", flags);
    free(flags);
}

void format_text(const struct format_input *input)
{
    const struct merge *merge = input->merge;
    if (json_object_size(merge->sync_runs)) {
        syncs_print(stdout, merge->syncs, json_object_size(merge->sync_runs));
        if (!json_object_size(merge->runs))
            return;
    }
    for (size_t i = 0; i < merge->site_count && merge->sites[i].finding; i++)
        print_report(&merge->sites[i]);

    json_int_t processes = (json_int_t)json_object_size(merge->runs);
    printf("umguard: merged the records of %lld process%s\n", processes, plural(processes, "es"));
    print_table(merge, STANDING_ERROR);
    print_edits(merge->edits);
    print_table(merge, STANDING_WARNING);
    print_table(merge, STANDING_CURED);
    print_suppressions(merge->suppressions);
    print_coverage(&merge->coverage);

    const char *message = NULL;
    const json_t *lost_coverage = NULL;
    json_object_foreach(merge->notices, message, lost_coverage)
        printable_put_line("umguard: notice: %s", message);
    if (merge->lost_coverage)
        puts("umguard: lost coverage: some touches went unchecked");
    if (merge->cut_records)
        printf("umguard: left out %zu cut-off record%s\n", merge->cut_records,
               plural((json_int_t)merge->cut_records, "s"));
}
