// The words "needed" and "removable" stand only for verdicts here, so that the table can be searched for them.
#include <stdlib.h>
#include <string.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/common/printable.h"
#include "tools/umguard/syncs/syncs.h"

struct table {
    FILE *to;
    size_t place_width, verdict_width;
    json_t *staying_lines; // as keys: the libraries' lines that stay in some row
};

static bool stays(const json_t *verdict)
{
    return syncs_stays(text_in(verdict, "verdict"));
}

static const char *word_for(const json_t *verdict)
{
    if (!stays(verdict))
        return "removable";
    return true_in(verdict, "cannot_tell") ? "cannot tell" : "needed";
}

static double milliseconds(json_int_t nanoseconds)
{
    return (double)nanoseconds / 1e6;
}

static int by_cost(const void *left, const void *right)
{
    const json_t *first = *(json_t *const *)left;
    const json_t *second = *(json_t *const *)right;
    if (number_in(first, "idle_nanoseconds") != number_in(second, "idle_nanoseconds"))
        return number_in(first, "idle_nanoseconds") > number_in(second, "idle_nanoseconds") ? -1 : 1;
    return strverscmp(text_in(first, "place"), text_in(second, "place"));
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

static void print_row(const struct table *table, const json_t *verdict)
{
    FILE *to = table->to;
    char *place = printable_copy(text_in(verdict, "place"));
    const char *library_place = text_in(verdict, "library_place");
    json_int_t count = number_in(verdict, "count");
    fprintf(to, "%-*s  %-*s %7lld call%s %10.3f ms", (int)table->place_width, place, (int)table->verdict_width,
            word_for(verdict), count, count == 1 ? " " : "s", milliseconds(number_in(verdict, "idle_nanoseconds")));
    free(place);
    print_part(to, "  ", text_in(verdict, "kind"), " sync");
    print_part(to, " inside ", text_in(verdict, "library"), "");
    print_part(to, ", at ", library_place, "");
    print_part(to, ": ", text_in(verdict, "why"), "");
    if (stays(verdict)) {
        print_part(to, "; a sync of ", text_in(verdict, "narrower"), " would do");
        print_spare_callers(to, json_object_get(verdict, "callers"));
    } else if (library_place && json_object_get(table->staying_lines, library_place)) {
        fputs("; but the library's line must stay for another row", to);
    }
    if (true_in(verdict, "before_clock"))
        fputs("; the clock is read after it, so a timing may depend on it", to);
    fputc('\n', to);
}

void syncs_print(FILE *to, json_t *verdicts, size_t runs)
{
    enum { WIDEST = 40 };
    size_t count = json_array_size(verdicts);
    if (!count) {
        fputs("umguard: no device, stream or event sync was seen\n", to);
        return;
    }
    struct table table = {to, .verdict_width = strlen("removable"), .staying_lines = json_object()};
    json_t **sorted = command_need_memory(calloc(count, sizeof(json_t *)));
    size_t going = 0;
    double saving = 0;
    bool old = false;
    for (size_t i = 0; i < count; i++) {
        const json_t *verdict = sorted[i] = json_array_get(verdicts, i);
        size_t length = strlen(text_in(verdict, "place"));
        table.place_width = larger(table.place_width, length <= WIDEST ? length : 0);
        table.verdict_width = larger(table.verdict_width, strlen(word_for(verdict)));
        if (stays(verdict) && text_in(verdict, "library_place"))
            json_object_set_new(table.staying_lines, text_in(verdict, "library_place"), json_null());
        going += !stays(verdict);
        saving += stays(verdict) ? 0 : milliseconds(number_in(verdict, "idle_nanoseconds"));
        old |= true_in(verdict, "old");
    }
    qsort(sorted, count, sizeof(json_t *), by_cost);

    fprintf(to, "umguard: %zu sync site%s, costliest first; %zu can be taken out%s\n", count, count == 1 ? "" : "s",
            going, going > 1 ? ", all at once" : "");
    for (size_t i = 0; i < count; i++)
        print_row(&table, sorted[i]);
    free(sorted);
    json_decref(table.staying_lines);

    if (old)
        fputs("umguard: an older umguard recorded how long its syncs took, which may be far more than they cost\n", to);
    else if (going)
        fprintf(to, "umguard: the times estimate how long each sync left the GPU idle; about %.3f ms can be saved\n",
                saving);
    else
        fputs("umguard: the times estimate how long each sync left the GPU idle\n", to);
    if (runs == 1)
        fputs("umguard: this speaks only for the paths that this run took\n", to);
    else
        fprintf(to, "umguard: this speaks only for the paths that these %zu runs took\n", runs);
    if (going)
        fputs("umguard: without a sync, a kernel's errors surface later, and the wait moves to the next one\n", to);
}
