// Running `umguard syncs`, and reading its verdicts.
#pragma once

#include "tests/command/command.h"

struct examined {
    struct outcome outcome;
    const char *path; // of the JSON
    json_t *sites;
};

// `process` is the program alone. With a NULL `gate`, umguard chooses.
struct examined examine(struct process process, const char *gate);

// A string among the site's fields, or "".
const char *field(const json_t *site, const char *key);

// The number after the last colon of a place, or of a text that ends in one.
int line_number(const char *place);
