// Runs a program with the library preloaded, and checks that the guard was not bypassed.
#pragma once

#include <stdbool.h>

#include "tools/umguard/common/program.h"

// The library takes its options from this process's UMGUARD_OPTIONS. Warns if the program cannot be preloaded or made
// no CUDA call; with `require_cuda`, that ends in STATUS_UNGUARDED unless the program fails by itself. A success
// becomes `exitcode` if any process had errors.
struct ending guarded_run(char **argv, bool require_cuda);
