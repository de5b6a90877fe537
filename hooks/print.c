// The hooks on printf and puts. Once there is guarded memory, they copy the text first and write it afterwards, since:
// - stdio passes a long string straight to the kernel, which would stop at a closed page.
// - stdio reads strings with the stream locked. A wait for the GPU there would deadlock with a callback that prints.
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shim/gate/filter.h"
#include "shim/touch/touch.h"

#pragma GCC diagnostic ignored "-Wformat-nonliteral"

// `flag` is _FORTIFY_SOURCE's: below 1, these check nothing. The hooks pass -1 for a call that was not fortified.
int __vsnprintf_chk(char *text, size_t size, int flag, size_t room, const char *format, va_list arguments);
EXPORT int __vfprintf_chk(FILE *file, int flag, const char *format, va_list arguments);

static int format_into(char *text, size_t size, int flag, const char *format, va_list arguments)
{
    va_list copy;
    va_copy(copy, arguments);
    int length = __vsnprintf_chk(text, size, flag, size, format, copy);
    va_end(copy);
    return length;
}

// False if it could not format the text. Not inlined, so that a program with no guarded memory needs no stack for it.
__attribute__((noinline)) static bool print_formatted(FILE *file, int flag, const char *format, va_list arguments,
                                                      int *result)
{
    char small[512];
    int length = format_into(small, sizeof small, flag, format, arguments);
    size_t size = (size_t)length;
    char *text = length < 0 ? NULL : size < sizeof small ? small : malloc(size + 1);
    bool formatted = text == small || (text && format_into(text, size + 1, flag, format, arguments) == length);
    // fputs fails when printf would. fwrite, which a text with a zero byte needs, ignores a failed flush of a line.
    if (formatted)
        *result =
            (strlen(text) == size ? NEXT(fputs)(text, file) >= 0 : fwrite(text, 1, size, file) == size) ? length : -1;
    if (text != small)
        free(text);
    return formatted;
}

int __vfprintf_chk(FILE *file, int flag, const char *format, va_list arguments)
{
    int result;
    if (filter_in_use() && print_formatted(file, flag, format, arguments, &result))
        return result;
    return flag < 0 ? NEXT(vfprintf)(file, format, arguments) : NEXT(__vfprintf_chk)(file, flag, format, arguments);
}

EXPORT int vfprintf(FILE *file, const char *format, va_list arguments)
{
    return __vfprintf_chk(file, -1, format, arguments);
}

// libc's header has an inline vprintf.
EXPORT int hook_vprintf(const char *format, va_list arguments) __asm__("vprintf");
int hook_vprintf(const char *format, va_list arguments)
{
    return __vfprintf_chk(stdout, -1, format, arguments);
}

#define PRINT(symbol, file, flag, ...)                              \
    EXPORT int symbol(__VA_ARGS__, ...);                            \
    int symbol(__VA_ARGS__, ...)                                    \
    {                                                               \
        va_list arguments;                                          \
        va_start(arguments, format);                                \
        int result = __vfprintf_chk(file, flag, format, arguments); \
        va_end(arguments);                                          \
        return result;                                              \
    }

PRINT(printf, stdout, -1, const char *format)
PRINT(fprintf, file, -1, FILE *file, const char *format)
PRINT(__printf_chk, stdout, flag, int flag, const char *format)
PRINT(__fprintf_chk, file, flag, FILE *file, int flag, const char *format)

// NULL where the text can be written as it is.
static char *copy_if_guarded(const char *text, const char *call, uintptr_t caller)
{
    if (!filter_in_use())
        return NULL;
    touch_range(&(struct touch){(uintptr_t)text, 1, ACCESS_READ, .call = call, .pc = caller}, NULL);
    return filter_hits((uintptr_t)text, strlen(text) + 1) ? strdup(text) : NULL;
}

#define PUT(symbol, call, parameters, ...)                \
    EXPORT int symbol parameters                          \
    {                                                     \
        char *copy = copy_if_guarded(text, call, CALLER); \
        if (!copy)                                        \
            return NEXT(symbol)(__VA_ARGS__);             \
        text = copy;                                      \
        int result = NEXT(symbol)(__VA_ARGS__);           \
        free(copy);                                       \
        return result;                                    \
    }

PUT(puts, "puts", (const char *text), text)
PUT(fputs, "fputs", (const char *text, FILE *file), text, file)
PUT(fputs_unlocked, "fputs", (const char *text, FILE *file), text, file)
