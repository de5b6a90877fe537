// The words "needed" and "removable" stand only for verdicts here, so that the table can be searched for them.
#include <stdlib.h>
#include <string.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/common/printable.h"
#include "tools/umguard/report/merge.h"
#include "tools/umguard/syncs/syncs.h"

static const char *text_of(const json_t *verdict, const char *key)
{
    return json_string_value(json_object_get(verdict, key));
}

static json_int_t number_of(const json_t *verdict, const char *key)
{
    return json_integer_value(json_object_get(verdict, key));
}

bool syncs_stays(const char *verdict)
{
    return verdict && strcmp(verdict, "removable") != 0;
}

static void copy_text(json_t *verdict, const struct value *site, const char *key)
{
    if (value_string(site, key))
        json_object_set_new(verdict, key, printable_to_json(value_string(site, key)));
}

static void merge_callers(json_t *verdict, const struct value *callers)
{
    if (!json_object_get(verdict, "callers"))
        json_object_set_new(verdict, "callers", json_object());
    json_t *merged = command_need_memory(json_object_get(verdict, "callers"));
    VALUE_EACH(caller, callers)
        if (!syncs_stays(text_of(merged, caller->key)))
            json_object_set_new_nocheck(merged, caller->key, printable_to_json(caller->string));
}

static void merge_site(json_t *verdict, const struct value *site)
{
    bool stayed = syncs_stays(text_of(verdict, "verdict"));
    if (!stayed) {
        static const char *const keys[] = {"place", "kind", "library", "verdict", "why", "narrower"};
        json_object_del(verdict, "narrower");
        for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
            copy_text(verdict, site, keys[i]);
    }
    const char *narrower = value_string(site, "narrower");
    if (stayed && syncs_stays(value_string(site, "verdict")) && text_of(verdict, "narrower") &&
        (!narrower || strcmp(narrower, text_of(verdict, "narrower")) != 0))
        json_object_del(verdict, "narrower");

    merge_callers(verdict, value_member(site, "callers"));

    static const char *const sums[] = {"count", "nanoseconds"};
    for (size_t i = 0; i < sizeof sums / sizeof *sums; i++)
        json_object_set_new(verdict, sums[i],
                            json_integer(coverage_sum(number_of(verdict, sums[i]), value_count(site, sums[i]))));
    if (value_is_true(site, "before_clock"))
        json_object_set_new(verdict, "before_clock", json_true());
}

void syncs_merge(json_t *merged, const struct value *sites)
{
    VALUE_EACH(site, sites) {
        const char *place = value_string(site, "place");
        if (!json_object_get(merged, place))
            json_object_set_new_nocheck(merged, place, json_object());
        merge_site(command_need_memory(json_object_get(merged, place)), site);
    }
}

void syncs_distrust(json_t *merged, const char *why)
{
    const char *place = NULL;
    json_t *verdict = NULL;
    json_object_foreach(merged, place, verdict) {
        json_object_del(verdict, "narrower");
        json_object_del(verdict, "callers");
        if (!syncs_stays(text_of(verdict, "verdict"))) {
            json_object_set_new(verdict, "verdict", json_string("needed"));
            json_object_set_new(verdict, "why", json_string(why));
        }
    }
}

static int by_cost(const void *left, const void *right)
{
    const json_t *first = *(json_t *const *)left;
    const json_t *second = *(json_t *const *)right;
    if (number_of(first, "nanoseconds") != number_of(second, "nanoseconds"))
        return number_of(first, "nanoseconds") > number_of(second, "nanoseconds") ? -1 : 1;
    return strverscmp(text_of(first, "place"), text_of(second, "place"));
}

static void print_part(FILE *to, const char *before, const char *text, const char *after)
{
    if (!text)
        return;
    char *printable = printable_copy(text);
    fprintf(to, "%s%s%s", before, printable, after);
    free(printable);
}

static void print_spare_callers(FILE *to, json_t *callers)
{
    enum { MOST = 8 };
    size_t count = 0;
    const char *place = NULL;
    json_t *verdict = NULL;
    json_object_foreach(callers, place, verdict) {
        if (!syncs_stays(json_string_value(verdict)) && ++count <= MOST)
            print_part(to, count == 1 ? "; it can go where it is reached through " : ", ", place, "");
    }
    if (count > MOST)
        fprintf(to, " and %zu more", count - MOST);
}

static void print_site(FILE *to, const json_t *verdict, int width)
{
    char *place = printable_copy(text_of(verdict, "place"));
    json_int_t count = number_of(verdict, "count");
    bool stay = syncs_stays(text_of(verdict, "verdict"));
    fprintf(to, "%-*s  %-9s %7lld call%s %10.3f ms", width, place, stay ? "needed" : "removable", count,
            count == 1 ? " " : "s", (double)number_of(verdict, "nanoseconds") / 1e6);
    free(place);
    print_part(to, "  ", text_of(verdict, "kind"), " sync");
    print_part(to, " inside ", text_of(verdict, "library"), "");
    print_part(to, ": ", stay ? text_of(verdict, "why") : NULL, "");
    print_part(to, "; a sync of ", stay ? text_of(verdict, "narrower") : NULL, " would do");
    print_spare_callers(to, stay ? json_object_get(verdict, "callers") : NULL);
    if (json_is_true(json_object_get(verdict, "before_clock")))
        fputs("; the clock is read after it, so a timing may depend on it", to);
    fputc('\n', to);
}

void syncs_print(FILE *to, json_t *verdicts, size_t runs)
{
    json_t **sorted = NULL;
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(verdicts); i++)
        *APPEND(sorted, count) = json_array_get(verdicts, i);
    for (void *next = json_object_iter(verdicts); next; next = json_object_iter_next(verdicts, next))
        *APPEND(sorted, count) = json_object_iter_value(next);
    if (!sorted) {
        fputs("umguard: no device, stream or event sync was seen\n", to);
        return;
    }
    qsort(sorted, count, sizeof(json_t *), by_cost);

    enum { WIDEST = 40 };
    size_t width = 0;
    size_t going = 0;
    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(text_of(sorted[i], "place"));
        width = length > width && length <= WIDEST ? length : width;
        going += !syncs_stays(text_of(sorted[i], "verdict"));
    }
    fprintf(to, "umguard: %zu sync site%s, costliest first; %zu can be taken out%s\n", count, count == 1 ? "" : "s",
            going, going > 1 ? ", all at once" : "");
    for (size_t i = 0; i < count; i++)
        print_site(to, sorted[i], (int)width);
    free(sorted);
    if (runs == 1)
        fputs("umguard: this speaks only for the paths that this run took\n", to);
    else
        fprintf(to, "umguard: this speaks only for the paths that these %zu runs took\n", runs);
    if (going)
        fputs("umguard: without a sync, a kernel's errors surface later, and the wait moves to the next one\n", to);
}
