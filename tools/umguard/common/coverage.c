#include "tools/umguard/common/coverage.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/common/printable.h"

json_int_t coverage_sum(json_int_t first, json_int_t second)
{
    return first > LLONG_MAX - second ? LLONG_MAX : first + second;
}

// The first process to give a text has the say.
static void keep_text(json_t *gap, const char *key, const char *text)
{
    char *printable = text && *text && !json_object_get(gap, key) ? printable_copy(text) : NULL;
    if (printable)
        json_object_set_new(gap, key, json_string(printable));
    free(printable);
}

static const char *text_of(const json_t *gap, const char *key)
{
    return json_string_value(json_object_get(gap, key));
}

static json_int_t count_of(const json_t *gap)
{
    return json_integer_value(json_object_get(gap, "count"));
}

void coverage_add_gap(struct coverage *coverage, struct coverage_gap gap)
{
    if (!coverage->gaps)
        coverage->gaps = command_need_memory(json_object());
    if (!json_object_get(coverage->gaps, gap.kind))
        json_object_set_new_nocheck(coverage->gaps, gap.kind, json_object());
    json_t *known = command_need_memory(json_object_get(coverage->gaps, gap.kind));
    json_object_set_new(known, "count", json_integer(coverage_sum(count_of(known), gap.count)));
    keep_text(known, "what", gap.what);
    keep_text(known, "first", gap.first);
    keep_text(known, "option", gap.option);
}

static const char *ending(json_int_t count, const char *one, const char *many)
{
    return count == 1 ? one : many;
}

void coverage_print(FILE *file, const struct coverage *coverage)
{
    fprintf(file, "Checked %lld launch%s, %lld cop%s and %lld allocation%s in %lld process%s%s\n", coverage->launches,
            ending(coverage->launches, "", "es"), coverage->copies, ending(coverage->copies, "y", "ies"),
            coverage->allocations, ending(coverage->allocations, "", "s"), coverage->processes,
            ending(coverage->processes, "", "es"), coverage->gaps ? ". Not checked, or only in part:" : ".");
    const char *kind = NULL;
    const json_t *gap = NULL;
    json_object_foreach(coverage->gaps, kind, gap) {
        const char *what = text_of(gap, "what"), *first = text_of(gap, "first");
        fprintf(file, "%8lld  %s%s%s\n", count_of(gap), what ? what : "others", first ? "; first at " : "",
                first ? first : "");
    }
}

char *coverage_flags(const struct coverage *coverage)
{
    char *flags = command_format("%s", "");
    const char *kind = NULL;
    const json_t *gap = NULL;
    json_object_foreach(coverage->gaps, kind, gap) {
        const char *option = text_of(gap, "option");
        if (option && !strstr(flags, option)) {
            char *before = flags;
            flags = command_format("%s --%s", before, option);
            free(before);
        }
    }
    return flags;
}

void coverage_free(struct coverage *coverage)
{
    json_decref(coverage->gaps);
}
