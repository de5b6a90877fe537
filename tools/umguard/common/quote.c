#include "tools/umguard/common/quote.h"

#include <string.h>

#include "shim/base/options.h"

bool options_quote(const char *value, char *quoted, size_t quoted_size)
{
    bool plain = *value && !strpbrk(value, "\"';" OPTIONS_SEPARATORS);
    size_t needed = plain ? 1 : 3;
    for (const char *letter = value; *letter; letter++)
        needed += *letter == '\'' ? 2 : 1;
    if (needed > quoted_size)
        return false;

    if (!plain)
        *quoted++ = '\'';
    for (; *value; value++) {
        if (*value == '\'')
            *quoted++ = '\'';
        *quoted++ = *value;
    }
    if (!plain)
        *quoted++ = '\'';
    *quoted = '\0';
    return true;
}
