#include <stdlib.h>
#include <string.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/common/coverage.h"
#include "tools/umguard/common/printable.h"
#include "tools/umguard/syncs/syncs.h"

bool syncs_stays(const char *verdict)
{
    return verdict && strcmp(verdict, "removable") != 0;
}

char *syncs_row_key(const char *place, const char *library_place, const char *library)
{
    return command_format("row %s\n%s\n%s", place ? place : "", library_place ? library_place : "",
                          library ? library : "");
}

static void copy_text(json_t *verdict, const struct value *site, const char *key)
{
    json_object_del(verdict, key);
    if (value_string(site, key))
        json_object_set_new(verdict, key, printable_to_json(value_string(site, key)));
}

// Keeps the member only if the site has the same.
static void keep_if_same(json_t *verdict, const struct value *site, const char *key)
{
    if (text_in(verdict, key) &&
        (!value_string(site, key) || strcmp(value_string(site, key), text_in(verdict, key)) != 0))
        json_object_del(verdict, key);
}

static void add_number(json_t *verdict, const char *key, json_int_t more)
{
    json_object_set_new(verdict, key, json_integer(coverage_sum(number_in(verdict, key), more)));
}

static void merge_callers(json_t *verdict, const struct value *callers)
{
    if (!json_object_get(verdict, "callers"))
        json_object_set_new(verdict, "callers", json_object());
    json_t *merged = command_need_memory(json_object_get(verdict, "callers"));
    VALUE_EACH(caller, callers)
        if (!syncs_stays(text_in(merged, caller->key)))
            json_object_set_new_nocheck(merged, caller->key, printable_to_json(caller->string));
}

// Release 0.2.0 said so only in words, and not for every thread.
static bool cannot_tell(const struct value *site)
{
    if (value_member(site, "cannot_tell"))
        return value_is_true(site, "cannot_tell");
    const char *why = value_string(site, "why");
    return why && (strstr(why, "cannot tell") || strstr(why, "another thread may rely"));
}

static void merge_site(json_t *verdict, const struct value *site)
{
    if (!text_in(verdict, "place")) {
        static const char *const keys[] = {"place", "library", "library_place", "kind", "file", "file_hash"};
        for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
            copy_text(verdict, site, keys[i]);
        json_object_set_new(verdict, "only_syncs", json_boolean(value_is_true(site, "only_syncs")));
    }
    keep_if_same(verdict, site, "file_hash");

    bool stayed = syncs_stays(text_in(verdict, "verdict")), stays = syncs_stays(value_string(site, "verdict"));
    if (!stayed)
        copy_text(verdict, site, "narrower");
    else if (stays)
        keep_if_same(verdict, site, "narrower");
    if (!stayed || (stays && true_in(verdict, "cannot_tell") && !cannot_tell(site))) {
        copy_text(verdict, site, "verdict");
        copy_text(verdict, site, "why");
        json_object_set_new(verdict, "cannot_tell", json_boolean(stays && cannot_tell(site)));
    }
    merge_callers(verdict, value_member(site, "callers"));

    // Release 0.2.0 has no estimate, and does not split a library's call.
    bool old = !value_member(site, "idle_nanoseconds");
    add_number(verdict, "count", value_count(site, "count"));
    add_number(verdict, "idle_nanoseconds", value_count(site, old ? "nanoseconds" : "idle_nanoseconds"));
    json_object_set_new(verdict, "old", json_boolean(old || true_in(verdict, "old")));
    if (value_is_true(site, "before_clock"))
        json_object_set_new(verdict, "before_clock", json_true());
}

void syncs_merge(json_t *merged, const struct value *sites)
{
    VALUE_EACH(site, sites) {
        char *key = syncs_row_key(value_string(site, "place"), value_string(site, "library_place"),
                                  value_string(site, "library"));
        if (!json_object_get(merged, key))
            json_object_set_new_nocheck(merged, key, json_object());
        merge_site(command_need_memory(json_object_get(merged, key)), site);
        free(key);
    }
}

static void distrust(json_t *verdict, const char *why)
{
    json_object_del(verdict, "narrower");
    json_object_del(verdict, "callers");
    if (!syncs_stays(text_in(verdict, "verdict"))) {
        json_object_set_new(verdict, "verdict", json_string("needed"));
        json_object_set_new(verdict, "cannot_tell", json_true());
        json_object_set_new(verdict, "why", json_string(why));
    }
}

json_t *syncs_merge_finish(json_t *merged, const char *doubt)
{
    json_t *verdicts = command_need_memory(json_array());
    json_t *unsplit = command_need_memory(json_object()); // the old rows that stay, by place
    const char *key = NULL;
    json_t *verdict = NULL;
    json_object_foreach(merged, key, verdict)
        if (true_in(verdict, "old") && syncs_stays(text_in(verdict, "verdict")))
            json_object_set_nocheck(unsplit, text_in(verdict, "place"), verdict);
    json_object_foreach(merged, key, verdict) {
        const json_t *whole_line = json_object_get(unsplit, text_in(verdict, "place"));
        if (doubt)
            distrust(verdict, doubt);
        else if (whole_line && whole_line != verdict)
            distrust(verdict, "cannot tell which of this line's syncs an older umguard's run depended on");
        json_array_append(verdicts, verdict);
    }
    json_decref(unsplit);
    return verdicts;
}
