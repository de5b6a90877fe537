#include "tools/umguard/report/source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/report/uri.h"

struct sources sources_start(const char *root)
{
    return (struct sources){root, command_need_memory(json_object()), command_need_memory(json_object())};
}

void sources_free(struct sources *sources)
{
    json_decref(sources->places);
    json_decref(sources->lines);
}

static const json_t *place_of(struct sources *sources, const struct merged_frame *frame)
{
    bool absolute = *frame->file == '/';
    char *name = command_format("%s\n%s", frame->file, frame->module && !absolute ? frame->module : "");
    json_t *place = json_object_get(sources->places, name);
    if (!place) {
        char *path = uri_locate_source(sources->root, frame->file, frame->module);
        // The debug information of a distribution's libraries has relative paths too.
        bool below = uri_path_below(sources->root, path) && (absolute || access(path, F_OK) == 0);
        place = command_need_memory(json_pack("[o, b]", json_string_nocheck(path), below));
        json_object_set_new(sources->places, name, place);
        free(path);
    }
    free(name);
    return place;
}

const char *source_path(struct sources *sources, const struct merged_frame *frame)
{
    return json_string_value(json_array_get(place_of(sources, frame), 0));
}

bool source_is_below_root(struct sources *sources, const struct merged_frame *frame)
{
    return frame->file && json_is_true(json_array_get(place_of(sources, frame), 1));
}

static json_t *lines_read(const char *path)
{
    json_t *lines = command_need_memory(json_array());
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!file)
        return lines;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) >= 0;)
        json_array_append_new(lines, json_stringn_nocheck(line, strcspn(line, "\r\n")));
    free(line);
    fclose(file);
    return lines;
}

const char *source_line(struct sources *sources, const struct merged_frame *frame)
{
    if (!source_is_below_root(sources, frame) || frame->line < 1)
        return NULL;
    const char *path = source_path(sources, frame);
    if (!json_object_get(sources->lines, path))
        json_object_set_new_nocheck(sources->lines, path, lines_read(path));
    return json_string_value(json_array_get(json_object_get(sources->lines, path), (size_t)frame->line - 1));
}

const struct merged_frame *source_choose_frame(struct sources *sources, struct merged_stack stack,
                                               const struct merged_frame *otherwise)
{
    for (size_t i = 0; i < stack.count; i++)
        if (!stack.frame[i].library && source_is_below_root(sources, &stack.frame[i]))
            return &stack.frame[i];
    if (otherwise && (otherwise->file || otherwise->module))
        return otherwise;
    for (size_t i = 0; i < stack.count; i++)
        if (stack.frame[i].file || stack.frame[i].module)
            return &stack.frame[i];
    return NULL;
}
