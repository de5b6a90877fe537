// The calls by which a program redirects stdout or stderr on purpose. Reports follow such a redirection, but do not go
// to any other file that happens to get descriptor 1 or 2: see report/output.h.
#undef _FILE_OFFSET_BITS // or stdio.h would rename freopen

#include <stdio.h>
#include <unistd.h>

#include "shim/base/symbols.h"
#include "shim/base/system.h"
#include "shim/report/output.h"

static int follow_copy(int source, int result)
{
    if (result != source)
        output_follow(result);
    return result;
}

EXPORT int dup2(int source, int target)
{
    return follow_copy(source, NEXT(dup2)(source, target));
}

EXPORT int dup3(int source, int target, int flags)
{
    return follow_copy(source, NEXT(dup3)(source, target, flags));
}

static FILE *follow_stream(FILE *result)
{
    // Another stream may have descriptor 1 or 2, if the program has closed stdout or stderr.
    if (result && (result == stdout || result == stderr))
        output_follow(fileno_unlocked(result));
    return result;
}

EXPORT FILE *freopen(const char *path, const char *mode, FILE *stream)
{
    return follow_stream(NEXT(freopen)(path, mode, stream));
}

EXPORT FILE *freopen64(const char *path, const char *mode, FILE *stream)
{
    return follow_stream(NEXT(freopen64)(path, mode, stream));
}
