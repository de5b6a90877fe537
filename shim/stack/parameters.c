#include "shim/stack/parameters.h"

#include <string.h>

#include "shim/stack/names.h"

static enum parameter_kind kind_of(struct span type)
{
    static const char *const numbers[] = {"long", "long long", "unsigned long", "unsigned long long", "double"};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (glob_matches(numbers[i], type))
            return PARAMETER_NUMBER;
    // A pointer to an array is spelled "float (*) [4]".
    return type.length && strchr("*]", type.start[type.length - 1]) ? PARAMETER_POINTER : PARAMETER_UNKNOWN;
}

// The type of a parameter, where `list` points just past the '(' of the parameter list.
static struct span type_at(const char *list, unsigned index)
{
    const char *start = list;
    for (int depth = 0; *list; list++) {
        depth += (strchr("(<[{", *list) != NULL) - (strchr(")>]}", *list) != NULL);
        if (depth > 0 || (depth == 0 && *list != ','))
            continue;
        if (index-- == 0)
            return (struct span){start, (size_t)(list - start)};
        start = list + strlen(", ");
    }
    return (struct span){"", 0};
}

enum parameter_kind parameter_kind(const char *symbol, unsigned index)
{
    LOCAL_TEXT(text, 1024);
    name_demangle(&text, symbol ? symbol : "");
    struct span name = name_qualified(text.bytes);
    const char *rest = name.start + name.length;
    return *rest == '(' ? kind_of(type_at(rest + 1, index)) : PARAMETER_UNKNOWN;
}
