// The interpreters to test, and running them under umguard.
#pragma once

#include "tests/command/command.h"

// Those of tools/pythons, else python3, that umguard does or does not know, and that can import `modules`. Ends in
// NULL. Skips the test if there is none.
const char *const *pythons(bool known, const char *modules);

#define EACH_PYTHON(python, modules) for (const char *const *python = pythons(true, modules); *python; python++)

// The path of a file in programs/.
const char *program(const char *name);

// `umguard run --quiet` with these arguments, on the first device and gate. Python can import from programs/.
#define GUARDED(...) guarded(ARGS(UMGUARD, "run", "--quiet", __VA_ARGS__))
struct outcome guarded(const char *const *argv);

// "NAME:LINE" for the line of programs/NAME that ends in `mark`.
const char *line_of(const char *name, const char *mark);
