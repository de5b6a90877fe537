// Matches the globs of suppressions and `pin` against stacks. Keeps no state, and may run in a signal handler.
#pragma once

#include "shim/stack/frames.h"

// Whether a frame matches `glob`. With "A < B", one must match A, and one further out B.
bool frames_match(struct frames frames, const char *glob);

// Appends a glob like "pool.c:8 < main.c:31", which matches these frames but not other callers of the same functions.
void frames_print_glob(struct text *text, struct frames frames);
