#include "shim/base/mappings.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "shim/base/system.h"

// A line begins "START-END rwxs", with a dash for each right that is lacking, and "p" for a private mapping.
static void visit_line(const char *line, mapping_visitor *visit, void *argument)
{
    char *rest;
    uintptr_t start = strtoul(line, &rest, 16);
    uintptr_t end = strtoul(rest + 1, &rest, 16);
    visit(&(struct mapping){{start, end}, .writable = rest[2] == 'w', .shared = rest[4] == 's'}, argument);
}

bool mappings_visit(mapping_visitor *visit, void *argument)
{
    long file = system_call(SYS_openat, (long)AT_FDCWD, "/proc/self/maps", (long)(O_RDONLY | O_CLOEXEC));
    if (file < 0)
        return false;
    char chunk[1024];
    char line[40] = "";
    size_t length = 0;
    long count;
    while ((count = system_call(SYS_read, file, chunk, sizeof chunk)) > 0) {
        for (long i = 0; i < count; i++) {
            if (chunk[i] == '\n') {
                visit_line(line, visit, argument);
                length = 0;
            } else if (length < sizeof line - 1) {
                line[length++] = chunk[i];
            }
        }
    }
    system_call(SYS_close, file);
    return count == 0;
}
