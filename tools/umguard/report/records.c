#include "tools/umguard/report/records.h"

#include <errno.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/common/printable.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

// How the library starts each record. Inside a string the quotes would be escaped.
#define RECORD_START "{\"version\":"

struct reader {
    FILE *file;
    struct line_place place;
    char *line; // RECORDS_MAX_LINE + 1 bytes, of which only the used pages take memory
    bool holed; // the line ends in NUL bytes, not in a newline
    struct scanner scanner;
    size_t bytes_read;
    size_t cut_records;
    size_t unfinished_line; // a line that stopped short, which is forgiven only if it is the last
    records_taker *take;
    void *context;
};

__attribute__((format(printf, 3, 0))) static void complain(const struct line_place *place, const char *severity,
                                                           const char *format, va_list arguments)
{
    char cause[512];
    vsnprintf(cause, sizeof cause, format, arguments);
    if (place->line)
        printable_warn("%s:%zu: %s%s", place->file, place->line, severity, cause);
    else
        printable_warn("%s: %s%s", place->file, severity, cause);
}

void records_warn(const struct line_place *place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(place, "warning: ", format, arguments);
    va_end(arguments);
}

void records_refuse(const struct line_place *place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(place, "", format, arguments);
    va_end(arguments);
    exit(STATUS_BAD_INPUT);
}

static void check_size(const struct reader *reader, size_t size)
{
    if (size > RECORDS_MAX_FILE)
        records_refuse(&reader->place, "the file is larger than %d MiB", RECORDS_MAX_FILE >> 20);
}

// After a power cut, the blocks that had not reached the disk read as NUL bytes. UTF-16 has them too, but singly.
// Skips them, once the first has been read, and returns whether they are such a hole.
static bool skip_hole(struct reader *reader, size_t length)
{
    enum { SHORTEST_HOLE = 4 };
    size_t size = 1;
    int byte = 0;
    while ((byte = getc_unlocked(reader->file)) == '\0')
        check_size(reader, reader->bytes_read + ++size);
    ungetc(byte, reader->file);
    reader->bytes_read += size;
    return (length == 0 || reader->line[0] == '{') && (size >= SHORTEST_HOLE || byte == EOF || byte == '\n');
}

// Not getline, which would take all memory for an endless line.
static bool read_line(struct reader *reader)
{
    reader->place.line += !reader->holed;
    reader->holed = false;
    size_t length = 0;
    int byte = 0;
    while ((byte = getc_unlocked(reader->file)) != EOF && byte != '\n' && byte != '\r') {
        reader->holed = byte == '\0' && skip_hole(reader, length);
        if (reader->holed)
            break;
        if (byte == '\0')
            records_refuse(&reader->place, "a NUL byte: the file is UTF-16, compressed or binary; it must be UTF-8");
        if (length == RECORDS_MAX_LINE)
            records_refuse(&reader->place, "the line is longer than %d MiB", RECORDS_MAX_LINE >> 20);
        reader->line[length++] = (char)byte;
    }
    if (byte == '\r' && (byte = getc_unlocked(reader->file)) != '\n')
        ungetc(byte, reader->file);
    if (ferror(reader->file))
        records_refuse(&(struct line_place){reader->place.file, 0}, "%s", strerror(errno));
    reader->line[length] = '\0';
    reader->bytes_read += length + 1;
    check_size(reader, reader->bytes_read);
    return length > 0 || byte != EOF;
}

// A cut inside a word, a number or a character is reported as a bad one, at most three bytes before the end.
static bool stops_short(const char *text, size_t length, const json_error_t *error)
{
    return json_error_code(error) == json_error_premature_end_of_input ||
           ((size_t)error->position + 3 >= length && text[length - 1] != '}');
}

static bool take_record(struct reader *reader, const char *text, size_t length)
{
    const struct value *record = scan(&reader->scanner, text, length);
    if (record)
        reader->take(reader->context, record, &reader->place);
    return record;
}

// False if the record stops short. Any other flaw ends the command.
static bool take_piece(struct reader *reader, const char *text, size_t length)
{
    if (take_record(reader, text, length))
        return true;
    json_error_t error;
    json_decref(json_loadb(text, length, 0, &error));
    if (!stops_short(text, length, &error))
        records_refuse(&reader->place, "bad JSON at byte %td: %s", text - reader->line + error.position, error.text);
    return false;
}

static void forgive_cut(struct reader *reader, size_t line)
{
    records_warn(&(struct line_place){reader->place.file, line}, "a record is cut off, and left out");
    reader->cut_records++;
}

static void take_line(struct reader *reader)
{
    const char *text = reader->line;
    // Any line can have the mark, once files are joined with cat.
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    text += strspn(text, " \t");
    if (!*text)
        return;
    if (reader->unfinished_line)
        records_refuse(&(struct line_place){reader->place.file, reader->unfinished_line},
                       "the line ends inside a record; each must be one JSON object on one line");
    if (*text != '{')
        records_refuse(&reader->place, "not a JSON object; 'umguard report' reads the files that json_path writes");

    if (take_record(reader, text, strlen(text)))
        return;

    // The next run appends to a line that its writer did not live to finish.
    for (const char *next; (next = strstr(text + 1, RECORD_START)); text = next)
        if (!take_piece(reader, text, (size_t)(next - text)))
            forgive_cut(reader, reader->place.line);
    if (!take_piece(reader, text, strlen(text)))
        reader->unfinished_line = reader->place.line;
}

size_t records_read(const char *path, records_taker *take, void *context)
{
    bool piped = strcmp(path, "-") == 0;
    struct reader reader = {.file = piped ? stdin : fopen(path, "re"),
                            .place = {.file = piped ? "stdin" : path},
                            .take = take,
                            .context = context};
    struct stat status;
    if (!reader.file || fstat(fileno(reader.file), &status) != 0)
        records_refuse(&reader.place, "%s%s", strerror(errno),
                       errno == ENOENT ? " (a run with nothing to report makes no file; a folder may be named instead)"
                                       : "");
    check_size(&reader, (size_t)status.st_size);

    reader.line = command_need_memory(malloc(RECORDS_MAX_LINE + 1));
    while (read_line(&reader)) {
        take_line(&reader);
        if (reader.holed) {
            records_warn(&reader.place, "NUL bytes, as after a power cut: the records that were there are lost");
            reader.cut_records++;
            reader.unfinished_line = 0;
        }
    }
    if (reader.unfinished_line)
        forgive_cut(&reader, reader.unfinished_line);
    scan_free(&reader.scanner);
    free(reader.line);
    if (!piped)
        fclose(reader.file);
    return reader.cut_records;
}
