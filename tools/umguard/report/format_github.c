// GitHub Actions' workflow commands, which a runner turns into annotations on a pull request's lines.
//
// A runner takes a line that starts with "::" for a command, and also any other line with "##[" in it. So every line
// here is one whole command, and users' text stands only inside one, escaped.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/common/printable.h"
#include "tools/umguard/report/format.h"
#include "tools/umguard/report/source.h"
#include "tools/umguard/report/uri.h"
#include "tools/umguard/syncs/source_file.h"
#include "tools/umguard/syncs/syncs.h"

// A runner cuts a longer message.
enum { LONGEST_MESSAGE = 4000 };

// `special` is what else would end the text. Other control characters become \xNN.
static void put_escaped(const char *text, const char *special)
{
    for (size_t length; *text; text += length) {
        length = strcspn(text, "\n");
        char *line = command_need_memory(strndup(text, length));
        char *printable = printable_copy(line);
        for (const char *at = printable; *at; at++)
            printf(*at == '%' || strchr(special, *at) ? "%%%02X" : "%c", *at);
        length += text[length] == '\n';
        fputs(text[length] ? "%0A" : "", stdout);
        free(printable);
        free(line);
    }
}

// `frame` may be NULL. Unless its file is in the checkout, the annotation is on the whole run.
static void annotate(const char *level, struct sources *sources, const struct merged_frame *frame, const char *title,
                     const char *message)
{
    printf("::%s title=umguard%%3A ", level);
    put_escaped(title, ":,");
    if (frame && source_is_below_root(sources, frame)) {
        fputs(",file=", stdout);
        put_escaped(uri_path_below(sources->root, source_path(sources, frame)), ":,");
        if (frame->line > 0)
            printf(",line=%lld", frame->line);
    }
    fputs("::", stdout);
    put_escaped(message, "");
    putchar('\n');
}

static void annotate_site(struct sources *sources, const struct merged_site *site)
{
    const struct merged_finding *finding = site->finding;
    const struct merged_frame *frame = source_choose_frame(sources, finding->stacks[PART_TOUCH], &finding->location);
    // The whole report if it fits, since a cut one would lose its fix.
    char *report =
        strlen(finding->text) < LONGEST_MESSAGE
            ? command_format("%s", finding->text)
            : command_format("%s\n%s.\n%s\nFix: %s\n", site->summary, finding->title, finding->cause, finding->fix);
    char *frequency = format_frequency(site);
    char *message = command_format("%s%s", report, frequency);
    annotate(site->standing == STANDING_ERROR ? "error" : "warning", sources, frame, finding->title, message);
    free(frequency);
    free(message);
    free(report);
}

static void annotate_removable(struct sources *sources, const json_t *verdict)
{
    struct merged_frame frame = {.file = text_in(verdict, "file"),
                                 .line = (json_int_t)(source_index_of(text_in(verdict, "place")) + 1)};
    char *message =
        command_format("The sync at %s can go, for the paths that were run: %s.%s", text_in(verdict, "place"),
                       text_in(verdict, "why") ? text_in(verdict, "why") : "nothing depends on it",
                       true_in(verdict, "before_clock") ? " But a timing may depend on it." : "");
    annotate("notice", sources, &frame, "removable sync", message);
    free(message);
}

void format_github(const struct format_input *input)
{
    const struct merge *merge = input->merge;
    struct sources sources = sources_start(input->source_root);
    // GitHub shows only a step's first few annotations of each level, so these come before the other warnings.
    if (merge->lost_coverage)
        annotate("warning", &sources, NULL, "lost coverage", "Some touches went unchecked.");
    if (merge->cut_records)
        annotate("warning", &sources, NULL, "cut-off records", "Some records were cut off, and are left out.");
    for (size_t i = 0; i < merge->site_count && merge->sites[i].finding; i++)
        annotate_site(&sources, &merge->sites[i]);

    const char *message = NULL;
    const json_t *value = NULL;
    json_object_foreach(merge->notices, message, value)
        annotate(json_is_true(value) ? "warning" : "notice", &sources, NULL, "notice", message);
    size_t index = 0;
    json_array_foreach(merge->syncs, index, value)
        if (!merge->syncs_failed && !syncs_stays(text_in(value, "verdict")) && !text_in(value, "library_place"))
            annotate_removable(&sources, value);
    sources_free(&sources);
}
