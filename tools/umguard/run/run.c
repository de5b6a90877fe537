#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shim/base/policy.h"
#include "tools/umguard/common/command.h"
#include "tools/umguard/common/environment.h"
#include "tools/umguard/common/flags.h"
#include "tools/umguard/common/guarded.h"
#include "tools/umguard/common/parts.h"
#include "tools/umguard/run/summary.h"

static void print_help(void)
{
    puts("Usage: umguard run [FLAG...] [--] PROGRAM [ARGUMENT...]\n"
         "Runs PROGRAM, and its children, with libumguard.so preloaded. Flags add to UMGUARD_OPTIONS.\n");
    flags_print_help();
    puts("  --quiet\n"
         "      Leave out the summary of what was checked.\n"
         "  --require-cuda\n"
         "      Fail, with status 125, if the program cannot be preloaded, CUDA never starts, or no gate can be used.");
}

int run_main(int argc, char **argv)
{
    (void)argc;
    bool require_cuda = false, quiet = false;
    char **rest = argv + 1;
    while (*rest && **rest == '-') {
        if (strcmp(*rest, "--") == 0) {
            rest++;
            break;
        }
        if (command_is_help(*rest)) {
            print_help();
            return 0;
        }
        if (strcmp(*rest, "--require-cuda") == 0) {
            require_cuda = true;
            rest++;
        } else if (strcmp(*rest, "--quiet") == 0) {
            quiet = true;
            rest++;
        } else {
            rest = flags_take("run", rest);
        }
    }
    if (!*rest)
        command_misused("run", "name a program to run");
    if ((*rest)[strcspn(*rest, "=/")] == '=' && strcmp(rest[-1], "--") != 0)
        command_misused(
            "run", "'%s' is not a program; write an option as --NAME=VALUE, and a variable before 'umguard'", *rest);
    struct options options = flags_options();
    char *plugin = parts_find_python_archive();
    if (plugin)
        environment_import_last(plugin);
    free(plugin);
    const struct witness *witness = NULL;
    struct ending ending = guarded_run(rest, require_cuda, &witness);
    if (witness && policy_of(&options).reports && !quiet)
        summary_print(witness, argv + 1, rest);
    return program_end_likewise(ending);
}
