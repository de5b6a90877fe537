// Checks umguard against the machine's own driver, by running the specimen in child processes: bare, and under each
// gate that can work here.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "shim/base/options.h"
#include "tools/umguard/info/survey.h"

struct check {
    const char *gate; // "none" for a run without the library
    const char *name;
    const char *claim;
    bool passed;
    char *ending; // such as "exited with status 66"
    char *out;
    char *err;
};

// Two without the library, three under each of two gates, and two of a download.
enum { SELF_TEST_MOST_CHECKS = 10 };

struct self_test {
    int device;
    size_t count; // 0 if no device has managed memory
    struct check checks[SELF_TEST_MOST_CHECKS];
    bool passed;
};

// `gate` is the one that `auto` picks. Each child gets `time_limit` seconds.
void self_test_run(struct self_test *test, const struct survey *survey, enum gate_kind gate, double time_limit);
void self_test_free(struct self_test *test);
