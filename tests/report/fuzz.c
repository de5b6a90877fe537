// From the top of the checkout, with fuzz_options or fuzz_suppressions as the target:
//
//     clang -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -I. -D_GNU_SOURCE
//         -DUMGUARD_VERSION='""' -DFUZZ_TARGET=fuzz_options tests/report/fuzz.c shim/base/options.c
//         shim/base/{lasting,system,text}.c shim/stack/names.c shim/report/{path_pattern,suppressions}.c
//         tools/umguard/common/quote.c -o build/fuzz
//     build/fuzz -max_total_time=60 -dict=tests/report/fuzz.dict
#include "tests/report/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shim/base/options.h"
#include "shim/report/path_pattern.h"
#include "shim/report/suppressions.h"
#include "shim/stack/names.h"
#include "tools/umguard/common/quote.h"

#define REQUIRE(condition) require(condition, #condition)

static void require(bool holds, const char *condition)
{
    if (!holds) {
        fprintf(stderr, "does not hold: %s\n", condition);
        abort();
    }
}

// Of just the right size, so that ASan sees a read past the end.
static char *terminated_copy(const uint8_t *data, size_t size)
{
    char *copy = malloc(size + 1);
    REQUIRE(copy != NULL);
    memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

static bool holds_a_keyword(const struct options *options, const struct option_row *row)
{
    unsigned position, count = 1;
    memcpy(&position, (const char *)options + row->offset, sizeof position);
    for (const char *letter = row->value; *letter; letter++)
        count += *letter == '|';
    return position < count;
}

bool fuzz_options(const uint8_t *data, size_t size)
{
    static struct options options;
    static struct path_pattern path;
    char error[100];
    char *text = terminated_copy(data, size);
    bool accepted = options_parse(&options, text, error, sizeof error);
    REQUIRE(accepted == !*error);
    if (accepted) {
        for (const struct option_row *row = option_rows; row->name; row++)
            REQUIRE(row->type != OPTION_KEYWORD || holds_a_keyword(&options, row));
        REQUIRE(options.exitcode >= 0 && options.exitcode <= 255 && options.wait_limit > 0);
        if (path_pattern_start(&path, "log_path", options.log_path, error, sizeof error))
            REQUIRE(path.path[0] == '/');
    }

    char quoted[2 * PATH_MAX + 8] = "pin=";
    if (strlen(text) < PATH_MAX) {
        REQUIRE(options_quote(text, quoted + strlen("pin="), 2 * strlen(text) + 3));
        REQUIRE(options_parse(&options, quoted, error, sizeof error) && strcmp(options.pin, text) == 0);
    }
    free(text);
    return accepted;
}

bool fuzz_suppressions(const uint8_t *data, size_t size)
{
    static struct suppression list[SUPPRESSIONS_MAX_COUNT];
    struct suppressions suppressions = {.list = list};
    char error[100];
    char *bytes = terminated_copy(data, size);
    bool accepted = suppressions_parse(&suppressions, bytes, size, "file", error, sizeof error);
    REQUIRE(accepted ? !*error : strstr(error, "file:") != NULL);
    for (size_t i = 0; i < suppressions.count; i++) {
        const char *glob = list[i].glob;
        REQUIRE(*glob && !strpbrk(glob, "\r\n") && (i == 0 || list[i].line > list[i - 1].line));
        // There is no escape, so that any name can be pasted as its own glob.
        REQUIRE(glob_matches_function(glob, glob) && glob_matches_path(glob, glob));
        struct substring name = name_bare(glob);
        REQUIRE(name.start >= glob && name.start + name.length <= glob + strlen(glob));
    }
    free(bytes);
    return accepted;
}

#ifdef FUZZ_TARGET
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FUZZ_TARGET(data, size);
    return 0;
}
#endif
