// Reads one JSON text into a flat list of values, ten times as fast as jansson builds its tree. Reports of many sites
// run to hundreds of megabytes.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum value_type { VALUE_OBJECT, VALUE_ARRAY, VALUE_STRING, VALUE_COUNT, VALUE_TRUE, VALUE_FALSE, VALUE_OTHER };

// The members of an object or array follow it.
struct value {
    enum value_type type;
    size_t size;     // in values, itself and all within it
    const char *key; // in an object
    const char *string;
    long long count; // a whole number from 0 up
};

// A zeroed scanner is ready.
struct scanner {
    struct value *values;
    size_t count, capacity;
    char *strings;
    size_t strings_capacity;
};

// NULL unless the `length` bytes are JSON. They must lie in a terminated string. The result lasts until the next call.
const struct value *scan(struct scanner *scanner, const char *text, size_t length);
void scan_free(struct scanner *scanner);

// `parent` may be NULL.
#define VALUE_EACH(member, parent) \
    for (const struct value *member = value_next(parent, NULL); member; member = value_next(parent, member))

static inline const struct value *value_next(const struct value *parent, const struct value *member)
{
    const struct value *next = member ? member + member->size : parent ? parent + 1 : NULL;
    return next && next < parent + parent->size ? next : NULL;
}

// These give NULL, 0 or false if `object` is NULL or has no such member.
const struct value *value_member(const struct value *object, const char *key);
const char *value_string(const struct value *object, const char *key);
long long value_count(const struct value *object, const char *key);
bool value_is_true(const struct value *object, const char *key);
