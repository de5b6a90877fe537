// `umguard jupyter` checks its flags, and leaves the writing of the kernelspec to the Python that the kernel will run.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/common/environment.h"
#include "tools/umguard/common/flags.h"
#include "tools/umguard/common/parts.h"
#include "tools/umguard/common/program.h"

struct request {
    char *python;
    char *name;
    char *place; // the flag, as it was given
};

static void print_help(void)
{
    puts("Usage: umguard jupyter [FLAG...]\n"
         "Installs a Jupyter kernel that runs ipykernel under the guard, and shows each report in its cell's output.\n"
         "It takes the options of 'umguard run', but for --log-path and --exitcode, and these:\n\n"
         "  --python=PROGRAM (default python3)\n"
         "      The kernel's Python, which needs ipykernel.\n"
         "  --name=NAME (default umguard)\n"
         "      The kernel's name. A kernel of that name in the same place is replaced.\n"
         "  --user\n"
         "      Install it for this user. This is the default.\n"
         "  --sys-prefix\n"
         "      Install it in the environment of the kernel's Python.\n"
         "  --prefix=FOLDER\n"
         "      Install it in FOLDER/share/jupyter.");
}

// The value in `flag` if that is `name`=VALUE, else NULL.
static char *value_of(char *flag, const char *name)
{
    size_t length = strcspn(flag, "=");
    if (length != strlen(name) || strncmp(flag, name, length) != 0)
        return NULL;
    if (!flag[length] || !flag[length + 1])
        command_misused("jupyter", "%s needs a value, as in %s=VALUE", name, name);
    return flag + length + 1;
}

// False if the flag is none of this subcommand's own.
static bool take_own_flag(struct request *request, char *flag)
{
    char *python = value_of(flag, "--python"), *name = value_of(flag, "--name");
    bool is_place = strcmp(flag, "--user") == 0 || strcmp(flag, "--sys-prefix") == 0 || value_of(flag, "--prefix");
    if (is_place && request->place)
        command_misused("jupyter", "%s and %s exclude each other", request->place, flag);
    if (is_place)
        request->place = flag;
    if (python)
        request->python = python;
    if (name)
        request->name = name;
    return is_place || python || name;
}

int jupyter_main(int argc, char **argv)
{
    (void)argc;
    // Only the flags are kept. The kernel adds them to the UMGUARD_OPTIONS that Jupyter is started with.
    environment_set("UMGUARD_OPTIONS", "");
    struct options defaults = flags_options();
    struct request request = {0};
    for (char **rest = argv + 1; *rest;) {
        if (command_is_help(*rest)) {
            print_help();
            return 0;
        }
        rest = take_own_flag(&request, *rest) ? rest + 1 : flags_take("jupyter", rest);
    }
    struct options options = flags_options();
    if (*options.log_path)
        command_misused("jupyter", "a kernel's reports go to its cells; to have a file too, use --json-path");
    if (options.exitcode != defaults.exitcode)
        command_misused("jupyter", "--exitcode has no use, since Jupyter ignores a kernel's status");

    free(parts_find_library());
    environment_import_last(parts_need_python_archive());
    const char *command[] = {request.python ? request.python : "python3",
                             "-m",
                             "umguard_kernelspec",
                             parts_find_command(),
                             getenv("UMGUARD_OPTIONS"),
                             request.name ? request.name : "umguard",
                             request.place ? request.place : "--user",
                             NULL};
    program_exec((char **)command);
}
