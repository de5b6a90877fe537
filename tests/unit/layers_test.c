// The folders of shim/ form layers: docs/architecture.md has their order.
#include <criterion/criterion.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "tests/support/process.h"

static const struct {
    const char *folder, *may_include;
} layers[] = {
    {"include", ""},
    {"base", ""},
    {"signal", "base"},
    {"driver", "base"},
    {"stack", "base signal"},
    {"model", "base"},
    {"gate", "base signal"},
    {"report", "base stack"},
    {"guard", "base signal driver stack model gate report"},
    {"touch", "base signal stack model gate report guard"},
    {"cuda", "base signal driver stack model gate report guard touch"},
    {"observers", "include base stack report guard"},
};

static const char *allowed_in(const char *path)
{
    for (size_t i = 0; i < sizeof layers / sizeof *layers; i++)
        if (strstr(path + strlen(source_path("")), format("shim/%s/", layers[i].folder)))
            return format(" %s %s ", layers[i].folder, layers[i].may_include);
    cr_assert_fail("%s is in no layer", path);
    return NULL;
}

Test(layers, each_folder_includes_only_those_below_it)
{
    static const char directive[] = "#include \"";
    glob_t files;
    cr_assert_eq(glob(source_path("shim/*/*.[ch]"), 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *path = files.gl_pathv[i];
        const char *allowed = allowed_in(path);
        for (const char *text = read_file(path); (text = strstr(text, directive));) {
            char folder[32] = "";
            text += strlen(directive);
            // Those headers are shared with the device's code, and include nothing.
            if (strncmp(text, "kernels/", strlen("kernels/")) == 0)
                continue;
            cr_expect(sscanf(text, "shim/%31[a-z]/", folder) == 1 && strstr(allowed, format(" %s ", folder)),
                      "%s includes %.*s", path, (int)strcspn(text, "\""), text);
        }
    }
    globfree(&files);
}
