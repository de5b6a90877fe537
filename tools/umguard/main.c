#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/common/parts.h"

static const struct subcommand {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *summary; // NULL if it is not for users
} subcommands[] = {
    {"run", run_main, "run a program under the guard"},
    {"simulate", simulate_main, "run a program on a simulated GPU"},
    {"profile", profile_main, "model the traffic that a program's managed memory makes"},
    {"syncs", syncs_main, "tell which of a program's syncs can be taken out"},
    {"report", report_main, "merge the JSON reports of many runs or ranks"},
    {"info", info_main, "show what this machine supports, and test umguard on it"},
    {"jupyter", jupyter_main, "install a Jupyter kernel that runs under the guard"},
    {"kernel", kernel_main, NULL},
    {"specimen", specimen_main, NULL},
};

enum { SUBCOMMAND_COUNT = sizeof subcommands / sizeof *subcommands };

static void print_help(FILE *to)
{
    fputs("Usage: umguard COMMAND [ARGUMENT...]\n"
          "Finds and cures host touches of CUDA managed memory while the GPU is active.\n\n",
          to);
    for (size_t i = 0; i < SUBCOMMAND_COUNT; i++)
        if (subcommands[i].summary)
            fprintf(to, "  %-10s%s\n", subcommands[i].name, subcommands[i].summary);
    fputs("\n'umguard COMMAND --help' tells more. 'umguard --version' prints the version, and 'umguard --library' the\n"
          "library's path, for LD_PRELOAD.\n",
          to);
}

static void print_library(void)
{
    char *library = parts_find_library();
    puts(library);
    free(library);
}

static int dispatch(int argc, char **argv)
{
    const char *name = argv[0];
    for (size_t i = 0; i < SUBCOMMAND_COUNT; i++)
        if (strcmp(name, subcommands[i].name) == 0)
            return subcommands[i].main(argc, argv);

    if (strcmp(name, "--version") == 0)
        puts("umguard " UMGUARD_VERSION);
    else if (strcmp(name, "--library") == 0)
        print_library();
    else if (command_is_help(name) || strcmp(name, "help") == 0)
        print_help(stdout);
    else if (strchr(name, '/'))
        command_misused("", "unknown command '%s'; to guard that program, use 'umguard run %s'", name, name);
    else
        command_misused("", "unknown command '%s'", name);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return STATUS_BAD_INPUT;
    }
    int status = dispatch(argc - 1, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout))
        err(STATUS_BAD_INPUT, "cannot write the output");
    return status;
}
