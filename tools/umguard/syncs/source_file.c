#include "tools/umguard/syncs/source_file.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/common/hash.h"
#include "tools/umguard/syncs/syncs.h"

// ---- Reading ----

// What is still open at the end of a line.
struct lexer {
    bool python;
    char closing[24]; // what ends the string or comment; empty outside of one
    bool raw;         // a backslash escapes nothing there
    int brackets;
};

// Returns the length of what opens a string or a comment at `at`, or 0. `code` is the line's code so far.
static size_t open_literal(struct lexer *lexer, const char *at, const char *code, size_t length)
{
    size_t word = length;
    while (word && isalnum((unsigned char)code[word - 1]))
        word--;
    bool in_number = !lexer->python && word < length && isdigit((unsigned char)code[word]); // as in 1'000
    lexer->raw = false;
    if (!lexer->python && strncmp(at, "/*", 2) == 0) {
        strcpy(lexer->closing, "*/");
        lexer->raw = true;
        return 2;
    }
    if (!lexer->python && *at == '"' && length && code[length - 1] == 'R' && at[-1] == 'R') {
        size_t delimiter = strcspn(at + 1, "(\n");
        snprintf(lexer->closing, sizeof lexer->closing, ")%.*s\"", (int)delimiter, at + 1);
        lexer->raw = true;
        return 1 + delimiter;
    }
    if ((*at != '"' && *at != '\'') || (*at == '\'' && in_number))
        return 0;
    int quotes = lexer->python && at[1] == *at && at[2] == *at ? 3 : 1;
    return (size_t)snprintf(lexer->closing, sizeof lexer->closing, "%.*s", quotes, at);
}

static void read_line(struct lexer *lexer, struct source_line *line)
{
    const char *end = line->text + strcspn(line->text, "\n");
    end -= end > line->text && end[-1] == '\r';
    char *code = line->code = command_need_memory(calloc(2, line->length + 1));
    size_t length = 0, opening;
    bool backslash = end > line->text && end[-1] == '\\';
    for (const char *at = line->text; at < end;) {
        size_t closing = strlen(lexer->closing);
        if (closing && strncmp(at, lexer->closing, closing) == 0) {
            *lexer->closing = '\0';
            at += closing;
        } else if (closing) {
            at += *at == '\\' && !lexer->raw ? 2 : 1;
        } else if (lexer->python ? *at == '#' : strncmp(at, "//", 2) == 0) {
            backslash &= !lexer->python;
            break;
        } else if ((opening = open_literal(lexer, at, code, length))) {
            length += *at == '/' ? 0 : (size_t)sprintf(code + length, "\"\"");
            at += opening;
        } else {
            lexer->brackets += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
            // Of the spaces, only one between two words stays.
            bool between_words = length && isalnum((unsigned char)code[length - 1]) &&
                                 (isalnum((unsigned char)at[1]) || at[1] == '_' || (at[1] == ':' && at[2] == ':'));
            if (!isspace((unsigned char)*at) || between_words)
                code[length++] = isspace((unsigned char)*at) ? ' ' : *at;
            at++;
        }
    }
    // A lone quote, as in the text of an #error, ends with its line.
    if (strlen(lexer->closing) == 1 && !backslash)
        *lexer->closing = '\0';
    line->continues = backslash || *lexer->closing || (lexer->python && lexer->brackets > 0);
}

bool source_file_read(struct source_file *file, const char *path)
{
    struct stat status;
    FILE *stream = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!stream)
        return false;
    *file = (struct source_file){.text = command_need_memory(calloc(1, (size_t)status.st_size + 1))};
    size_t size = fread(file->text, 1, (size_t)status.st_size, stream);
    fclose(stream);
    if (size != strlen(file->text)) {
        free(file->text);
        return false;
    }
    snprintf(file->hash, sizeof file->hash, "%016" PRIx64, hash_text(file->text));
    file->python = fnmatch("*.py", path, FNM_CASEFOLD) == 0 || !strchr(basename(path), '.');

    struct lexer lexer = {.python = file->python};
    bool in_directive = false;
    for (const char *at = file->text; *at;) {
        struct source_line *line = APPEND(file->lines, file->line_count);
        *line = (struct source_line){.text = at, .length = strcspn(at, "\n")};
        at += line->length += at[line->length] == '\n';
        read_line(&lexer, line);
        line->directive = in_directive || (!file->python && *line->code == '#');
        in_directive = line->directive && line->continues;
    }
    return true;
}

void source_file_free(struct source_file *file)
{
    for (size_t i = 0; i < file->line_count; i++)
        free(file->lines[i].code);
    free(file->lines);
    free(file->text);
}

size_t source_line_indent(const struct source_line *line)
{
    return strspn(line->text, " \t\f");
}

// ---- Judging a line ----

bool source_code_matches(const char *code, const char *pattern)
{
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        command_need_memory(NULL);
    bool matches = regexec(&compiled, code, 0, NULL, 0) == 0;
    regfree(&compiled);
    return matches;
}

size_t source_index_of(const char *place)
{
    const char *colon = strrchr(place, ':');
    return (colon ? strtoul(colon + 1, NULL, 10) : 0) - 1;
}

// The parts of a statement that does nothing but sync. It assigns to nothing but a keyword of Python's, and calls only
// what names a stream or a device. Case is ignored.
#define NAME "[a-z_][a-z0-9_]*"
#define DOT "(\\.|->|::)"
#define FLAT "([]a-z0-9_.:,*&%\"[]|[-+][a-z0-9_>])"
#define PLAIN "(" FLAT "|\\[\\(" FLAT "*\\))*"
#define HANDLE "(cudastream_t|custream|cudaevent_t|cuevent)"
#define GETTER                                                                                                   \
    "((get_?)?(current|default)?_?(cuda)?_?(stream|device)|get|at|front|back|handle|value|cuda|c_void_p|[a-z]*_" \
    "cast<" HANDLE ">)\\(" PLAIN "\\)"
#define OBJECT "(::)?((" NAME "(\\[" PLAIN "\\])*|" GETTER ")" DOT ")*"
#define ARGUMENTS "\\((device=|stream=|\\(" HANDLE "\\))?(" PLAIN "|" OBJECT GETTER ")\\)"
#define CHECKER  \
    "(" NAME DOT \
    ")*([a-z0-9_]*(check|chk|assert|verify|call|err|errors?|_try|_ok)((_|cu|gpu|err)[a-z0-9_]*)?|must|ok|cu|ck|cuda)"

// A function of the user's may have any name, and after a tail call its line is taken for the sync's.
#define CUDA_SYNC "cu(da)?(device|thread|ctx|stream|event)synchronize(_v2|_ptsz)?"
#define LIBRARY_SYNC "([a-z_]*synchronize|fence)"

static bool is_only_a_sync(const char *code, bool python, bool in_library)
{
    char *sync = command_format("%s%s%s", OBJECT, in_library ? LIBRARY_SYNC : CUDA_SYNC, ARGUMENTS);
    char *checked = command_format("%s\\(%s((,|==)%s)?\\)", CHECKER, sync, PLAIN);
    char *whole = python ? command_format("^(%s|%s|assert %s==[a-z0-9_.]+|assert not %s);?$", sync, checked, sync, sync)
                         : command_format("^(\\(void\\))?(%s;|%s;?)$", sync, checked);
    bool matches = source_code_matches(code, whole);
    free(whole);
    free(checked);
    free(sync);
    return matches;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

// Whether a statement of C ends before the line, whichever way the preprocessor goes. If not, the line may be what an
// `if`, a label or a pragma applies to.
static bool follows_statement(const struct source_file *file, size_t index)
{
    bool ended = false;
    // These are stacks, with one bit for each open #if: whether that held before it, and at the end of each branch.
    uint64_t before = 0, in_branches = 0;
    for (const struct source_line *line = file->lines; line != file->lines + index; line++) {
        if (!line->directive) {
            ended = *line->code ? strchr(";{}", line->code[strlen(line->code) - 1]) != NULL : ended;
        } else if (starts_with(line->code, "#pragma")) {
            ended = false;
        } else if (starts_with(line->code, "#if")) {
            before = before << 1 | ended;
            in_branches = in_branches << 1 | ended;
        } else if (starts_with(line->code, "#el")) {
            in_branches &= ~UINT64_C(1) | ended;
            ended = before & 1;
        } else if (starts_with(line->code, "#endif")) {
            ended = ended && in_branches & 1;
            before >>= 1;
            in_branches >>= 1;
        }
    }
    return ended;
}

const char *source_file_obstacle(const struct source_file *file, size_t index, bool in_library)
{
    if (index >= file->line_count || !is_only_a_sync(file->lines[index].code, file->python, in_library))
        return "the line may do more than sync";
    if (file->lines[index].continues || (index && file->lines[index - 1].continues))
        return "it is joined to the line before or after it";
    if (!file->python && !follows_statement(file, index))
        return "it belongs to the line before it, such as an if, a label or a pragma";
    return NULL;
}
