#include "tools/umguard/common/flags.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/common/environment.h"
#include "tools/umguard/common/quote.h"

enum { ERROR_SIZE = 1024 };

// The option `help` has no flag: --help is the subcommand's own.
static bool has_flag(const struct option_row *row)
{
    return strcmp(row->name, "help") != 0;
}

static char *with_dashes(const char *name, size_t length)
{
    char *flag = command_need_memory(strndup(name, length));
    for (char *underscore = flag; (underscore = strchr(underscore, '_'));)
        *underscore = '-';
    return flag;
}

static const struct option_row *find_row(const char *name, size_t length)
{
    char *wanted = with_dashes(name, length);
    const struct option_row *found = NULL;
    for (const struct option_row *row = option_rows; row->name; row++) {
        char *flag = with_dashes(row->name, strlen(row->name));
        if (has_flag(row) && strcasecmp(flag, wanted) == 0)
            found = row;
        free(flag);
    }
    free(wanted);
    return found;
}

struct options flags_options(void)
{
    struct options options;
    char error[ERROR_SIZE];
    if (!options_parse(&options, getenv("UMGUARD_OPTIONS"), error, sizeof error))
        errx(STATUS_BAD_INPUT, "in UMGUARD_OPTIONS: %s", error);
    return options;
}

void flags_add_option(const char *subcommand, const char *name, const char *value)
{
    flags_options(); // so that a mistake there is not blamed on the flag
    char quoted[2 * PATH_MAX + 3];
    if (!options_quote(value, quoted, sizeof quoted))
        command_misused(subcommand, "the value of %s is longer than %d bytes", name, PATH_MAX - 1);
    const char *before = getenv("UMGUARD_OPTIONS");
    char *text = command_format("%s%s%s=%s", before ? before : "", before && *before ? ":" : "", name, quoted);
    environment_set("UMGUARD_OPTIONS", text);
    free(text);

    struct options options;
    char error[ERROR_SIZE];
    if (!options_parse(&options, getenv("UMGUARD_OPTIONS"), error, sizeof error))
        command_misused(subcommand, "%s", error);
}

// A path on the command line means the same to every process of the run, wherever that one works. A leading
// variable may be absolute, and a '%' in our folder would be read as a pattern.
static char *anchored(const char *path)
{
    bool stream = strcasecmp(path, "stdout") == 0 || strcasecmp(path, "stderr") == 0;
    bool relative = *path && !stream && *path != '/' && strncmp(path, "~/", 2) != 0 && strncmp(path, "%q", 2) != 0;
    char *here = relative ? getcwd(NULL, 0) : NULL;
    char *result = here && !strchr(here, '%') ? command_format("%s/%s", here, path) : command_format("%s", path);
    free(here);
    return result;
}

char **flags_take(const char *subcommand, char **arguments)
{
    const char *flag = *arguments++;
    size_t length = strcspn(flag, "=");
    const struct option_row *row = strncmp(flag, "--", 2) == 0 ? find_row(flag + 2, length - 2) : NULL;
    if (!row)
        command_misused(subcommand, "unknown flag %s", flag);

    const char *value = "1";
    if (flag[length] == '=')
        value = flag + length + 1;
    else if (row->type != OPTION_SWITCH && (!*arguments || strncmp(*arguments, "--", 2) == 0))
        command_misused(subcommand, "%s needs a value, as in %s=%s", flag, flag, row->value);
    else if (row->type != OPTION_SWITCH)
        value = *arguments++;

    char *path = strcmp(row->value, "PATH") == 0 ? anchored(value) : NULL;
    flags_add_option(subcommand, row->name, path ? path : value);
    free(path);
    return arguments;
}

void flags_print_help(void)
{
    for (const struct option_row *row = option_rows; row->name; row++) {
        if (!has_flag(row))
            continue;
        char *flag = with_dashes(row->name, strlen(row->name));
        printf(row->type == OPTION_SWITCH ? "  --%s[=%s]" : "  --%s=%s", flag, row->value);
        if (*row->initial)
            printf(" (default %s)", row->initial);
        printf("\n      %s\n", row->help);
        free(flag);
    }
}
