#include "tools/umguard/run/summary.h"

#include <stdlib.h>
#include <string.h>

#include "shim/base/text.h"
#include "tools/umguard/common/command.h"
#include "tools/umguard/common/coverage.h"
#include "tools/umguard/common/printable.h"
#include "tools/umguard/common/witness.h"

enum { MOST_LISTED = 10 };

// The program can write to the witness, so nothing in it is trusted to be terminated or printable.
static char *shared_text(const char text[WITNESS_TEXT])
{
    char *copy = command_need_memory(strndup(text, WITNESS_TEXT));
    char *printable = printable_copy(copy);
    free(copy);
    return printable;
}

struct site {
    unsigned long count;
    const char *summary;
};

static int most_frequent_first(const void *left, const void *right)
{
    const struct site *first = left, *second = right;
    if (first->count != second->count)
        return first->count > second->count ? -1 : 1;
    return strncmp(first->summary, second->summary, WITNESS_TEXT);
}

static void print_findings(FILE *file, const struct witness *witness)
{
    struct site sites[WITNESS_SITES];
    size_t count = 0;
    for (size_t i = 0; i < WITNESS_SITES; i++)
        if (witness->sites[i].count)
            sites[count++] = (struct site){witness->sites[i].count, witness->sites[i].summary};
    qsort(sites, count, sizeof *sites, most_frequent_first);

    unsigned long errors = witness_total(witness, COUNTER_ERRORS), warnings = witness_total(witness, COUNTER_WARNINGS);
    unsigned long suppressed = witness_total(witness, COUNTER_SUPPRESSED);
    if (errors)
        fprintf(file, "umguard: in all, %lu error%s at %s%zu site%s", errors, plural(errors),
                count == WITNESS_SITES ? "at least " : "", count, plural(count));
    else
        fputs("umguard: no errors", file);
    if (warnings)
        fprintf(file, ", %lu warning%s", warnings, plural(warnings));
    if (suppressed)
        fprintf(file, ", %lu suppressed", suppressed);
    fputc('\n', file);

    // A single process has just listed its own.
    for (size_t i = 0; witness_total(witness, COUNTER_STARTED) > 1 && i < count && i <= MOST_LISTED; i++) {
        char *summary = shared_text(sites[i].summary);
        if (i < MOST_LISTED)
            fprintf(file, "%8lu  %s\n", sites[i].count, summary);
        else
            fprintf(file, "          and %zu more\n", count - i);
        free(summary);
    }
}

static struct coverage coverage_of(const struct witness *witness)
{
    struct coverage coverage = {.launches = (json_int_t)witness_total(witness, COUNTER_LAUNCHES),
                                .copies = (json_int_t)witness_total(witness, COUNTER_COPIES),
                                .allocations = (json_int_t)witness_total(witness, COUNTER_ALLOCATIONS),
                                .processes = (json_int_t)witness_total(witness, COUNTER_STARTED)};
    for (enum gap gap = 0; gap < GAP_COUNT; gap++) {
        const struct gap_row *row = &gap_rows[gap];
        json_int_t count = (json_int_t)witness_total(witness, (enum counter)gap);
        char *first = shared_text(witness->places[gap].text);
        if (count)
            coverage_add_gap(&coverage, (struct coverage_gap){row->name, row->what, first, row->option, count});
        free(first);
    }
    return coverage;
}

// As a shell would read it back. A word with control characters or bytes that are not UTF-8 takes bash's $'...' form.
static void print_word(FILE *file, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%";
    char *printable = printable_copy(word);
    bool escaped = strcmp(printable, word) != 0;
    free(printable);
    if (*word && !word[strspn(word, plain)]) {
        fprintf(file, " %s", word);
        return;
    }
    fputs(escaped ? " $'" : " '", file);
    for (const unsigned char *at = (const unsigned char *)word; *at; at++) {
        if (escaped && (*at < ' ' || *at > '~' || *at == '\'' || *at == '\\'))
            fprintf(file, "\\x%02x", *at);
        else if (*at == '\'')
            fputs("'\\''", file);
        else
            fputc(*at, file);
    }
    fputc('\'', file);
}

// Whether the flag is of the form --NAME=VALUE, and `more` sets that option too.
static bool is_replaced(const char *flag, const char *more)
{
    size_t name = strcspn(flag, "=");
    return flag[name] && strncmp(flag, "--", 2) == 0 && memmem(more, strlen(more), flag, name + 1);
}

static void print_command(FILE *file, const char *more, char **flags, char **program)
{
    fputs("To check more: umguard run", file);
    for (; flags < program; flags++)
        if ((flags + 1 < program || strcmp(*flags, "--") != 0) && !is_replaced(*flags, more))
            print_word(file, *flags);
    fprintf(file, "%s --", more);
    for (; *program; program++)
        print_word(file, *program);
    fputc('\n', file);
}

void summary_print(const struct witness *witness, char **flags, char **program)
{
    char *text = NULL;
    size_t size = 0;
    FILE *file = command_need_memory(open_memstream(&text, &size));
    print_findings(file, witness);
    struct coverage coverage = coverage_of(witness);
    coverage_print(file, &coverage);
    if (witness_total(witness, COUNTER_LOST))
        fputs("Coverage was lost, for the reason that a warning gave.\n", file);
    char *more = coverage_flags(&coverage);
    if (*more)
        print_command(file, more, flags, program);
    free(more);
    coverage_free(&coverage);

    // One write, so that the summaries of MPI's ranks do not mix.
    fclose(file);
    fputs(text, stderr);
    free(text);
}
