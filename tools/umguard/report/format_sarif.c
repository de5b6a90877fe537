// SARIF 2.1.0, the OASIS format that code-scanning services take. Section numbers are the standard's.
// GitHub's code scanning asks for more fields than the standard does, and refuses a whole file for one result that has
// no place in a file.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/common/hash.h"
#include "tools/umguard/common/printable.h"
#include "tools/umguard/report/format.h"
#include "tools/umguard/report/source.h"
#include "tools/umguard/report/uri.h"

#define SCHEMA "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
#define ROOT_ID "SRCROOT"

// GitHub takes 10 MB once compressed, and does not show stacks. Past this many frames, results go without them.
enum { MOST_FRAMES = 20000 };

#define LIMITED "A limited device is a Jetson, a GPU under WSL2, or one from before Pascal."
#define SYNC_HELP "Synchronize with the work that the message names before the host touches or frees the memory."

static const struct {
    const char *kind;
    const char *description;
    const char *help;
} rules[] = {
    {"illegal-read", "The host reads managed memory while the GPU is active, which crashes on a limited device.",
     SYNC_HELP},
    {"illegal-write", "The host writes managed memory while the GPU is active, which crashes on a limited device.",
     SYNC_HELP},
    {"unspecified-read", "The host reads memory at a time when NVIDIA's manuals may not allow it.", SYNC_HELP},
    {"unspecified-write", "The host writes memory at a time when NVIDIA's manuals may not allow it.", SYNC_HELP},
    {"pinned-read", "The host reads pinned memory that a download is still writing.", SYNC_HELP},
    {"pinned-write", "The host writes pinned memory that a copy is still using.", SYNC_HELP},
    {"pinned-free", "The program frees or unregisters pinned memory that a copy is still using.", SYNC_HELP},
    {"stream-race", "Two operations on the GPU use the same bytes, one writes them, and nothing orders the two.",
     "Make the later operation wait for the earlier one, as the message says."},
    {"early-free", "Memory is freed in one stream while work in another may still use it.",
     "Make the stream of the free wait for that work."},
    {"dead-frame", "A graph copies a local variable of a function that has returned.",
     "Keep the data in memory that lasts for as long as the graph."},
    {"changed-source", "The pageable source of a batch copy changes before the copy is complete.",
     "Leave the source alone until a sync with the copy's stream."},
    {"wrong-attachment", "A kernel is given managed memory that its stream cannot see on a limited device.",
     "Attach the allocation globally, or to the kernel's stream, before the launch."},
    {"use-after-free", "The host touches managed memory that was freed.",
     "Keep the allocation, and the context that made it, until after its last touch."},
    {"refused-call", "The program makes a CUDA call that fails on a limited device.",
     "Make the call only where the device has concurrent managed access, or as the message says."},
};

static const char *const part_descriptions[PART_COUNT] = {
    [PART_TOUCH] = "The touch or call",
    [PART_LAUNCH] = "The earlier work",
    [PART_ALLOCATION] = "The allocation",
    [PART_MISSED_SYNC] = "A sync that did not cover the work",
    [PART_FREE] = "The free",
};

struct writer {
    struct sources sources;
    json_t *line_hashes; // how many results have had each
    size_t frames;       // in the stacks of the results so far
};

static json_t *take_string(char *text)
{
    json_t *string = json_string(text);
    free(text);
    return string;
}

// Braces would mark placeholders (3.11.5) and "[...](" a link (3.11.6), and C++ names hold both. `links` is kept as it
// is.
static json_t *make_linked_message(const char *text, const char *links)
{
    char *printable = printable_copy(text);
    char *escaped = command_need_memory(malloc(2 * strlen(printable) + strlen(links) + 1));
    char *end = escaped;
    for (const char *at = printable; *at; at++) {
        if (*at == '{' || *at == '}')
            *end++ = *at;
        *end++ = *at;
        if (at[0] == ']' && at[1] == '(')
            *end++ = ' ';
    }
    stpcpy(end, links);
    free(printable);
    return json_pack("{s:o}", "text", take_string(escaped));
}

static json_t *make_message(const char *text)
{
    return make_linked_message(text, "");
}

// NULL for a frame with neither a file nor a module.
static json_t *make_artifact(struct sources *sources, const struct merged_frame *frame)
{
    if (!frame->file && !frame->module)
        return NULL;
    const char *path = source_path(sources, frame->file ? frame : &(struct merged_frame){.file = frame->module});
    const char *below = uri_path_below(sources->root, path);
    return below ? json_pack("{s:o, s:s}", "uri", take_string(uri_encode("", below, "")), "uriBaseId", ROOT_ID)
                 : json_pack("{s:o}", "uri", take_string(uri_encode("file://", path, "")));
}

static json_t *make_address(const struct merged_frame *frame)
{
    char *name = frame->module ? command_format("%s+%s", basename(frame->module), frame->offset)
                               : command_format("%s", frame->offset);
    return json_pack("{s:o}", "fullyQualifiedName", take_string(name));
}

// Takes `region`, which may be NULL.
static json_t *make_location(struct sources *sources, const struct merged_frame *frame, json_t *region)
{
    return json_pack(
        "{s:{s:o*, s:o*, s:o*}, s:o*}", "physicalLocation", "artifactLocation", make_artifact(sources, frame), "region",
        region, "address", frame->file ? NULL : make_address(frame), "logicalLocations",
        frame->function ? json_pack("[{s:s, s:s}]", "fullyQualifiedName", frame->function, "kind", "function") : NULL);
}

// The whole line where it can be read, else its start. A binary counts as one line.
static json_t *make_whole_region(struct sources *sources, const struct merged_frame *frame)
{
    json_int_t line = frame->file && frame->line > 0 ? frame->line : 1;
    json_int_t end = 1;
    for (const char *at = source_line(sources, frame); at && *at; at++)
        end += (*at & 0xc0) != 0x80;
    return json_pack("{s:I, s:i, s:I, s:I}", "startLine", line, "startColumn", 1, "endLine", line, "endColumn", end);
}

static json_t *make_stack(struct sources *sources, struct merged_stack stack, const char *description)
{
    json_t *frames = json_array();
    for (const struct merged_frame *frame = stack.frame; frame < stack.frame + stack.count; frame++) {
        json_t *region = frame->file && frame->line > 0 ? json_pack("{s:I}", "startLine", frame->line) : NULL;
        json_array_append_new(frames, json_pack("{s:o, s:s*}", "location", make_location(sources, frame, region),
                                                "module", frame->module));
    }
    return json_pack("{s:o, s:o}", "message", make_message(description), "frames", frames);
}

static json_t *make_stacks(struct writer *writer, const struct merged_finding *finding)
{
    for (enum part part = 0; part < PART_COUNT; part++)
        writer->frames += finding->stacks[part].count;
    if (writer->frames > MOST_FRAMES)
        return NULL;
    json_t *stacks = json_array();
    for (enum part part = 0; part < PART_COUNT; part++)
        if (finding->stacks[part].count)
            json_array_append_new(stacks, make_stack(&writer->sources, finding->stacks[part], part_descriptions[part]));
    return stacks;
}

// Also appends to `links`, since GitHub shows only the related locations that the message links to.
static json_t *make_related(struct sources *sources, const struct merged_finding *finding, char *links)
{
    json_t *related = json_array();
    for (enum part part = PART_TOUCH + 1; part < PART_COUNT; part++) {
        const struct merged_frame *frame = source_choose_frame(sources, finding->stacks[part], NULL);
        if (!frame)
            continue;
        json_t *location = make_location(sources, frame, make_whole_region(sources, frame));
        json_object_set_new(location, "id", json_integer(part));
        json_object_set_new(location, "message", make_message(part_descriptions[part]));
        json_array_append_new(related, location);
        links += sprintf(links, " [%s](%u).", part_descriptions[part], part);
    }
    return related;
}

// GitHub follows an alert from commit to commit by this, so it is of the line's text and not of its number.
static json_t *make_line_hash(struct writer *writer, const struct merged_site *site, const struct merged_frame *frame)
{
    const char *line = source_line(&writer->sources, frame);
    char *text = line ? command_format("%s %s %s %s", site->finding->kind, basename(frame->file),
                                       frame->function ? frame->function : "", line + strspn(line, " \t"))
                      : command_format("%s", site->id);
    char *hash = command_format("%016" PRIx64, hash_text(text));
    json_int_t number = json_integer_value(json_object_get(writer->line_hashes, hash)) + 1;
    json_object_set_new(writer->line_hashes, hash, json_integer(number));
    json_t *numbered = take_string(command_format("%s:%lld", hash, number));
    free(hash);
    free(text);
    return numbered;
}

static json_t *make_result(struct writer *writer, const struct merged_site *site)
{
    struct sources *sources = &writer->sources;
    const struct merged_finding *finding = site->finding;
    const struct merged_frame *frame = source_choose_frame(sources, finding->stacks[PART_TOUCH], &finding->location);
    const struct merged_frame program = {.file = finding->program && *finding->program ? finding->program : "unknown"};
    frame = frame ? frame : &program;

    char links[PART_COUNT * 64] = "";
    json_t *related = make_related(sources, finding, links);
    char *text = command_format("%s. %s Fix: %s", finding->title, finding->cause, finding->fix);
    json_t *result =
        json_pack("{s:s, s:s, s:o, s:[o], s:{s:o, s:s}, s:I, s:{s:I}, s:o*, s:o}", "ruleId", finding->kind, "level",
                  site->standing == STANDING_ERROR ? "error" : "warning", "message", make_linked_message(text, links),
                  "locations", make_location(sources, frame, make_whole_region(sources, frame)), "partialFingerprints",
                  "primaryLocationLineHash", make_line_hash(writer, site, frame), "umguardSite/v1", site->id,
                  "occurrenceCount", site->count > 0 ? site->count : 1, "properties", "processes",
                  (json_int_t)site->processes, "stacks", make_stacks(writer, finding), "relatedLocations", related);
    free(text);
    return command_need_memory(result);
}

static json_t *make_tool(void)
{
    json_t *descriptions = json_array();
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++) {
        char *full =
            command_format("%s%s", rules[i].description, strstr(rules[i].description, "limited") ? " " LIMITED : "");
        json_array_append_new(descriptions, json_pack("{s:s, s:o, s:o, s:o}", "id", rules[i].kind, "shortDescription",
                                                      make_message(rules[i].description), "fullDescription",
                                                      make_message(full), "help", make_message(rules[i].help)));
        free(full);
    }
    return json_pack("{s:{s:s, s:s, s:o}}", "driver", "name", "umguard", "semanticVersion", UMGUARD_VERSION, "rules",
                     descriptions);
}

static void add_notification(json_t *notifications, bool incomplete, const char *text)
{
    json_array_append_new(notifications, json_pack("{s:s, s:o}", "level", incomplete ? "warning" : "note", "message",
                                                   make_message(text)));
}

static json_t *make_invocation(const struct merge *merge, bool stacks_left_out)
{
    json_t *notifications = json_array();
    const char *message = NULL;
    const json_t *lost_coverage = NULL;
    json_object_foreach(merge->notices, message, lost_coverage)
        add_notification(notifications, json_is_true(lost_coverage), message);
    if (merge->lost_coverage)
        add_notification(notifications, true, "Some touches went unchecked.");
    if (merge->cut_records)
        add_notification(notifications, true, "Some records were cut off, and are left out.");
    if (stacks_left_out)
        add_notification(notifications, false, "The rarer sites have no stacks, to keep the file small.");
    return json_pack("{s:b, s:o}", "executionSuccessful", true, "toolExecutionNotifications", notifications);
}

// Takes the value.
static void put_json(const char *before, json_t *value)
{
    char *text = command_need_memory(json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII));
    printf("%s%s", before, text);
    free(text);
    json_decref(value);
}

// A result at a time, each on a line, so that they are never all in memory.
void format_sarif(const struct format_input *input)
{
    const struct merge *merge = input->merge;
    struct writer writer = {.sources = sources_start(input->source_root), .line_hashes = json_object()};
    put_json("{\"$schema\":\"" SCHEMA "\",\"version\":\"2.1.0\",\"runs\":[{\n\"tool\":", make_tool());
    put_json(",\n\"originalUriBaseIds\":",
             json_pack("{s:{s:o}}", ROOT_ID, "uri", take_string(uri_encode("file://", input->source_root, "/"))));
    printf(",\n\"columnKind\":\"unicodeCodePoints\",\n\"results\":[");
    for (size_t i = 0; i < merge->site_count && merge->sites[i].finding; i++)
        put_json(i ? ",\n" : "\n", make_result(&writer, &merge->sites[i]));
    put_json("],\n\"invocations\":[", make_invocation(merge, writer.frames > MOST_FRAMES));
    puts("]}]}");
    json_decref(writer.line_hashes);
    sources_free(&writer.sources);
}
