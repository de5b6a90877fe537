#include <stdlib.h>
#include <string.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/syncs/syncs.h"

void *syncs_grow(void *array, size_t count, size_t size)
{
    return count & (count - 1) ? array : command_need_memory(realloc(array, (count ? 2 * count : 1) * size));
}

struct choice choice_start(void)
{
    return (struct choice){.stacks = command_need_memory(json_object()), .indices = command_need_memory(json_object())};
}

json_t *choice_stack(struct choice *choice, const char *text)
{
    if (text && !json_object_get(choice->stacks, text))
        json_object_set_new(choice->stacks, text, json_loads(text, 0, NULL));
    return text ? json_object_get(choice->stacks, text) : NULL;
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
static char *line_key(const json_t *stack)
{
    return syncs_row_key(text_in(stack, "place"), text_in(stack, "library_place"), text_in(stack, "library"));
}

static char *site_key(const json_t *stack)
{
    char *line = line_key(stack), *callers = json_dumps(json_object_get(stack, "callers"), 0);
    char *key = command_format("site %s\n%s", line, callers ? callers : "");
    free(callers);
    free(line);
    return key;
}

struct sync_site *choice_site(struct choice *choice, const char *text)
{
    json_t *stack = choice_stack(choice, text);
    size_t line = index_for(choice, line_key(stack), choice->line_count);
    if (line == choice->line_count)
        *APPEND(choice->lines, choice->line_count) = (struct sync_line){0};
    size_t index = index_for(choice, site_key(stack), choice->site_count);
    if (index == choice->site_count) {
        struct sync_site *site = command_need_memory(malloc(sizeof *site));
        *site = (struct sync_site){.index = index, .stack = stack, .kept = true};
        *APPEND(choice->sites, choice->site_count) = site;
        *APPEND(choice->lines[line].sites, choice->lines[line].site_count) = site;
    }
    struct sync_site *site = choice->sites[index];
    site->in_several_files |= !json_equal(json_object_get(site->stack, "file"), json_object_get(stack, "file"));
    return site;
}

struct sync_site *choice_find_site(struct choice *choice, const char *text)
{
    char *key = site_key(choice_stack(choice, text));
    const json_t *index = json_object_get(choice->indices, key);
    free(key);
    return index ? choice->sites[json_integer_value(index)] : NULL;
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

// A site is explained by its first cause. But a touch that was seen says more than any doubt.
static bool settles_doubt(enum cause cause, enum cause other)
{
    return (cause == CAUSE_MANAGED || cause == CAUSE_PINNED) && !cause_is_certain(other);
}

static void set_cause(struct choice *choice, struct clause *clause, const struct dependence *dependence)
{
    clause->cause = dependence->cause;
    clause->access = text_in(choice_stack(choice, dependence->access), "place");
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
        if (settles_doubt(dependence->cause, clause->cause))
            set_cause(choice, clause, dependence);
        return;
    }
    struct clause *clause = command_need_memory(malloc(sizeof *clause + different * sizeof(struct sync_site *)));
    *clause = (struct clause){.index = index,
                              .kept = different,
                              .work = text_in(choice_stack(choice, dependence->work), "place"),
                              .stream = dependence->stream,
                              .legacy = dependence->legacy,
                              .site_count = different};
    set_cause(choice, clause, dependence);
    *APPEND(choice->clauses, choice->clause_count) = clause;
    for (size_t i = 0; i < different; i++) {
        clause->sites[i] = sites[i];
        *APPEND(sites[i]->clauses, sites[i]->clause_count) = clause;
    }
}

void choice_force(struct choice *choice, struct sync_site *site, struct dependence dependence)
{
    if (!site->forced)
        choice_require(choice, &site, 1, &dependence);
    site->forced = true;
}

static bool explains_better(const struct clause *clause, const struct clause *other)
{
    return settles_doubt(clause->cause, other->cause) ||
           (clause->index < other->index && !settles_doubt(other->cause, clause->cause));
}

// Returns a clause that is left with no site, if any.
static const struct clause *set_kept(struct sync_site *const *sites, size_t count, bool kept)
{
    const struct clause *unmet = NULL;
    for (size_t i = 0; i < count; i++) {
        sites[i]->kept = kept;
        for (size_t j = 0; j < sites[i]->clause_count; j++) {
            struct clause *clause = sites[i]->clauses[j];
            clause->kept = kept ? clause->kept + 1 : clause->kept - 1;
            unmet = !clause->kept && (!unmet || explains_better(clause, unmet)) ? clause : unmet;
        }
    }
    return unmet;
}

const struct clause *choice_try_without(struct sync_site *const *sites, size_t count)
{
    const struct clause *unmet = set_kept(sites, count, false);
    if (unmet)
        set_kept(sites, count, true);
    return unmet;
}

// 0 for a sync on the user's own line, 1 for a library's call that may be only a sync, and 2 for a library's own line.
static int depth_in_library(const struct sync_line *line)
{
    const json_t *stack = line->sites[0]->stack;
    return text_in(stack, "library_place") ? 2 : text_in(stack, "library") != NULL;
}

// The order in which to try removing: lines that the user can edit, then the most frequent, then the earliest. So of
// equal syncs, the one nearest to the access stays.
static int by_worth_of_going(const void *left, const void *right)
{
    const struct sync_line *first = left;
    const struct sync_line *second = right;
    if (depth_in_library(first) != depth_in_library(second))
        return depth_in_library(first) - depth_in_library(second);
    if (first->count != second->count)
        return first->count > second->count ? -1 : 1;
    return by_index(first->sites, second->sites);
}

void choice_make(struct choice *choice)
{
    struct sync_line *end = choice->lines + choice->line_count;
    for (struct sync_line *line = choice->lines; line != end; line++)
        for (size_t i = 0; i < line->site_count; i++)
            line->count += line->sites[i]->count;
    if (choice->line_count)
        qsort(choice->lines, choice->line_count, sizeof *choice->lines, by_worth_of_going);
    for (const struct sync_line *line = choice->lines; line != end; line++)
        choice_try_without(line->sites, line->site_count);
}

void choice_free(struct choice *choice)
{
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
}
