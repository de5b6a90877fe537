#include <stdlib.h>
#include <string.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/syncs/syncs.h"

// In the texts, the place of the access goes between the two halves.
static const struct {
    const char *name, *before, *after;
} causes[] = {
    [CAUSE_MANAGED] = {"managed", "the host uses managed memory", ""},
    [CAUSE_PINNED] = {"pinned", "the host uses pinned memory", ", on a page that was in flight"},
    [CAUSE_PINNED_KERNEL] = {"pinned", "the host uses pinned memory", "; cannot tell whether a kernel reaches it"},
    [CAUSE_ORDER] = {"order", "nothing else orders the work", " after another stream's, whose results it may use"},
    [CAUSE_FREE] = {"free", "the work may use what is freed", ""},
    [CAUSE_QUERY] = {"query", "the query", " counts on the work being complete"},
    [CAUSE_EXIT] = {"exit", "the process would end while a kernel runs, and lose its errors and what it prints", ""},
    [CAUSE_CALLBACK] = {"callback", "cannot tell what depends on the callback queued", ""},
    [CAUSE_THREAD] = {"thread", "another thread may rely on it", ""},
    [CAUSE_OTHERS_WORK] = {"thread", "cannot tell when another thread queues its work", ""},
    [CAUSE_SHARED] = {"shared", "cannot tell what another process or API does with the memory or event shared", ""},
    [CAUSE_SIGNAL] = {"signal", "cannot tell who is on the other side of the stream operation", ""},
    [CAUSE_UNWATCHED_WORK] = {"unwatched", "cannot tell when the host relies on the work",
                              ", which uses pageable memory or signals the host"},
    [CAUSE_UNWATCHED_BUFFER] = {"unwatched",
                                "cannot tell when the host or another process uses the memory allocated or registered",
                                ""},
    [CAUSE_FAILED] = {"failed", "it returned an error, or did not return", ""},
    [CAUSE_UNKNOWN] = {"unknown", "cannot tell what it waits for: umguard does not follow some call", ""},
    [CAUSE_RACE] = {"race", "cannot tell until the errors that umguard reported are fixed", ""},
    [CAUSE_LOST_COVERAGE] = {"unknown", "cannot tell, since some touches went unchecked", ""},
    [CAUSE_EAGER] = {"unknown", "cannot tell, since asynchronous I/O or eager=1 hides the touches after a sync", ""},
    [CAUSE_ENGINE] = {"unknown", "cannot tell, since OptiX and the video engines queue work unseen", ""},
    [CAUSE_STREAMS] = {"unknown", "cannot tell, with so many streams at once", ""},
    [CAUSE_GAP] = {"unknown", "cannot tell, since part of the run went unrecorded", ""},
};

void *syncs_grow(void *array, size_t count, size_t size)
{
    return count & (count - 1) ? array : command_need_memory(realloc(array, (count ? 2 * count : 1) * size));
}

struct choice choice_start(void)
{
    return (struct choice){.stacks = command_need_memory(json_object()), .indices = command_need_memory(json_object())};
}

// Borrowed. NULL for no text.
static json_t *stack_of(struct choice *choice, const char *text)
{
    if (text && !json_object_get(choice->stacks, text))
        json_object_set_new(choice->stacks, text, json_loads(text, 0, NULL));
    return text ? json_object_get(choice->stacks, text) : NULL;
}

static const char *member(const json_t *stack, const char *key)
{
    return json_string_value(json_object_get(stack, key));
}

static const char *place_of(const json_t *stack)
{
    return member(stack, "place") ? member(stack, "place") : "an unknown place";
}

// Returns the key's index. A new key gets the index `next`. Frees the key.
static size_t index_for(struct choice *choice, char *key, size_t next)
{
    if (!json_object_get(choice->indices, key))
        json_object_set_new(choice->indices, key, json_integer((json_int_t)next));
    size_t index = (size_t)json_integer_value(json_object_get(choice->indices, key));
    free(key);
    return index;
}

// Places name a site, not addresses: an edit holds for every process, and for every instance of a template.
struct sync_site *choice_site(struct choice *choice, const char *text)
{
    json_t *stack = stack_of(choice, text);
    size_t line = index_for(choice, command_format("line %s", place_of(stack)), choice->line_count);
    if (line == choice->line_count)
        *APPEND(choice->lines, choice->line_count) = (struct sync_line){0};
    choice->lines[line].direct |= !member(stack, "library");

    char *callers = json_dumps(json_object_get(stack, "callers"), 0);
    size_t index = index_for(choice, command_format("site %zu %s", line, callers ? callers : ""), choice->site_count);
    free(callers);
    if (index == choice->site_count) {
        struct sync_site *site = command_need_memory(malloc(sizeof *site));
        *site = (struct sync_site){.index = index, .stack = stack, .kept = true};
        *APPEND(choice->sites, choice->site_count) = site;
        *APPEND(choice->lines[line].sites, choice->lines[line].site_count) = site;
    }
    return choice->sites[index];
}

static int by_index(const void *left, const void *right)
{
    const struct sync_site *first = *(struct sync_site *const *)left;
    const struct sync_site *second = *(struct sync_site *const *)right;
    return (first->index > second->index) - (first->index < second->index);
}

static char *key_of(struct sync_site *const *sites, size_t count)
{
    enum { LONGEST = sizeof "ffffffffffffffff " };
    char *key = command_need_memory(calloc(count + 1, LONGEST));
    for (size_t i = 0, length = 0; i < count; i++)
        length += (size_t)snprintf(key + length, LONGEST, "%zx ", sites[i]->index);
    return key;
}

void choice_require(struct choice *choice, struct sync_site **sites, size_t count, const struct dependence *dependence)
{
    qsort(sites, count, sizeof(struct sync_site *), by_index);
    size_t different = 0;
    for (size_t i = 0; i < count; i++)
        if (!different || sites[i] != sites[different - 1])
            sites[different++] = sites[i];

    size_t index = index_for(choice, key_of(sites, different), choice->clause_count);
    if (index < choice->clause_count) {
        struct clause *clause = choice->clauses[index];
        clause->stream = clause->stream == dependence->stream ? clause->stream : 0;
        return;
    }
    struct clause *clause = command_need_memory(malloc(sizeof *clause));
    *clause = (struct clause){.index = index,
                              .kept = different,
                              .cause = dependence->cause,
                              .access = member(stack_of(choice, dependence->access), "place"),
                              .work = member(stack_of(choice, dependence->work), "place"),
                              .stream = dependence->stream,
                              .legacy = dependence->legacy};
    *APPEND(choice->clauses, choice->clause_count) = clause;
    for (size_t i = 0; i < different; i++)
        *APPEND(sites[i]->clauses, sites[i]->clause_count) = clause;
}

void choice_force(struct choice *choice, struct sync_site *site, struct dependence dependence)
{
    if (!site->forced)
        choice_require(choice, &site, 1, &dependence);
    site->forced = true;
}

// Returns the earliest clause that is left with no site, if any.
static const struct clause *set_kept(struct sync_site *const *sites, size_t count, bool kept)
{
    const struct clause *unmet = NULL;
    for (size_t i = 0; i < count; i++) {
        sites[i]->kept = kept;
        for (size_t j = 0; j < sites[i]->clause_count; j++) {
            struct clause *clause = sites[i]->clauses[j];
            clause->kept = kept ? clause->kept + 1 : clause->kept - 1;
            unmet = !clause->kept && (!unmet || clause->index < unmet->index) ? clause : unmet;
        }
    }
    return unmet;
}

// Takes the sites out, or else returns the earliest clause that needs them.
static const struct clause *try_without(struct sync_site *const *sites, size_t count)
{
    const struct clause *unmet = set_kept(sites, count, false);
    if (unmet)
        set_kept(sites, count, true);
    return unmet;
}

// The order in which to try removing: lines that the user can edit, then the most frequent, then the earliest. So of
// equal syncs, the one nearest to the access stays.
static int by_worth_of_going(const void *left, const void *right)
{
    const struct sync_line *first = left;
    const struct sync_line *second = right;
    if (first->direct != second->direct)
        return first->direct ? -1 : 1;
    if (first->count != second->count)
        return first->count > second->count ? -1 : 1;
    return by_index(first->sites, second->sites);
}

static void set_text(json_t *verdict, const char *key, char *text)
{
    json_object_set_new(verdict, key, json_string(text));
    free(text);
}

// Whether a sync of the stream that `first` names would meet every clause that the line's own syncs do.
static bool one_stream_would_do(const struct sync_line *line, const struct clause *first)
{
    for (size_t i = 0; i < line->site_count; i++)
        for (size_t j = 0; j < line->sites[i]->clause_count; j++)
            if (line->sites[i]->clauses[j]->stream != first->stream)
                return false;
    return first->stream && (first->legacy || first->work);
}

static void explain(json_t *verdict, const struct sync_line *line, const struct clause *first)
{
    json_object_set_new(verdict, "reason", json_string(causes[first->cause].name));
    set_text(verdict, "why",
             command_format("%s%s%s%s", causes[first->cause].before, first->access ? " at " : "",
                            first->access ? first->access : "", causes[first->cause].after));
    if (first->access)
        json_object_set_new(verdict, "access", json_string(first->access));
    if (strcmp(line->sites[0]->kind, "device") == 0 && one_stream_would_do(line, first))
        set_text(verdict, "narrower",
                 first->legacy ? command_format("the legacy default stream")
                               : command_format("the stream used at %s", first->work));
}

static json_t *verdict_of(const struct sync_line *line)
{
    const struct sync_site *first = line->sites[0];
    json_int_t nanoseconds = 0;
    bool before_clock = false;
    for (size_t i = 0; i < line->site_count; i++) {
        nanoseconds += line->sites[i]->nanoseconds;
        before_clock |= line->sites[i]->before_clock;
    }
    json_t *verdict = command_need_memory(
        json_pack("{ss ss* ss* ss ss sI sI sb}", "place", place_of(first->stack), "file", member(first->stack, "file"),
                  "library", line->direct ? NULL : member(first->stack, "library"), "kind", first->kind, "verdict",
                  first->kept ? "needed" : "removable", "count", line->count, "nanoseconds", nanoseconds,
                  "before_clock", before_clock));
    if (first->kept)
        explain(verdict, line, try_without(line->sites, line->site_count));
    return verdict;
}

// Every caller of a site that stays is needed. A site that goes is named by its innermost caller that is not.
static json_t *judge_callers(const struct sync_line *line)
{
    json_t *verdicts = command_need_memory(json_object());
    size_t depth = 0;
    json_t *caller = NULL;
    for (size_t i = 0; i < line->site_count; i++) {
        if (!line->sites[i]->kept || !try_without(&line->sites[i], 1))
            continue;
        json_array_foreach(json_object_get(line->sites[i]->stack, "callers"), depth, caller)
            json_object_set_new(verdicts, json_string_value(caller), json_string("needed"));
    }
    for (size_t i = 0; i < line->site_count; i++) {
        json_array_foreach(json_object_get(line->sites[i]->stack, "callers"), depth, caller) {
            if (!syncs_stays(member(verdicts, json_string_value(caller)))) {
                json_object_set_new(verdicts, json_string_value(caller), json_string("removable"));
                break;
            }
        }
    }
    return verdicts;
}

// Removes whole lines first, and then single sites of the lines that stay.
static json_t *choose(struct sync_line *lines, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < lines[i].site_count; j++)
            lines[i].count += lines[i].sites[j]->count;
    if (count)
        qsort(lines, count, sizeof *lines, by_worth_of_going);
    for (size_t i = 0; i < count; i++)
        try_without(lines[i].sites, lines[i].site_count);
    json_t *verdicts = command_need_memory(json_array());
    for (size_t i = 0; i < count; i++)
        json_array_append_new(verdicts, verdict_of(&lines[i]));
    for (size_t i = 0; i < count; i++)
        json_object_set_new(json_array_get(verdicts, i), "callers", judge_callers(&lines[i]));
    return verdicts;
}

json_t *choice_finish(struct choice *choice)
{
    json_t *verdicts = choose(choice->lines, choice->line_count);
    for (size_t i = 0; i < choice->line_count; i++)
        free(choice->lines[i].sites);
    for (size_t i = 0; i < choice->site_count; i++) {
        free(choice->sites[i]->clauses);
        free(choice->sites[i]);
    }
    for (size_t i = 0; i < choice->clause_count; i++)
        free(choice->clauses[i]);
    free(choice->lines);
    free(choice->sites);
    free(choice->clauses);
    json_decref(choice->stacks);
    json_decref(choice->indices);
    return verdicts;
}
