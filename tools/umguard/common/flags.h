// The library's options as command-line flags, from the table in shim/base/options.h. They end up in this process's
// UMGUARD_OPTIONS, after what it already holds, and so override it. Anything wrong in either ends the command.
#pragma once

#include "shim/base/options.h"

// Takes the flag at the start of `arguments`, with its value, and returns what follows.
char **flags_take(const char *subcommand, char **arguments);

void flags_add_option(const char *subcommand, const char *name, const char *value);

// The options as UMGUARD_OPTIONS now has them.
struct options flags_options(void);

void flags_print_help(void);
