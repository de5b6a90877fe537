// The process's mappings, as the kernel lists them. It keeps no state, and may run in a signal handler.
#pragma once

#include "shim/base/terms.h"

struct mapping {
    struct extent pages;
    bool writable, shared;
};

typedef void mapping_visitor(const struct mapping *mapping, void *argument);

// Visits them from the lowest up. False if /proc cannot be read.
bool mappings_visit(mapping_visitor *visit, void *argument);
