#include "tools/umguard/report/merge.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/report/records.h"
#include "tools/umguard/syncs/syncs.h"

static const char *const part_keys[PART_COUNT] = {[PART_TOUCH] = "touch",
                                                  [PART_LAUNCH] = "launch",
                                                  [PART_ALLOCATION] = "allocation",
                                                  [PART_MISSED_SYNC] = "missed_sync",
                                                  [PART_FREE] = "free"};

struct field {
    const char *name;
    enum value_type type; // VALUE_TRUE stands for false too
    bool optional;
};

#define FIELDS(...) ((const struct field[]){__VA_ARGS__, {0}})

static void check_fields(const struct value *object, const char *what, const struct field *fields,
                         const struct line_place *place)
{
    static const char *const types[] = {[VALUE_STRING] = "a string",
                                        [VALUE_COUNT] = "a whole number from 0 up",
                                        [VALUE_TRUE] = "true or false",
                                        [VALUE_ARRAY] = "an array",
                                        [VALUE_OBJECT] = "an object"};
    if (object->type != VALUE_OBJECT)
        records_refuse(place, "%s is not an object", what);
    for (const struct field *field = fields; field->name; field++) {
        bool found = false;
        VALUE_EACH(member, object) {
            if (*member->key != *field->name || strcmp(member->key, field->name) != 0)
                continue;
            if (found)
                records_refuse(place, "%s has \"%s\" twice", what, field->name);
            if ((member->type == VALUE_FALSE ? VALUE_TRUE : member->type) != field->type)
                records_refuse(place, "\"%s\" in %s is not %s", field->name, what, types[field->type]);
            found = true;
        }
        if (!found && !field->optional)
            records_refuse(place, "%s has no \"%s\"", what, field->name);
    }
}

static void check_frame(const struct value *frame, const struct line_place *place)
{
    check_fields(frame, "a frame",
                 FIELDS({"offset", VALUE_STRING, false}, {"module", VALUE_STRING, true},
                        {"function", VALUE_STRING, true}, {"file", VALUE_STRING, true}, {"line", VALUE_COUNT, true}),
                 place);
}

static void check_finding(const struct value *record, const struct line_place *place)
{
    check_fields(record, "the finding",
                 FIELDS({"kind", VALUE_STRING, false}, {"severity", VALUE_STRING, false},
                        {"title", VALUE_STRING, false}, {"cause", VALUE_STRING, false}, {"fix", VALUE_STRING, false},
                        {"text", VALUE_STRING, false}, {"touch", VALUE_OBJECT, false}),
                 place);
    if (value_member(record, "location"))
        check_frame(value_member(record, "location"), place);
    for (enum part part = 0; part < PART_COUNT; part++) {
        const struct value *object = value_member(record, part_keys[part]);
        if (object)
            check_fields(object, part_keys[part], FIELDS({"stack", VALUE_ARRAY, false}), place);
        const struct value *stack = value_member(object, "stack");
        VALUE_EACH(frame, stack)
            check_frame(frame, place);
    }
}

static void put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) != 0)
        command_need_memory(NULL);
}

static void put_unless_there(json_t *object, const char *key, json_t *value)
{
    if (json_object_get(object, key))
        json_decref(value);
    else
        put(object, key, value);
}

// The merge's own copy of a string member, or NULL. Most frames are in many stacks.
static const char *keep(struct merge *merge, const struct value *object, const char *key)
{
    const char *string = value_string(object, key);
    void *entry = string ? json_object_iter_at(merge->strings, string) : NULL;
    if (string && !entry) {
        json_object_set_new_nocheck(merge->strings, string, json_null());
        entry = command_need_memory(json_object_iter_at(merge->strings, string));
    }
    return json_object_iter_key(entry);
}

static struct merged_frame keep_frame(struct merge *merge, const struct value *frame)
{
    return (struct merged_frame){.function = keep(merge, frame, "function"),
                                 .file = keep(merge, frame, "file"),
                                 .module = keep(merge, frame, "module"),
                                 .offset = keep(merge, frame, "offset"),
                                 .line = value_count(frame, "line"),
                                 .library = value_is_true(frame, "library")};
}

static struct merged_stack keep_stack(struct merge *merge, const struct value *frames)
{
    size_t count = 0;
    VALUE_EACH(frame, frames)
        count++;
    struct merged_stack stack = {count ? command_need_memory(calloc(count, sizeof *stack.frame)) : NULL, 0};
    for (const struct value *frame = NULL; stack.count < count; stack.count++) {
        frame = value_next(frames, frame);
        stack.frame[stack.count] = keep_frame(merge, frame);
    }
    return stack;
}

static struct merged_finding *keep_finding(struct merge *merge, const struct value *record)
{
    struct merged_finding *finding = command_need_memory(malloc(sizeof *finding));
    *finding = (struct merged_finding){.kind = keep(merge, record, "kind"),
                                       .title = keep(merge, record, "title"),
                                       .cause = keep(merge, record, "cause"),
                                       .fix = keep(merge, record, "fix"),
                                       .text = keep(merge, record, "text"),
                                       .program = keep(merge, record, "program"),
                                       .kernel = keep(merge, value_member(record, "launch"), "name"),
                                       .location = keep_frame(merge, value_member(record, "location"))};
    for (enum part part = 0; part < PART_COUNT; part++)
        finding->stacks[part] = keep_stack(merge, value_member(value_member(record, part_keys[part]), "stack"));
    return finding;
}

static void free_finding(struct merged_finding *finding)
{
    for (enum part part = 0; finding && part < PART_COUNT; part++)
        free(finding->stacks[part].frame);
    free(finding);
}

static struct merged_site *site_of(struct merge *merge, const struct value *record, const struct line_place *place)
{
    check_fields(record, "the record", FIELDS({"site", VALUE_STRING, false}, {"summary", VALUE_STRING, false}), place);
    const char *id = keep(merge, record, "site");
    if (!json_object_get(merge->indices, id)) {
        if (merge->site_count == MERGE_MAX_SITES)
            records_refuse(place, "more than %d different sites", MERGE_MAX_SITES);
        put(merge->indices, id, json_integer((json_int_t)merge->site_count));
        merge->sites[merge->site_count++] = (struct merged_site){
            .id = id, .summary = keep(merge, record, "summary"), .standing = STANDING_CURED, .counts = json_object()};
    }
    return &merge->sites[json_integer_value(json_object_get(merge->indices, id))];
}

static void take_finding(struct merge *merge, const struct value *record, const struct line_place *place)
{
    check_finding(record, place);
    struct merged_site *site = site_of(merge, record, place);
    enum standing standing = strcmp(value_string(record, "severity"), "warning") ? STANDING_ERROR : STANDING_WARNING;
    if (standing < site->standing) {
        free_finding(site->finding);
        site->finding = keep_finding(merge, record);
        site->summary = keep(merge, record, "summary");
        site->standing = standing;
    }
    put_unless_there(site->counts, value_string(record, "run"), json_null());
}

static void take_count(struct merge *merge, const struct value *record, const struct line_place *place)
{
    check_fields(record, "the record", FIELDS({"count", VALUE_COUNT, false}), place);
    put(site_of(merge, record, place)->counts, value_string(record, "run"), json_integer(value_count(record, "count")));
}

static void add_count(json_t *counts, const char *key, json_int_t count)
{
    put(counts, key, json_integer(coverage_sum(json_integer_value(json_object_get(counts, key)), count)));
}

static void take_notice(struct merge *merge, const struct value *record, const struct line_place *place)
{
    check_fields(record, "the notice", FIELDS({"message", VALUE_STRING, false}, {"lost_coverage", VALUE_TRUE, true}),
                 place);
    bool lost = value_is_true(record, "lost_coverage");
    put(merge->notices, value_string(record, "message"), json_boolean(lost));
    merge->lost_coverage |= lost;
}

static void take_coverage(struct merge *merge, const struct value *record, const struct line_place *place)
{
    const struct value *checked = value_member(record, "checked");
    const struct value *gaps = value_member(record, "unchecked"), *edits = value_member(record, "edits");
    struct coverage *coverage = &merge->coverage;
    coverage->processes += checked != NULL;
    coverage->launches = coverage_sum(coverage->launches, value_count(checked, "launches"));
    coverage->copies = coverage_sum(coverage->copies, value_count(checked, "copies"));
    coverage->allocations = coverage_sum(coverage->allocations, value_count(checked, "allocations"));
    VALUE_EACH(gap, gaps) {
        check_fields(gap, "what was not checked",
                     FIELDS({"kind", VALUE_STRING, false}, {"count", VALUE_COUNT, false}, {"what", VALUE_STRING, false},
                            {"first", VALUE_STRING, true}, {"option", VALUE_STRING, true}),
                     place);
        coverage_add_gap(coverage, (struct coverage_gap){value_string(gap, "kind"), value_string(gap, "what"),
                                                         value_string(gap, "first"), value_string(gap, "option"),
                                                         value_count(gap, "count")});
    }
    VALUE_EACH(edit, edits) {
        check_fields(edit, "an edit", FIELDS({"text", VALUE_STRING, false}), place);
        put(merge->edits, value_string(edit, "text"), json_null());
    }
}

static void take_summary(struct merge *merge, const struct value *record, const struct line_place *place)
{
    check_fields(record, "the summary",
                 FIELDS({"suppressions", VALUE_ARRAY, true}, {"lost_coverage", VALUE_TRUE, true},
                        {"checked", VALUE_OBJECT, true}, {"unchecked", VALUE_ARRAY, true},
                        {"edits", VALUE_ARRAY, true}),
                 place);
    if (json_is_null(json_object_get(merge->runs, value_string(record, "run"))))
        take_coverage(merge, record, place);
    const struct value *suppressions = value_member(record, "suppressions");
    json_t *counts = json_object();
    VALUE_EACH(entry, suppressions) {
        check_fields(entry, "a suppression",
                     FIELDS({"suppression", VALUE_STRING, false}, {"count", VALUE_COUNT, false}), place);
        add_count(counts, value_string(entry, "suppression"), value_count(entry, "count"));
    }
    put(merge->runs, value_string(record, "run"), counts);
    merge->lost_coverage |= value_is_true(record, "lost_coverage");
}

static void take_syncs(struct merge *merge, const struct value *record, const struct line_place *place)
{
    check_fields(record, "the record", FIELDS({"sites", VALUE_ARRAY, false}), place);
    const struct value *sites = value_member(record, "sites");
    VALUE_EACH(site, sites) {
        check_fields(site, "a sync site",
                     FIELDS({"place", VALUE_STRING, false}, {"verdict", VALUE_STRING, false},
                            {"count", VALUE_COUNT, false}, {"nanoseconds", VALUE_COUNT, false},
                            {"callers", VALUE_OBJECT, false}),
                     place);
        const struct value *callers = value_member(site, "callers");
        VALUE_EACH(caller, callers)
            if (caller->type != VALUE_STRING)
                records_refuse(place, "a caller's verdict is not a string");
    }
    if (!json_object_get(merge->sync_runs, value_string(record, "run")))
        syncs_merge(merge->syncs, sites);
    if (value_is_true(record, "failed"))
        warnx("one of the runs failed, so it may have stopped short of what its last syncs are for");
    if (value_is_true(record, "incomplete"))
        warnx("part of one of the runs went unrecorded, so no sync can go");
    merge->syncs_failed |= value_is_true(record, "failed");
    merge->syncs_incomplete |= value_is_true(record, "incomplete");
    put(merge->sync_runs, value_string(record, "run"), json_null());
}

static void take_record(void *context, const struct value *record, const struct line_place *place)
{
    static const struct {
        const char *type;
        void (*take)(struct merge *merge, const struct value *record, const struct line_place *place);
    } takers[] = {{"finding", take_finding}, {"count", take_count}, {"notice", take_notice}, {"summary", take_summary}};

    json_int_t version = value_count(record, "version");
    if (version < 1)
        records_refuse(place, "not a umguard record: \"version\" is not a whole number from 1 up");
    if (version > MERGE_FORMAT_VERSION)
        records_refuse(place,
                       "format version %" JSON_INTEGER_FORMAT " needs a later umguard; this one reads version %d",
                       version, MERGE_FORMAT_VERSION);
    check_fields(record, "the record", FIELDS({"type", VALUE_STRING, false}, {"run", VALUE_STRING, false}), place);

    struct merge *merge = context;
    const char *type = value_string(record, "type");
    if (strcmp(type, "syncs") == 0) {
        take_syncs(merge, record, place);
        return;
    }
    put_unless_there(merge->runs, value_string(record, "run"), json_null());
    for (size_t i = 0; i < sizeof takers / sizeof *takers; i++) {
        if (strcmp(type, takers[i].type) == 0) {
            takers[i].take(merge, record, place);
            return;
        }
    }
    // A later umguard may add types within this version of the format.
    if (!json_object_get(merge->unknown_types, type))
        records_warn(place, "skipping records of the unknown type \"%s\"", type);
    put(merge->unknown_types, type, json_null());
}

void merge_start(struct merge *merge)
{
    *merge = (struct merge){.sites = command_need_memory(calloc(MERGE_MAX_SITES, sizeof *merge->sites)),
                            .indices = json_object(),
                            .strings = json_object(),
                            .runs = json_object(),
                            .notices = json_object(),
                            .sync_runs = json_object(),
                            .syncs = json_object(),
                            .edits = json_object(),
                            .unknown_types = json_object(),
                            .suppressions = json_object()};
}

void merge_read(struct merge *merge, const char *path)
{
    merge->cut_records += records_read(path, take_record, merge);
}

static void total_site(struct merged_site *site)
{
    const char *run = NULL;
    const json_t *count = NULL;
    site->processes = json_object_size(site->counts);
    json_object_foreach(site->counts, run, count) {
        site->at_least |= json_is_null(count);
        site->count = coverage_sum(site->count, json_is_null(count) ? 1 : json_integer_value(count));
    }
}

static int compare_sites(const void *left, const void *right)
{
    const struct merged_site *first = left;
    const struct merged_site *second = right;
    if (first->standing != second->standing)
        return first->standing < second->standing ? -1 : 1;
    if (first->count != second->count)
        return first->count > second->count ? -1 : 1;
    int order = strcmp(first->summary, second->summary);
    return order ? order : strcmp(first->id, second->id);
}

void merge_finish(struct merge *merge)
{
    const char *doubt = merge->syncs_incomplete ? "cannot tell, since part of some run went unrecorded" : NULL;
    json_t *by_row = merge->syncs;
    merge->syncs = syncs_merge_finish(
        by_row, merge->cut_records ? "cannot tell, since a record that may be another run's is cut off" : doubt);
    json_decref(by_row);
    for (size_t i = 0; i < merge->site_count; i++)
        total_site(&merge->sites[i]);
    qsort(merge->sites, merge->site_count, sizeof *merge->sites, compare_sites);
    const char *run = NULL;
    json_t *counts = NULL;
    json_object_foreach(merge->runs, run, counts) {
        const char *line = NULL;
        const json_t *count = NULL;
        json_object_foreach(counts, line, count)
            add_count(merge->suppressions, line, json_integer_value(count));
    }
}

void merge_free(struct merge *merge)
{
    for (size_t i = 0; i < merge->site_count; i++) {
        free_finding(merge->sites[i].finding);
        json_decref(merge->sites[i].counts);
    }
    free(merge->sites);
    json_decref(merge->indices);
    json_decref(merge->strings);
    json_decref(merge->runs);
    json_decref(merge->notices);
    json_decref(merge->sync_runs);
    json_decref(merge->syncs);
    json_decref(merge->edits);
    coverage_free(&merge->coverage);
    json_decref(merge->unknown_types);
    json_decref(merge->suppressions);
}
