#include "tools/umguard/report/scan.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "tools/umguard/common/command.h"

#define DIGITS "0123456789"

// As jansson has it.
enum { DEEPEST = 2048 };

struct cursor {
    struct scanner *scanner;
    const char *at, *end;
    char *strings; // where the next goes
};

static void blanks_skip(struct cursor *cursor)
{
    while (cursor->at < cursor->end && (*cursor->at == ' ' || *cursor->at == '\t'))
        cursor->at++;
}

static bool take(struct cursor *cursor, char wanted)
{
    blanks_skip(cursor);
    bool found = cursor->at < cursor->end && *cursor->at == wanted;
    cursor->at += found;
    return found;
}

// jansson decodes the rare string that has more than ASCII and the commonest escapes.
static char *string_decode(const char *start, const char *end, char *to)
{
    json_t *decoded = json_loadb(start, (size_t)(end - start), JSON_DECODE_ANY, NULL);
    to = decoded ? stpcpy(to, json_string_value(decoded)) : NULL;
    json_decref(decoded);
    return to;
}

static const char *string_read(struct cursor *cursor)
{
    if (!take(cursor, '"'))
        return NULL;
    const char *at = cursor->at;
    char *to = cursor->strings;
    bool plain = true;
    for (; at < cursor->end && *at != '"'; at++) {
        char byte = *at;
        plain &= (signed char)byte >= ' ';
        if (byte == '\\') {
            byte = *++at;
            plain &= byte == 'n' || byte == '"' || byte == '\\';
            if (byte == 'n')
                byte = '\n';
        }
        *to++ = byte;
    }
    if (at++ >= cursor->end || (!plain && !(to = string_decode(cursor->at - 1, at, cursor->strings))))
        return NULL;
    const char *string = cursor->strings;
    *to = '\0';
    cursor->strings = to + 1;
    cursor->at = at;
    return string;
}

// A number, true, false or null. jansson judges all but the commonest.
static bool word_read(struct cursor *cursor, struct value *value)
{
    const char *word = cursor->at;
    while (cursor->at < cursor->end && !strchr(",]} \t", *cursor->at))
        cursor->at++;
    size_t length = (size_t)(cursor->at - word);
    if (length && strspn(word, DIGITS) == length && (*word != '0' || length == 1)) {
        errno = 0;
        value->type = VALUE_COUNT;
        value->count = strtoll(word, NULL, 10);
        return errno == 0;
    }
    if (length == strlen("true") && strncmp(word, "true", length) == 0) {
        value->type = VALUE_TRUE;
        return true;
    }
    json_t *other = json_loadb(word, length, JSON_DECODE_ANY, NULL);
    bool valid = other != NULL;
    value->type = json_is_false(other) ? VALUE_FALSE : VALUE_OTHER;
    json_decref(other);
    return valid;
}

static bool value_read(struct cursor *cursor, const char *key, int depth);

static bool members_read(struct cursor *cursor, char close, int depth)
{
    if (take(cursor, close))
        return true;
    do {
        const char *key = NULL;
        if (close == '}' && (!(key = string_read(cursor)) || !take(cursor, ':')))
            return false;
        if (!value_read(cursor, key, depth + 1))
            return false;
    } while (take(cursor, ','));
    return take(cursor, close);
}

static bool value_read(struct cursor *cursor, const char *key, int depth)
{
    struct scanner *scanner = cursor->scanner;
    if (scanner->count == scanner->capacity) {
        scanner->capacity = 2 * scanner->capacity + 1;
        scanner->values = command_need_memory(realloc(scanner->values, scanner->capacity * sizeof *scanner->values));
    }
    size_t index = scanner->count++;
    struct value value = {.key = key};
    bool valid = depth < DEEPEST;
    if (take(cursor, '{')) {
        value.type = VALUE_OBJECT;
        valid = valid && members_read(cursor, '}', depth);
    } else if (take(cursor, '[')) {
        value.type = VALUE_ARRAY;
        valid = valid && members_read(cursor, ']', depth);
    } else if (*cursor->at == '"') {
        value.type = VALUE_STRING;
        value.string = string_read(cursor);
        valid = valid && value.string;
    } else {
        valid = valid && word_read(cursor, &value);
    }
    value.size = scanner->count - index;
    scanner->values[index] = value;
    return valid;
}

const struct value *scan(struct scanner *scanner, const char *text, size_t length)
{
    // No string grows when it is decoded.
    if (length >= scanner->strings_capacity) {
        scanner->strings_capacity = 2 * length + 1;
        free(scanner->strings);
        scanner->strings = command_need_memory(malloc(scanner->strings_capacity));
    }
    scanner->count = 0;
    struct cursor cursor = {scanner, text, text + length, scanner->strings};
    bool valid = value_read(&cursor, NULL, 0);
    blanks_skip(&cursor);
    return valid && cursor.at == cursor.end ? scanner->values : NULL;
}

void scan_free(struct scanner *scanner)
{
    free(scanner->values);
    free(scanner->strings);
}

const struct value *value_member(const struct value *object, const char *key)
{
    VALUE_EACH(member, object)
        if (member->key && *member->key == *key && strcmp(member->key, key) == 0)
            return member;
    return NULL;
}

const char *value_string(const struct value *object, const char *key)
{
    const struct value *member = value_member(object, key);
    return member ? member->string : NULL;
}

long long value_count(const struct value *object, const char *key)
{
    const struct value *member = value_member(object, key);
    return member ? member->count : 0;
}

bool value_is_true(const struct value *object, const char *key)
{
    const struct value *member = value_member(object, key);
    return member && member->type == VALUE_TRUE;
}
