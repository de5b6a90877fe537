// Splits a file of JSON Lines into objects. What is wrong with a file ends the command, naming file, line and cause,
// except that a record which was cut off, or lost to a power cut, costs only itself and a warning.
#pragma once

#include "tools/umguard/report/scan.h"

enum { RECORDS_MAX_LINE = 16 << 20, RECORDS_MAX_FILE = 1 << 30 };

struct line_place {
    const char *file;
    size_t line;
};

// `record` is an object, and borrowed.
typedef void records_taker(void *context, const struct value *record, const struct line_place *place);

// "-" is stdin. Returns the number of records that were cut off.
size_t records_read(const char *path, records_taker *take, void *context);

void records_warn(const struct line_place *place, const char *format, ...) __attribute__((format(printf, 2, 3)));
_Noreturn void records_refuse(const struct line_place *place, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
