// A short run of the fuzz targets, on inputs pieced together from a fixed seed.
#include "tests/report/fuzz.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "shim/base/options.h"
#include "tests/support/process.h"

enum { ROUNDS = 20000, MOST_PIECES = 7, LONGEST_PIECE = 32 };

static void fuzz_with(bool (*target)(const uint8_t *, size_t), const char *const *pieces)
{
    unsigned seed = 1;
    size_t choices = 1;
    while (pieces[choices])
        choices++;
    int accepted = 0;
    for (int round = 0; round < ROUNDS; round++) {
        char input[MOST_PIECES * LONGEST_PIECE] = "";
        char *end = input;
        for (int count = 1 + rand_r(&seed) % MOST_PIECES; count > 0; count--)
            end = stpcpy(end, pieces[(size_t)rand_r(&seed) % choices]);
        size_t size = (size_t)(end - input);
        if (size && round % 4 == 0)
            input[(size_t)rand_r(&seed) % size] = (char)rand_r(&seed);
        accepted += target((const uint8_t *)input, size);
    }
    cr_assert(accepted > ROUNDS / 50 && accepted < ROUNDS - ROUNDS / 50, "%d inputs were accepted", accepted);
}

Test(fuzz, options)
{
    const char *pieces[128] = {"--", "=", ":", ",", " ", ";", "'", "\"", "1", ".", "%", "%p", "%q{", "}", "~/", "a"};
    const char **next = pieces;
    while (*next)
        next++;
    for (const struct option_row *row = option_rows; row->name; row++) {
        *next++ = format("%s=", row->name);
        char *keywords = row->type == OPTION_KEYWORD ? strdupa(row->value) : NULL;
        while (keywords)
            *next++ = format("%s=%s ", row->name, strsep(&keywords, "|"));
    }
    fuzz_with(fuzz_options, pieces);
}

Test(fuzz, suppressions)
{
    fuzz_with(fuzz_suppressions, ARGS("touch:", "\nlaunch : ", "ALLOCATION:", ":", "\n", "\r", " ", "#", "*", "?", "'",
                                      "\"", "\xef\xbb\xbf", "\xc2\xa0", "f<", ">", "(", ")", "/"));
}
