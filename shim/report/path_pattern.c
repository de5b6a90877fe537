#include "shim/report/path_pattern.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "shim/base/text.h"

enum { PID_DIGITS = 7, LONGEST_VARIABLE = 255 };

// Appends text with each '%' doubled, so that it has no special meaning.
static void literal_append(struct text *pattern, const char *literal)
{
    for (; *literal; literal++)
        text_append(pattern, *literal == '%' ? "%%" : literal, *literal == '%' ? 2 : 1);
}

// Reads "{VAR}", and returns its last character or NULL.
static const char *variable_append(struct text *pattern, const char *at)
{
    size_t length = *at == '{' ? strcspn(++at, "}") : 0;
    if (!length || length > LONGEST_VARIABLE || !at[length])
        return NULL;
    char name[LONGEST_VARIABLE + 1];
    memcpy(name, at, length);
    name[length] = '\0';
    // An unset variable is no error: umguard is also loaded into mpirun, which has no rank.
    const char *value = getenv(name);
    literal_append(pattern, value ? value : "unset");
    return at + length;
}

// Returns what is wrong with the value, or NULL.
static const char *pattern_expand(struct text *pattern, const char *value)
{
    size_t pids = 0;
    const char *home = getenv("HOME");
    // The shell leaves the ~ of UMGUARD_OPTIONS=log_path=~/log alone.
    if (home && strncmp(value, "~/", 2) == 0) {
        literal_append(pattern, home);
        value++;
    }
    for (; *value; value++) {
        struct utsname system;
        if (*value != '%') {
            text_append(pattern, value, 1);
        } else if (*++value == 'p' || *value == '%') {
            text_append(pattern, value - 1, 2);
            pids += *value == 'p';
        } else if (*value == 'h' && uname(&system) == 0) {
            literal_append(pattern, system.nodename);
        } else if (*value != 'q' || !(value = variable_append(pattern, value + 1))) {
            return "has a bad % pattern; the choices are %p, %h, %q{VAR} and %%";
        }
    }
    return pattern->length + pids * PID_DIGITS < PATH_MAX ? NULL : "is too long once it is filled in";
}

bool path_pattern_start(struct path_pattern *path, const char *option, const char *value, char *error,
                        size_t error_size)
{
    struct text pattern = text_start(path->pattern, sizeof path->pattern);
    const char *problem = pattern_expand(&pattern, value);
    // Only now is it known whether the path is relative: %q{TMPDIR}/log is not.
    char folder[PATH_MAX];
    if (!problem && pattern.bytes[0] != '/' && getcwd(folder, sizeof folder)) {
        pattern = text_start(path->pattern, sizeof path->pattern);
        literal_append(&pattern, folder);
        literal_append(&pattern, "/");
        problem = pattern_expand(&pattern, value);
    }
    text_end(&pattern);
    if (problem) {
        (void)snprintf(error, error_size, "%s=%.200s %s", option, value, problem);
        return false;
    }
    path_pattern_apply(path);
    return true;
}

void path_pattern_apply(struct path_pattern *path)
{
    struct text filled = text_start(path->path, sizeof path->path);
    for (const char *at = path->pattern; *at; at++) {
        if (*at == '%' && *++at == 'p')
            text_print(&filled, "%d", getpid());
        else
            text_append(&filled, at, 1);
    }
    text_end(&filled);
}
