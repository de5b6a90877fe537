// The process's mappings, as the kernel lists them. It keeps no state, and may run in a signal handler.
#pragma once

#include "shim/base/terms.h"

typedef void mapping_visitor(struct extent pages, bool writable, void *argument);

// Visits them from the lowest up. False if /proc cannot be read.
bool mappings_visit(mapping_visitor *visit, void *argument);
