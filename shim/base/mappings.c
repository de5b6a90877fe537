#include "shim/base/mappings.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "shim/base/system.h"

// A line begins "START-END rwxs", with a dash for each right that is lacking, and "p" for a private mapping.
static void visit_line(const char *line, mapping_visitor *visit, void *argument)
{
    char *rest;
    uintptr_t start = strtoul(line, &rest, 16);
    uintptr_t end = strtoul(rest + 1, &rest, 16);
    visit(&(struct mapping){{start, end}, rest[2] == 'w', rest[4] == 's', strchrnul(rest, '/')}, argument);
}

bool mappings_visit_with_paths(mapping_visitor *visit, void *argument, char *line, size_t line_size)
{
    long file = system_call(SYS_openat, (long)AT_FDCWD, "/proc/self/maps", (long)(O_RDONLY | O_CLOEXEC));
    if (file < 0)
        return false;
    char chunk[1024];
    size_t length = 0;
    long count;
    while ((count = system_call(SYS_read, file, chunk, sizeof chunk)) > 0) {
        for (long i = 0; i < count; i++) {
            if (chunk[i] == '\n') {
                line[length] = '\0';
                visit_line(line, visit, argument);
                length = 0;
            } else if (length < line_size - 1) {
                line[length++] = chunk[i];
            }
        }
    }
    system_call(SYS_close, file);
    return count == 0;
}

bool mappings_visit(mapping_visitor *visit, void *argument)
{
    char line[40];
    return mappings_visit_with_paths(visit, argument, line, sizeof line);
}
