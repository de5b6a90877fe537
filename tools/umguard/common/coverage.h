// What one or more processes checked, and what they could not: the part that the summaries of `run` and `report` share.
#pragma once

#include <jansson.h>
#include <stdio.h>

struct coverage {
    json_int_t launches, copies, allocations;
    json_int_t processes;
    json_t *gaps; // by kind; NULL while there is none
};

// As a summary record has it. `first` and `option` may be NULL.
struct coverage_gap {
    const char *kind, *what, *first, *option;
    json_int_t count;
};

void coverage_add_gap(struct coverage *coverage, struct coverage_gap gap);
void coverage_print(FILE *file, const struct coverage *coverage);

// The flags that would check more, each after a space. The caller frees the result.
char *coverage_flags(const struct coverage *coverage);

void coverage_free(struct coverage *coverage);

// Stops at the largest number instead of overflowing.
json_int_t coverage_sum(json_int_t first, json_int_t second);
