// Expands the % patterns in log_path and json_path. Keeps no state. Only path_pattern_apply may run in a signal
// handler.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

struct path_pattern {
    char pattern[PATH_MAX]; // absolute; only %p and %% remain
    char path[PATH_MAX];    // for this process
};

// Runs at load, so that a later chdir or setenv does not move the file. On failure `error` names `option` and the
// cause.
bool path_pattern_start(struct path_pattern *path, const char *option, const char *value, char *error,
                        size_t error_size);

// Fills in this process's id. Safe in a forked child.
void path_pattern_apply(struct path_pattern *path);
