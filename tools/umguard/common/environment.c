#include "tools/umguard/common/environment.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "tools/umguard/common/command.h"

void environment_set(const char *name, const char *value)
{
    if (setenv(name, value, 1) != 0)
        err(STATUS_UNGUARDED, "cannot set %s", name);
}

// An empty entry would mean the working directory, so empty parts get no separator.
static char *join(const char *first, const char *second)
{
    return command_format("%s%s%s", first, *first && *second ? ":" : "", second);
}

static const char *list_in(const char *name)
{
    const char *list = getenv(name);
    return list ? list : "";
}

void environment_search_first(const char *folder)
{
    char *list = join(folder, list_in("LD_LIBRARY_PATH"));
    environment_set("LD_LIBRARY_PATH", list);
    free(list);
}

void environment_import_last(const char *archive)
{
    char *list = join(list_in("PYTHONPATH"), archive);
    environment_set("PYTHONPATH", list);
    free(list);
}

void environment_preload_last(const char *library)
{
    char *list = join(list_in("LD_PRELOAD"), library);
    environment_set("LD_PRELOAD", list);
    free(list);
}

void environment_preload(const char *library)
{
    char *before = command_format("%s", list_in("LD_PRELOAD"));
    char *list = command_format("%s", library ? library : "");
    char *rest = before;
    for (const char *entry; (entry = strsep(&rest, " :"));) {
        // Two copies of the library would each take the other for the driver.
        if (strcmp(basename(entry), "libumguard.so") == 0)
            continue;
        char *longer = join(list, entry);
        free(list);
        list = longer;
    }
    environment_set("LD_PRELOAD", list);
    free(list);
    free(before);
}
