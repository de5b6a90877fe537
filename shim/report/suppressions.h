// Reads a file of suppressions. It runs at load, and not in a signal handler. After that only the counts change, and
// they are atomic, so there is no lock.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { SUPPRESSIONS_MAX_BYTES = 1024 * 1024, SUPPRESSIONS_MAX_COUNT = 10000, SUPPRESSION_MAX_GLOB = 4096 };

// Which of a finding's stacks a suppression looks at.
enum target { TARGET_TOUCH, TARGET_LAUNCH, TARGET_ALLOCATION, TARGET_COUNT };

struct suppression {
    enum target target;
    unsigned line;
    const char *glob;
    _Atomic unsigned long matches;
};

struct suppressions {
    struct suppression *list;
    size_t count;
    bool has_target[TARGET_COUNT];
};

const char *target_name(enum target target);

// Parses `size` bytes, which must have room for one more, and leaves the globs in them. `suppressions->list` needs
// room for SUPPRESSIONS_MAX_COUNT. On failure `error` names `path`, the line and the cause.
bool suppressions_parse(struct suppressions *suppressions, char *bytes, size_t size, const char *path, char *error,
                        size_t error_size);

bool suppressions_load(struct suppressions *suppressions, const char *path, char *error, size_t error_size);
