// The names of functions and files: demangling them, taking them apart, and matching globs against them. Keeps no
// state, and may run in a signal handler.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "shim/base/text.h"

// Part of a string.
struct substring {
    const char *start;
    size_t length;
};

// Appends the name as the source would spell it, or unchanged if it is not a C++ name. The bytes are not made
// printable. Takes up to 100 KiB of stack.
void name_demangle(struct text *text, const char *symbol);

// Appends a demangled name for people to read: a long one as "ns::blur<...>(...)".
void name_print(struct text *text, const char *name);

// "ns::blur<float>" from "void ns::blur<float>(float*)".
struct substring name_qualified(const char *function);

// "blur" from the same.
struct substring name_bare(const char *function);

// What follows the last '/'.
const char *path_base(const char *path);

// '*' matches any bytes and '?' one. Not fnmatch: that may allocate, and would take the [] of operator[] for a set.
bool glob_matches(const char *glob, struct substring subject);

// Whether `glob` matches a demangled name, whole or without its return type, parameters and template arguments.
bool glob_matches_function(const char *glob, const char *function);

// Whether `glob` matches a path, or a part of it that follows a '/'.
bool glob_matches_path(const char *glob, const char *path);

// The same for a list of globs that ends in NULL: whether any matches. `path` may be NULL.
bool globs_match(const char *const *globs, struct substring subject);
bool globs_match_path(const char *const *globs, const char *path);
