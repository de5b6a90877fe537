// Runs a program with the library preloaded, and checks that the guard was not bypassed.
#pragma once

#include <stdbool.h>

#include "shim/report/witness.h"
#include "tools/umguard/common/program.h"

// The library takes its options from this process's UMGUARD_OPTIONS. Warns if the program cannot be preloaded or never
// started CUDA; with `require_cuda` that ends in STATUS_UNGUARDED, unless the program fails by itself, and so does a
// run with no gate. A success becomes `exitcode` if any process had errors.
//
// If CUDA was started, `*seen` is set to the witness. `seen` may be NULL.
struct ending guarded_run(char **argv, bool require_cuda, const struct witness **seen);
