#include "tools/umguard/common/printable.h"

#include <ctype.h>
#include <err.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/umguard/common/command.h"

// U+0080 to U+009F, which some terminals take as the start of a command.
static bool starts_upper_control(const unsigned char *at)
{
    return at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f;
}

char *printable_copy(const char *text)
{
    json_t *valid = json_string(text);
    char *escaped = command_need_memory(malloc(4 * strlen(text) + 1));
    char *end = escaped;
    bool in_control = false;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool odd = *at < ' ' || *at == 0x7f || (*at >= 0x80 && !valid) || in_control;
        in_control = starts_upper_control(at);
        if (odd || in_control)
            end += sprintf(end, "\\x%02x", *at);
        else
            *end++ = (char)*at;
    }
    *end = '\0';
    json_decref(valid);
    return escaped;
}

__attribute__((format(printf, 1, 0))) static char *format_escaped(const char *format, va_list arguments)
{
    char *line = NULL;
    int length = vasprintf(&line, format, arguments);
    char *escaped = printable_copy(command_need_memory(length < 0 ? NULL : line));
    free(line);
    return escaped;
}

void printable_put_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *escaped = format_escaped(format, arguments);
    va_end(arguments);
    puts(escaped);
    free(escaped);
}

void printable_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *escaped = format_escaped(format, arguments);
    va_end(arguments);
    // GitHub's runner takes any line with "##[" in it for a command.
    for (char *marker; (marker = strstr(escaped, "##["));) {
        char *broken = command_format("%.*s##\\x5b%s", (int)(marker - escaped), escaped, marker + strlen("##["));
        free(escaped);
        escaped = broken;
    }
    warnx("%s", escaped);
    free(escaped);
}

void printable_put_lines(const char *prefix, const char *text)
{
    while (*text) {
        int length = (int)strcspn(text, "\n");
        printable_put_line("%s%.*s", prefix, length, text);
        text += length + (text[length] == '\n');
    }
}

int printable_escaped_byte(const char *text)
{
    if (strncmp(text, "\\x", 2) != 0 || !isxdigit((unsigned char)text[2]) || !isxdigit((unsigned char)text[3]))
        return -1;
    return (int)strtol((char[]){text[2], text[3], '\0'}, NULL, 16);
}

json_t *printable_to_json(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    char *escaped = printable_copy(text);
    string = json_string(escaped);
    free(escaped);
    return string;
}

void printable_put_json(const json_t *document)
{
    json_dumpf(document, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    putchar('\n');
}
