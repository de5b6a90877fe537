#include "repair.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

// As a line would name it. Each thread has a stream called "thread".
struct stream {
    const char *name;
    int thread;
};

struct repair {
    struct draft *draft;
    const struct log *log;
    struct line blamed;
    int last_after; // the id of the line that the next step "after" goes behind
    const char *fault;
};

const char *field(const json_t *object, const char *key)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value ? value : "";
}

static bool same(const char *first, const char *second)
{
    return strcmp(first, second) == 0;
}

static bool starts(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static const char *word_of(const char *text, int index)
{
    while (index--)
        text = strchr(text, ' ') + 1;
    return format("%.*s", (int)strcspn(text, " "), text);
}

void draft_start(struct draft *draft, const struct program *program)
{
    int destroyed['z' + 1] = {0};
    draft->count = program->count;
    draft->next_id = PROGRAM_STEPS;
    for (int i = 0; i < program->count; i++) {
        struct line *line = &draft->lines[i];
        *line = (struct line){.id = i, .text = ""};
        char *rest, *text = (char *)format("%s", program->steps[i].text);
        for (const char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
            if (!word[1] && strchr("stnm", *word)) {
                int *count = &destroyed[(int)*word];
                word = format("%s%d", word, *count);
                *count += same(line->text, "destroy");
            }
            if (*word == '@')
                line->thread = word[1] - '0';
            else
                line->text = *line->text ? format("%s %s", line->text, word) : word;
        }
    }
}

const char *draft_text(const struct draft *draft)
{
    const char *text = "";
    for (const struct line *line = draft->lines; line < draft->lines + draft->count; line++)
        text = format("%s%s%s -> %d; ", text, line->thread ? format("@%d ", line->thread) : "", line->text, line->id);
    return text;
}

static int index_of(const struct draft *draft, int id)
{
    int index = 0;
    while (index < draft->count && draft->lines[index].id != id)
        index++;
    return index;
}

// The nearest line from `index` on, in that direction, that starts so; or -1.
static int search(const struct draft *draft, int index, int direction, const char *start)
{
    for (; index >= 0 && index < draft->count; index += direction)
        if (starts(draft->lines[index].text, start))
            return index;
    return -1;
}

const struct line *draft_blamed(const struct draft *draft, const struct log *log)
{
    int index = index_of(draft, (int)strtol(log->ended_in->verdict, NULL, 10));
    cr_assert(index < draft->count, "%s", log->description);
    return &draft->lines[index];
}

// Returns its id.
static int insert(struct draft *draft, int index, int thread, const char *text)
{
    cr_assert_lt(draft->count, DRAFT_LINES);
    memmove(&draft->lines[index + 1], &draft->lines[index], (size_t)(draft->count++ - index) * sizeof *draft->lines);
    draft->lines[index] = (struct line){draft->next_id, thread, text};
    return draft->next_id++;
}

static int destruction_of(const struct draft *draft, const char *stream)
{
    int index = -1;
    do
        index = search(draft, index + 1, 1, "destroy ");
    while (index >= 0 && !same(word_of(draft->lines[index].text, 1), stream));
    return index < 0 ? draft->count : index;
}

// The name that had this handle last, or the one that had it `age` names before that.
static const char *name_of(const struct log *log, const char *handle, int age)
{
    for (size_t i = log->name_count; i--;)
        if (same(word_of(log->names[i], 1), handle) && age-- == 0)
            return word_of(log->names[i], 0);
    return NULL;
}

static bool was_destroyed(const struct log *log, const char *stream)
{
    for (const struct logged_step *step = log->steps; step <= log_last(log); step++)
        if (strstr(step->text, "destroy ") && same(strrchr(step->text, ' ') + 1, stream))
            return true;
    return false;
}

// Several destroyed streams may have had one handle, and all of the player's work is at one frame. So a step is taken
// for each that fits: `choice` counts them. The name is NULL when there are no more.
static struct stream stream_of(const struct repair *repair, const json_t *stream, int choice)
{
    const char *kind = field(stream, "kind");
    struct stream found = {.thread = repair->blamed.thread};
    if (same(kind, "legacy") || same(kind, "per-thread")) {
        const char *thread =
            name_of(repair->log, format("%lld", json_integer_value(json_object_get(stream, "thread"))), 0);
        found.thread = thread ? thread[1] - '0' : found.thread;
        found.name = choice ? NULL : thread ? "thread" : "0";
        return found;
    }
    for (int age = 0; (found.name = name_of(repair->log, field(stream, "handle"), age)); age++)
        if (strchr(same(kind, "blocking") ? "st" : "nm", *found.name) &&
            was_destroyed(repair->log, found.name) == json_is_true(json_object_get(stream, "destroyed")) &&
            choice-- == 0)
            break;
    return found;
}

static void put(struct repair *repair, const char *when, struct stream stream, const char *text)
{
    struct draft *draft = repair->draft;
    int index = index_of(draft, repair->blamed.id);
    bool after = same(when, "after-callback") || same(when, "after-launch");
    if (after)
        index = index_of(draft, repair->last_after) + 1;
    else if (same(when, "before-capture"))
        index = search(draft, index, -1, "capture ");
    else if (same(when, "before-destroy"))
        index = destruction_of(draft, stream.name);
    else if (!same(when, "before-touch") && !same(when, "before-callback") && !same(when, "before-launch"))
        index = -1;

    if (index < 0 || index > destruction_of(draft, stream.name)) {
        repair->fault = format("'%s' cannot go %s", text, when);
        return;
    }
    int id = insert(draft, index, stream.thread, text);
    repair->last_after = after ? id : repair->last_after;
}

static void wait_for(struct repair *repair, const char *when, struct stream waiter, struct stream leader)
{
    const char *event = format("fix%d", repair->draft->next_id);
    int end = destruction_of(repair->draft, leader.name);
    put(repair, end < index_of(repair->draft, repair->blamed.id) ? "before-destroy" : when, leader,
        format("record %s %s", leader.name, event));
    put(repair, when, waiter, format("wait %s %s", waiter.name, event));
}

static const char *memory_launched(const struct repair *repair)
{
    const struct draft *draft = repair->draft;
    int index = index_of(draft, repair->blamed.id);
    if (starts(repair->blamed.text, "graph "))
        index = search(draft, index, -1, "launch n-capture ");
    return word_of(draft->lines[index].text, 2);
}

static void step_in_stream(struct repair *repair, const json_t *step, struct stream stream)
{
    const char *action = field(step, "action"), *when = field(step, "when");
    if (same(action, "sync-stream")) {
        put(repair, when, stream, format("sync %s", stream.name));
    } else if (same(action, "attach")) {
        put(repair, when, stream,
            format("attach %s %s %s", stream.name, memory_launched(repair), field(step, "attachment")));
    } else {
        const json_t *leader = json_object_get(step, "for");
        struct stream found;
        for (int choice = 0; (found = stream_of(repair, leader, choice)).name; choice++)
            wait_for(repair, when, stream, found);
    }
}

// Out of a callback, it goes behind the program's last sync.
static void move_touch(struct repair *repair, const char *when)
{
    struct draft *draft = repair->draft;
    int index = index_of(draft, repair->blamed.id);
    struct line *line = &draft->lines[index];
    if (same(when, "after-capture")) {
        int end = search(draft, index, 1, "end-capture ");
        memmove(line, line + 1, (size_t)(end - index) * sizeof *line);
        draft->lines[end] = repair->blamed;
    } else if (starts(line->text, "hostfn ") || starts(line->text, "callback ")) {
        const char *callback = format("%s %s", word_of(line->text, 0), word_of(line->text, 1));
        insert(draft, draft->count, line->thread, line->text + strlen(callback) + 1);
        line->text = callback;
    } else {
        repair->fault = "the touch is in no callback";
    }
}

static void take_step(struct repair *repair, const json_t *step)
{
    const char *action = field(step, "action"), *when = field(step, "when");
    const json_t *stream = json_object_get(step, "stream");
    const struct stream none = {"", repair->blamed.thread};
    if (stream && stream_of(repair, stream, 0).name) {
        int count = repair->draft->count, here = index_of(repair->draft, repair->blamed.id);
        struct stream found;
        for (int choice = 0; (found = stream_of(repair, stream, choice)).name; choice++) {
            if (!strstr(when, "-callback") || destruction_of(repair->draft, found.name) > here)
                step_in_stream(repair, step, found);
        }
        if (repair->draft->count == count)
            repair->fault = format("the stream of the step '%s' is gone", action);
    } else if (same(action, "sync-event") && name_of(repair->log, field(step, "event"), 0)) {
        put(repair, when, none, format("sync-event %s", name_of(repair->log, field(step, "event"), 0)));
    } else if (same(action, "sync-device")) {
        put(repair, when, none, "sync-context");
    } else if (same(action, "move-touch")) {
        move_touch(repair, when);
    } else {
        repair->fault = format("the step '%s' does not fit this program", action);
    }
}

// A callback or a copy can overlap the work of several streams, and a run shows only one of them.
const char *draft_error(const struct draft *draft, const struct log *log, const json_t *finding)
{
    const struct repair repair = {.log = log};
    struct stream stream = {"", 0};
    if (same(field(json_object_get(finding, "touch"), "place"), "callback") ||
        same(field(finding, "kind"), "stream-race"))
        stream = stream_of(&repair, json_object_get(json_object_get(finding, "launch"), "stream"), 0);
    return format("%d %s@%d", draft_blamed(draft, log)->id, stream.name, stream.thread);
}

const char *draft_repair(struct draft *draft, const struct log *log, const json_t *finding)
{
    struct repair repair = {.draft = draft, .log = log, .blamed = *draft_blamed(draft, log)};
    repair.last_after = repair.blamed.id;
    const json_t *steps = json_object_get(finding, "fix_steps");
    for (size_t i = 0; i < json_array_size(steps) && !repair.fault; i++)
        take_step(&repair, json_array_get(steps, i));
    return repair.fault;
}
