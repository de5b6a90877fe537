// The parts of `umguard profile`. The journals are replayed once; each step goes to the tally, which builds the JSON
// document that docs/profile.md defines, and to the timeline. The waste and the table are made from that document.
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "tools/umguard/profile/replay.h"

struct profile_tally {
    json_t *document;
    json_t *places; // by the text of a stack: its location and its index
    json_t *sites;  // the document's, by key
    json_t *live;   // by id: the accounts of this process's allocations
    json_int_t launches, opaque_launches;
};

struct profile_tally profile_tally_start(void);

// Returns the document's record of the allocation that the step is about, or NULL.
const json_t *profile_tally_add(struct profile_tally *tally, const struct profile_step *step);

// The step's `location` and `stack`. Borrowed.
json_t *profile_tally_place(struct profile_tally *tally, const struct profile_step *step);

// Returns the document, and frees the rest.
json_t *profile_tally_finish(struct profile_tally *tally);

// Adds `waste` to the document.
void profile_waste_rank(json_t *document);

void profile_table_print(FILE *to, const json_t *document);

struct profile_timeline {
    FILE *file;
    uint64_t origin;
    bool started;

    // Of the current process.
    json_int_t pid;
    uint64_t latest;
    uint64_t closed_since; // 0 while the GPU is idle
    uint64_t to_host, to_device;
};

struct profile_timeline profile_timeline_start(FILE *file, uint64_t origin);
void profile_timeline_add(struct profile_timeline *timeline, const struct profile_step *step, const json_t *place,
                          const json_t *allocation);
void profile_timeline_finish(struct profile_timeline *timeline);

// For the document's objects, in which a missing number counts as 0.
static inline json_int_t profile_number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static inline const char *profile_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

void profile_increase(json_t *object, const char *key, json_int_t amount);

// Adds the faults, bytes and transfers of `part` to `sum`.
void profile_add_traffic(json_t *sum, const json_t *part);

// Sorts objects by `weight`, greatest first; equal ones keep their order.
void profile_sort(json_t *array, json_int_t (*weight)(const json_t *));

json_int_t profile_bytes_moved(const json_t *object);

// The document's allocations, summed by the stack that made them, each with a `count`. The caller owns the array.
json_t *profile_group_allocations(const json_t *document);
