#include "shim/stack/names.h"

#include <stdlib.h>
#include <string.h>

#include "shim/base/system.h"
#include "shim/stack/parameters.h"

// name_print shortens a name of more than LONGEST_NAME bytes, by putting "..." in brackets that are longer than this.
enum { LONGEST_NAME = 120, LONGEST_BRACKETS = sizeof "(anonymous namespace)" - 1 };

#ifdef HAVE_DEMANGLER
// The demangler takes about 80 bytes of stack for each byte of the name, and newer ones refuse longer names themselves.
enum { LONGEST_MANGLED = 1024 };

// From libsupc++: __cxa_demangle without its malloc. Returns 0 on success.
int demangle_with(const char *name, void (*append)(const char *bytes, size_t length, void *text),
                  void *text) __asm__("__gcclibcxx_demangle_callback");

static void piece_append(const char *bytes, size_t length, void *text)
{
    text_append(text, bytes, length);
}

static bool demangle(struct text *text, const char *symbol)
{
    // Drop a suffix such as ".constprop.0", which only marks a copy that the compiler made of the function.
    size_t length = strcspn(symbol, ".");
    // Check for "_Z", or the demangler would read a C function named f as the type float.
    if (strncmp(symbol, "_Z", 2) != 0 || length > LONGEST_MANGLED)
        return false;
    char name[LONGEST_MANGLED + 1];
    memcpy(name, symbol, length);
    name[length] = '\0';

    size_t start = text->length;
    if (demangle_with(name, piece_append, text) != 0) {
        text->length = start;
        return false;
    }
    // nvcc puts a file's own variables in a namespace of this name.
    char *result = text->bytes + start;
    const char *rest = strncmp(result, "_INTERNAL_", strlen("_INTERNAL_")) == 0 ? strstr(result, "::") : NULL;
    if (rest) {
        text->length -= (size_t)(rest + 2 - result);
        memmove(result, rest + 2, text->length - start + 1);
    }
    return true;
}
#endif

// With -rdc, nvcc gives a file's own kernels and variables the prefix "__nv_static_N_", N bytes that stand for the
// file, and "_".
static const char *without_file_prefix(const char *symbol)
{
    if (strncmp(symbol, "__nv_static_", strlen("__nv_static_")) != 0)
        return symbol;
    char *rest = NULL;
    size_t length = strtoul(symbol + strlen("__nv_static_"), &rest, 10);
    return *rest == '_' && length < strlen(rest + 1) && rest[length + 1] == '_' ? rest + length + 2 : symbol;
}

void name_demangle(struct text *text, const char *symbol)
{
    symbol = without_file_prefix(symbol);
#ifdef HAVE_DEMANGLER
    if (demangle(text, symbol))
        return;
#endif
    text_append(text, symbol, strlen(symbol));
}

// Where the bracket that closes at end[-1] opens, or `end` when there is none.
static const char *bracket_start(const char *start, const char *end, char open, char close)
{
    if (end == start || end[-1] != close)
        return end;
    int depth = 0;
    for (const char *at = end; at-- > start;) {
        depth += (*at == close) - (*at == open);
        if (depth == 0)
            return at;
    }
    return end;
}

struct substring name_qualified(const char *function)
{
    // Read from the right, where only qualifiers such as const follow the parameters.
    const char *end = strrchr(function, ')');
    if (!end || strpbrk(end, ":>}"))
        return (struct substring){function, strlen(function)};
    end = bracket_start(function, end + 1, '(', ')');

    // Only a template's name comes with a return type.
    const char *start = bracket_start(function, end, '<', '>');
    if (start == end)
        return (struct substring){function, (size_t)(end - function)};
    for (int depth = 0; start > function && (depth || start[-1] != ' '); start--)
        depth += (strchr(")>}", start[-1]) != NULL) - (strchr("(<{", start[-1]) != NULL);
    return (struct substring){start, (size_t)(end - start)};
}

static struct substring without_template_arguments(struct substring name)
{
    name.length = (size_t)(bracket_start(name.start, name.start + name.length, '<', '>') - name.start);
    return name;
}

struct substring name_bare(const char *function)
{
    struct substring name = without_template_arguments(name_qualified(function));
    const char *colon = memrchr(name.start, ':', name.length);
    return colon ? (struct substring){colon + 1, name.length - (size_t)(colon + 1 - name.start)} : name;
}

// The length of the brackets that open at `at`, with their content; 1 for any other byte.
static size_t brackets_length(const char *at)
{
    if (*at != '<' && *at != '(')
        return 1;
    char close = *at == '<' ? '>' : ')';
    size_t length = 0;
    for (int depth = 0; at[length];) {
        depth += (at[length] == *at) - (at[length] == close);
        length++;
        if (!depth)
            return length;
    }
    return 1;
}

void name_print(struct text *text, const char *name)
{
    if (strlen(name) <= LONGEST_NAME) {
        text_print(text, "%s", name);
        return;
    }
    LOCAL_TEXT(shorter, 2 * LONGEST_NAME);
    const char *at = name_qualified(name).start;
    // Do not stop in the middle of a UTF-8 character.
    for (size_t length; *at && (shorter.length < LONGEST_NAME || (*at & 0xc0) == 0x80); at += length) {
        length = brackets_length(at);
        if (length > LONGEST_BRACKETS)
            text_print(&shorter, *at == '<' ? "<...>" : "(...)");
        else
            text_append(&shorter, at, length);
    }
    text_print(text, "%s%s", shorter.bytes, *at ? "..." : "");
}

// Empty if the function has no such parameter.
static struct substring parameter_type(const char *function, unsigned index)
{
    struct substring name = name_qualified(function);
    const char *end = name.start + name.length;
    while (*end == '(' || *end == ',') {
        const char *start = end + 1 + strspn(end + 1, " ");
        for (end = start; *end && *end != ',' && *end != ')';)
            end += brackets_length(end);
        if (index-- == 0)
            return (struct substring){start, (size_t)(end - start)};
    }
    return (struct substring){"", 0};
}

enum parameter_kind parameter_kind(const char *symbol, unsigned index)
{
    static const char *const numbers[] = {"long", "long long", "unsigned long", "unsigned long long", "double"};
    LOCAL_TEXT(function, 1024);
    name_demangle(&function, symbol ? symbol : "");
    struct substring type = parameter_type(function.bytes, index);
    for (size_t i = 0; i < COUNT(numbers); i++)
        if (glob_matches(numbers[i], type))
            return PARAMETER_NUMBER;
    // A pointer to an array is spelled "float (*) [4]".
    return type.length && strchr("*]", type.start[type.length - 1]) ? PARAMETER_POINTER : PARAMETER_UNKNOWN;
}

const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool glob_matches(const char *glob, struct substring subject)
{
    // On a mismatch, only the latest '*' is retried with one more byte, so no glob takes exponential time.
    const char *after_star = NULL;
    size_t star_end = 0;
    for (size_t at = 0; at < subject.length;) {
        if (*glob == '*') {
            after_star = ++glob;
            star_end = at;
        } else if (*glob && (*glob == '?' || *glob == subject.start[at])) {
            glob++;
            at++;
        } else if (after_star) {
            glob = after_star;
            at = ++star_end;
        } else {
            return false;
        }
    }
    return !glob[strspn(glob, "*")];
}

bool glob_matches_function(const char *glob, const char *function)
{
    struct substring name = name_qualified(function);
    return glob_matches(glob, (struct substring){function, strlen(function)}) || glob_matches(glob, name) ||
           glob_matches(glob, without_template_arguments(name));
}

bool glob_matches_path(const char *glob, const char *path)
{
    for (;;) {
        if (glob_matches(glob, (struct substring){path, strlen(path)}))
            return true;
        const char *slash = strchr(path, '/');
        if (!slash)
            return false;
        path = slash + 1;
    }
}

bool globs_match(const char *const *globs, struct substring subject)
{
    while (*globs && !glob_matches(*globs, subject))
        globs++;
    return *globs;
}

bool globs_match_path(const char *const *globs, const char *path)
{
    for (; path && *globs; globs++)
        if (glob_matches_path(*globs, path))
            return true;
    return false;
}
