#include "shim/observers/texts.h"

#include "shim/report/json.h"
#include "shim/report/turn.h"
#include "shim/stack/frames.h"
#include "shim/stack/names.h"
#include "shim/stack/origin.h"

void texts_name(struct text *text, const char *symbol)
{
    name_demangle(text, symbol);
}

// The function of a library through which the blamed frame made the call, or NULL.
static const char *library_called(struct frames frames, const struct frame *blamed)
{
    const struct frame *called = blamed && blamed != frames.frame ? blamed - 1 : NULL;
    if (!called || origin_of(called) >= ORIGIN_RUNTIME)
        return NULL;
    return called->function ? called->function : called->module;
}

static void add_place(struct text *json, const char *key, const struct frame *frame)
{
    char storage[512];
    struct text place = text_start(storage, sizeof storage);
    frame_print_place(&place, frame);
    json_text(json, key, place.bytes);
    text_end(&place);
}

void texts_stack(struct text *json, const struct stack *stack, const char *kernel)
{
    struct frames frames = frames_without_kernel(turn_frames_of(stack), kernel);
    char storage[512];
    struct text location = text_start(storage, sizeof storage);
    const struct frame *blamed = frames_location(frames);
    frame_print_location(&location, blamed);
    json_open(json, NULL, '{');
    json_text(json, "location", location.bytes);
    text_end(&location);

    add_place(json, "place", blamed);
    json_open(json, "callers", '[');
    for (const struct frame *frame = blamed; frame && ++frame != frames.frame + frames.count;)
        if (origin_of(frame) == ORIGIN_PROGRAM)
            add_place(json, NULL, frame);
    json_close(json, ']');
    if (blamed && blamed->file)
        json_string(json, "file", blamed->file);
    json_string(json, "library", library_called(frames, blamed));

    json_open(json, "frames", '[');
    for (const struct frame *frame = frames.frame; frame != frames.frame + frames.count; frame++) {
        json_open(json, NULL, '{');
        json_string(json, "function", frame->function);
        json_string(json, frame->file ? "file" : "module", frame->file ? frame->file : frame->module);
        // No offset where there is a line, so that all of the compiler's copies of that line are one site.
        if (frame->file)
            json_number(json, "line", frame->line);
        else
            json_address(json, "offset", frame->offset);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}
