#include "tests/command/command.h"

#include <stdio.h>
#include <stdlib.h>

const char *full_device(void)
{
    return testing_on_gpu() ? "gpu" : "full";
}

void need_program(const char *name)
{
    if (RUN("sh", "-c", "command -v \"$0\"", name).status != 0)
        cr_skip_test("%s is not installed", name);
}

char *succeed(const char *const *argv)
{
    struct outcome outcome = process_run(&(struct process){.argv = argv});
    EXPECT_STATUS(outcome, 0);
    return outcome.out;
}

const char *scratch_file(const char *name, const char *content)
{
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "w");
    cr_assert(file && fputs(content, file) >= 0 && fclose(file) == 0, "cannot write %s", path);
    return path;
}

const char *marked_place(const char *name, const char *mark)
{
    char *source = read_file(source_path(format("tests/command/programs/%s", name)));
    char *place = strstr(source, format("// %s", mark));
    cr_assert(place, "%s has no '%s'", name, mark);
    *place = '\0';
    return format("%s:%zu", name, count_of(source, "\n") + 1);
}

json_t *parse_json(const char *text)
{
    json_error_t error;
    json_t *value = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    cr_assert(value, "%s in:\n%s", error.text, text);
    return value;
}

const char *json_at(json_t *value, const char *path)
{
    for (const char *step = path; *step;) {
        int length = (int)strcspn(step, ".");
        value = json_is_array(value) ? json_array_get(value, strtoul(step, NULL, 10))
                                     : json_object_get(value, format("%.*s", length, step));
        cr_assert(value, "there is nothing at %s", path);
        step += length + (step[length] == '.');
    }
    return json_is_string(value) ? json_string_value(value) : json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
}
