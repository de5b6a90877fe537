// A source file in C, C++ or Python, read far enough to tell which lines are nothing but a sync.
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct source_line {
    const char *text; // with its line ending, and not terminated
    size_t length;
    char *code;     // without comments and spaces, and with each literal string as ""
    bool continues; // a string, a comment, a backslash or, in Python, a bracket runs on into the next line
    bool directive; // part of a line for the preprocessor
};

struct source_file {
    char *text;
    char hash[17];
    bool python;
    struct source_line *lines;
    size_t line_count;
};

// False if it is no regular file that can be read.
bool source_file_read(struct source_file *file, const char *path);
void source_file_free(struct source_file *file);

// Why the line with this index cannot be deleted without more ado, or NULL if it can. `in_library` says that
// its sync was made by a wrapper which does nothing else.
const char *source_file_obstacle(const struct source_file *file, size_t index, bool in_library);

// The number of bytes by which the line is indented.
size_t source_line_indent(const struct source_line *line);

// `pattern` is an extended regular expression, in which case is ignored.
bool source_code_matches(const char *code, const char *pattern);

// The index of the line that a place such as "a.c:3" names. SIZE_MAX if it names none.
size_t source_index_of(const char *place);
