// Quotes a value for UMGUARD_OPTIONS.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Writes `value` in a form that options_parse reads back unchanged after "NAME=". False when it does not fit: twice the
// value's length plus three bytes always does.
bool options_quote(const char *value, char *quoted, size_t quoted_size);
