#include "tests/python/python.h"

#include <glob.h>
#include <stdlib.h>

#define PROBE                                                                                     \
    "import sys, %s\n"                                                                            \
    "known = sys.implementation.name == 'cpython' and sys.version_info.releaselevel == 'final'\n" \
    "known = known and sys.abiflags in ('', 't') and (3, 8) <= sys.version_info < (3, 16)\n"      \
    "print(sys.executable if known == %d else '', end='')"

const char *const *pythons(bool known, const char *modules)
{
    glob_t found;
    cr_assert_eq(glob(source_path(".cache/pythons/*/bin/python"), GLOB_NOCHECK, NULL, &found), 0);
    const char **list = calloc(found.gl_pathc + 1, sizeof *list);
    cr_assert(list);
    size_t count = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *python = strchr(found.gl_pathv[i], '*') ? "python3" : found.gl_pathv[i];
        // By its own path, since python3 may be a version manager's script.
        const char *path = RUN(python, "-B", "-c", format(PROBE, modules, known)).out;
        if (*path)
            list[count++] = path;
    }
    globfree(&found);
    if (!count) {
        free(list);
        list = NULL;
        cr_skip_test("no %s Python with %s: run tools/pythons", known ? "known" : "unknown", modules);
    }
    return list;
}

const char *program(const char *name)
{
    return source_path(format("tests/python/programs/%s", name));
}

struct outcome guarded(const char *const *argv)
{
    const struct setup *setup = test_setups();
    return process_run(&(struct process){
        .argv = argv,
        .device = setup->device,
        .env = ARGS(format("UMGUARD_OPTIONS=gate=%s", setup->gate), format("PYTHONPATH=%s", program("")),
                    "PYTHONDONTWRITEBYTECODE=1", format("EXTENSION=%s", build_path("tests/python/libextension.so"))),
        .timeout = 240});
}

const char *line_of(const char *name, const char *mark)
{
    char *source = read_file(program(name));
    char *place = strstr(source, format(" %s\n", mark));
    cr_assert(place, "%s has no '%s'", name, mark);
    *place = '\0';
    return format("%s:%zu", name, count_of(source, "\n") + 1);
}
