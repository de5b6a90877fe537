#include "tools/umguard/common/command.h"

#include <err.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool command_is_help(const char *argument)
{
    return argument && (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0);
}

void command_misused(const char *subcommand, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vwarnx(format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try 'umguard %s%s--help'.\n", subcommand, *subcommand ? " " : "");
    exit(STATUS_BAD_INPUT);
}

void command_bad_flag(char **argv, int getopt_result)
{
    const char *flag = argv[optind - 1];
    if (getopt_result == ':')
        command_misused(argv[0], "%s needs a value", flag);
    if (strncmp(flag, "--", 2) != 0)
        command_misused(argv[0], "unknown flag -%c", optopt);
    command_misused(argv[0], optopt ? "%s takes no value" : "unknown flag %s", flag);
}

void *command_need_memory(void *allocated)
{
    if (!allocated)
        errx(STATUS_UNGUARDED, "out of memory");
    return allocated;
}

char *command_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return command_need_memory(length < 0 ? NULL : text);
}
