// The process's mappings, as the kernel lists them. It keeps no state, and may run in a signal handler.
#pragma once

#include <stddef.h>

#include "shim/base/terms.h"

struct mapping {
    struct extent pages;
    bool writable, shared;
    const char *path; // of the mapped file, or ""; only from mappings_visit_with_paths
};

typedef void mapping_visitor(const struct mapping *mapping, void *argument);

// Visits them from the lowest up. False if /proc cannot be read.
bool mappings_visit(mapping_visitor *visit, void *argument);

// The same, with a buffer for a line of /proc/self/maps. A path is cut where it does not fit.
bool mappings_visit_with_paths(mapping_visitor *visit, void *argument, char *line, size_t line_size);
