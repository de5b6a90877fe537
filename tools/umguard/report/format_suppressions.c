#include <ctype.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/common/printable.h"
#include "tools/umguard/report/format.h"

// A line of std::copy would also hide every other caller's touches.
static bool is_in_system_header(const struct merged_frame *frame)
{
    return frame->file && strncmp(frame->file, "/usr/", strlen("/usr/")) == 0 && strstr(frame->file, "/include/");
}

static const struct merged_frame *choose_frame(const struct merged_finding *finding)
{
    struct merged_stack stack = finding->stacks[PART_TOUCH];
    for (size_t i = 0; is_in_system_header(&finding->location) && i < stack.count; i++)
        if (stack.frame[i].file && !is_in_system_header(&stack.frame[i]))
            return &stack.frame[i];
    return &finding->location;
}

// Globs have no escapes, so a wildcard stands for whatever the parser would not read back: a leading blank or quote, a
// comment sign, and a byte that the report spells \xNN.
static char *make_glob(const char *keyword, char *name)
{
    char *printable = printable_copy(name);
    char *end = printable;
    for (const char *at = printable; *at; at++) {
        if (printable_escaped_byte(at) >= 0) {
            *end++ = '*';
            at += strlen("\\xNN") - 1;
        } else {
            *end++ = *at == '#' ? '?' : *at;
        }
    }
    *end = '\0';
    bool plain_start = isalnum((unsigned char)*printable) || *printable == '_';
    char *line = command_format("%s:%s%s", keyword, plain_start ? "" : "*", printable);
    free(printable);
    free(name);
    return line;
}

// The narrowest that holds in any build folder. A function's name would also hide all that it calls.
static char *suppression_for(const struct merged_finding *finding)
{
    const struct merged_frame *frame = choose_frame(finding);
    const char *kernel = finding->kernel;
    if (frame->file && frame->line)
        return make_glob("touch", command_format("%s:%lld", basename(frame->file), frame->line));
    if (frame->module)
        return make_glob("touch", command_format("%s+%s", basename(frame->module), frame->offset));
    // Generated code has no name that lasts.
    return kernel && *kernel ? make_glob("launch", command_format("%s", kernel)) : NULL;
}

void format_suppressions(const struct format_input *input)
{
    const struct merge *merge = input->merge;
    json_t *written = json_object();
    puts("# For the option suppressions=FILE. A line hides every finding with that place in its stack.");
    for (size_t i = 0; i < merge->site_count && merge->sites[i].finding; i++) {
        const struct merged_site *site = &merge->sites[i];
        char *line = suppression_for(site->finding);
        if (!line) {
            char *summary = printable_copy(site->summary);
            warnx("warning: no suppression can name the site %s", summary);
            free(summary);
        } else if (!json_object_get(written, line)) {
            json_object_set_new(written, line, json_true());
            putchar('\n');
            printable_put_line("# %s", site->summary);
            puts(line);
        }
        free(line);
    }
    json_decref(written);
}
