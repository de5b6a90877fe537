// The command's end of shim/report/witness.h.
#pragma once

#include "shim/report/witness.h"

// Makes a witness, and names it to the programs that this process starts. It lasts until they and this process have
// ended. NULL, after a warning, if there can be none.
const struct witness *witness_make(void);

// The sum over all processes so far. `witness` may be NULL.
unsigned long witness_total(const struct witness *witness, enum counter counter);
