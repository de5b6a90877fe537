// The lines with which `umguard run` ends: what all its processes found, checked and left unchecked.
#pragma once

#include "shim/report/witness.h"

// `flags` are the command's own, up to `program`. With them, it says which command would check more.
void summary_print(const struct witness *witness, char **flags, char **program);
