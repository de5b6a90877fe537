// The calls by which a program gives stdout or stderr a new destination on purpose. Reports follow those, and no other
// file that comes to have the number: see output.h.
#undef _FILE_OFFSET_BITS // or stdio.h would rename freopen

#include "hooks/buffers.h"
#include "shim/report/output.h"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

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

static void memory_of_freopen(struct buffers *buffers, word *a)
{
    buffers_add_object(buffers, a[0], ACCESS_READ);
}

static FILE *reopen(void *real, uintptr_t caller, const char *path, const char *mode, FILE *stream)
{
    word words[MOST_WORDS] = {(word)path, (word)mode, (word)stream};
    FILE *result = (FILE *)buffers_call((struct caller){"freopen", caller}, memory_of_freopen,
                                        (struct callee){.function = real}, words);
    // A file of the program's own may have the number too.
    if (result && (result == stdout || result == stderr))
        output_follow(fileno_unlocked(result));
    return result;
}

EXPORT FILE *freopen(const char *path, const char *mode, FILE *stream)
{
    return reopen(NEXT(freopen), CALLER, path, mode, stream);
}

EXPORT FILE *freopen64(const char *path, const char *mode, FILE *stream)
{
    return reopen(NEXT(freopen64), CALLER, path, mode, stream);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
