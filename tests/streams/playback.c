#include "playback.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/command/command.h"

struct reader {
    struct playback *playback;
    const struct script *script;
    int step;
    const char *handles[MOST_STEPS]; // of each step's stream
};

// -1 if no frame is a site's.
static int site_in(json_t *record, const char *side)
{
    size_t index;
    json_t *frame;
    json_array_foreach(json_object_get(json_object_get(record, side), "stack"), index, frame) {
        const char *function = json_string_value(json_object_get(frame, "function"));
        if (function && strncmp(function, "site_", strlen("site_")) == 0)
            return (int)strtol(function + strlen("site_"), NULL, 10);
    }
    return -1;
}

static bool has(json_t *record, const char *path, const char *value)
{
    return value && strcmp(json_at(record, path), value) == 0;
}

static bool names_stream_of(const struct reader *reader, json_t *record, const char *path, int step)
{
    enum stream_kind kind = reader->script->streams[reader->script->steps[step].stream];
    return has(record, format("%s.kind", path), stream_kind_name(kind)) &&
           (kind < BLOCKING_STREAM || has(record, format("%s.handle", path), reader->handles[step]));
}

static bool frees(const struct script *script, int site)
{
    return site < MOST_STEPS && script->steps[site].parts.list[0].kind == PART_FREE;
}

static const char *read_finding(struct reader *reader, json_t *record)
{
    struct playback *playback = reader->playback;
    struct report report = {.reason = has(record, "reason", "batch")   ? WITHIN_BATCH
                                      : has(record, "reason", "graph") ? WITHIN_GRAPH
                                                                       : BETWEEN_STREAMS,
                            .earlier = site_in(record, "launch"),
                            .later = site_in(record, "touch"),
                            .during = reader->step};
    int last = report.reason == WITHIN_GRAPH ? SITES - 1 : reader->step;
    int first = report.reason == WITHIN_GRAPH ? MOST_STEPS : 0;
    if (report.earlier < first || report.later < first || report.earlier > last || report.later > last)
        return "a report's stacks are not those of two operations";
    if (!has(record, "kind", frees(reader->script, report.later) ? "early-free" : "stream-race"))
        return format("a report is of the kind %s", json_at(record, "kind"));
    if (!has(record, "fix_steps.0.action", ARGS("wait", "split-batch", "add-dependency")[report.reason]))
        return "a Fix is of the wrong kind";
    if (report.reason == BETWEEN_STREAMS && !(names_stream_of(reader, record, "fix_steps.0.stream", report.later) &&
                                              names_stream_of(reader, record, "fix_steps.0.for", report.earlier)))
        return "a Fix names the wrong streams";
    // Pooled memory may be gone by the time that its kernels are judged.
    report.offset = json_object_get(record, "allocation") ? (int)(strtoul(json_at(record, "touch.address"), NULL, 16) -
                                                                  strtoul(json_at(record, "allocation.base"), NULL, 16))
                                                          : -1;
    cr_assert_lt(playback->count, MOST_REPORTS);
    playback->reports[playback->count++] = report;
    playback->description =
        format("%sduring step %d: %d and %d, at offset %d: %s\n", playback->description, report.during, report.earlier,
               report.later, report.offset, json_at(record, "title"));
    return NULL;
}

static void read_record(struct reader *reader, json_t *record)
{
    struct playback *playback = reader->playback;
    if (json_object_get(record, "step")) {
        reader->step = (int)json_integer_value(json_object_get(record, "step"));
        if (json_object_get(record, "handle"))
            reader->handles[reader->step] = format("%s", json_at(record, "handle"));
    } else if (has(record, "type", "finding")) {
        const char *fault = read_finding(reader, record);
        playback->fault = fault ? format("%s:\n%s", fault, json_at(record, "text")) : playback->fault;
    } else if (has(record, "type", "summary") && json_object_get(record, "unchecked")) {
        playback->hidden_order = strstr(json_at(record, "unchecked"), "\"hidden-order\"");
    }
}

static const struct setup *setup_for(unsigned long seed)
{
    const struct setup *setups = test_setups();
    size_t count = 1;
    while (setups[count].device)
        count++;
    return &setups[seed % count];
}

void play_script(struct playback *playback, const struct script *script, unsigned long seed, const char *options)
{
    const char *path = scratch_path("script"), *records = scratch_path("records");
    FILE *file = fopen(path, "w");
    cr_assert(file && fwrite(script, sizeof *script, 1, file) == 1 && fclose(file) == 0);
    unlink(records);

    // A run with no error has a summary only under `umguard run`. This witness is out of reach, but has that effect.
    const struct setup *setup = setup_for(seed);
    const char *schedule = seed % 5 ? format("%lu", seed) : "lazy";
    *playback = (struct playback){0};
    playback->outcome = process_run(
        &(struct process){.argv = ARGS(build_path("tests/streams/player"), path, records),
                          .device = setup->device,
                          .options = format("gate=%s,budget=off,json_path=%s,%s", setup->gate, records, options),
                          .env = ARGS(format("UMGUARD_SIM_SEED=%s", schedule), "UMGUARD_WITNESS=-1.0")});
    playback->description =
        format("%s, on %s with gate=%s and the schedule %s: status %d, signal %d\n", options, setup->device,
               setup->gate, schedule, playback->outcome.status, playback->outcome.signal);

    struct reader reader = {.playback = playback, .script = script};
    char *rest;
    for (char *line = strtok_r(read_file(records), "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        json_t *record = parse_json(line);
        read_record(&reader, record);
        json_decref(record);
    }
    if (playback->hidden_order)
        playback->description = format("%sthe gap hidden-order is counted\n", playback->description);
}

bool playback_has_values(const struct playback *playback, const struct memories *memories)
{
    char text[FIRST_POOLED * (2 * MEMORY_SIZE + 1) + 1], *end = text;
    for (int memory = 0; memory < FIRST_POOLED; memory++)
        for (int i = 0; i < MEMORY_SIZE; i++)
            end += sprintf(end, "%02x%s", memories->bytes[memory][i], i == MEMORY_SIZE - 1 ? "\n" : "");
    return strcmp(playback->outcome.out, text) == 0;
}
