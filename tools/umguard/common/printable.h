// Output of text that came from a file, a driver or another program. A byte that a terminal would act on, or that is
// not UTF-8, is written as \xNN.
#pragma once

#include <jansson.h>

// Prints exactly one line on stdout, whatever the arguments hold.
void printable_put_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

// As warnx, with the same care.
void printable_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Prints each line of `text` after `prefix`.
void printable_put_lines(const char *prefix, const char *text);

// The byte that a \xNN at the start of `text` stands for, or -1 if there is none.
int printable_escaped_byte(const char *text);

// The caller frees the result.
char *printable_copy(const char *text);

// Control characters stay, since JSON has its own escapes for them.
json_t *printable_to_json(const char *text);

void printable_put_json(const json_t *document);
