#include "copy_program.h"

#include <string.h>

#include "oracle.h"
#include "seeds.h"
#include "tests/support/process.h"

enum { PAGE = 4096, THREADS = 3, MOST_RUNS = 2 };

static const char *const stream_names[ORACLE_STREAMS] = {"0", "s", "t", "n", "m"};
static const char block_names[ORACLE_BLOCKS] = {'p', 'q', 'r', 'v'};

struct generator {
    uint64_t random;
    struct copy_program *program;
    struct oracle oracle;
    int threads, block_count;
    size_t sizes[ORACLE_BLOCKS];
    const struct copy_step *copies[MOST_COPIES];
    size_t sink_used;
    // A program has flags or runs, not both: any kernel may set a flag whose address was uploaded, so after a run the
    // verdict would depend on how far the copies had come.
    bool jumps, flags;
    int runs_left, flags_set;
    copies plain[ORACLE_STREAMS]; // each stream's own, but for those in graphs
};

static int below(struct generator *g, int limit)
{
    return random_below(&g->random, limit);
}

static size_t between(struct generator *g, size_t least, size_t most)
{
    return least + (size_t)below(g, (int)(most - least + 1));
}

#define PICK(g, ...) \
    ((const char *const[]){__VA_ARGS__})[below(g, sizeof(const char *[]){__VA_ARGS__} / sizeof(char *))]

static struct copy_step *emit(struct generator *g, struct copy_step step)
{
    int thread = below(g, g->threads);
    step.text = thread ? format("@%d %s", thread, step.text) : step.text;
    g->program->steps[g->program->count] = step;
    return &g->program->steps[g->program->count++];
}

static void emit_text(struct generator *g, const char *text)
{
    emit(g, (struct copy_step){.text = text});
}

static struct layout row_of(size_t offset, size_t size)
{
    return (struct layout){offset, size, 1, size, 1, 1};
}

static void make_block(struct generator *g)
{
    int block = g->block_count++;
    g->sizes[block] = below(g, 2) ? between(g, 64, 512) : between(g, 513, LARGEST_BLOCK);
    const char *kind = PICK(g, "alloc-host", "host-alloc", "host-alloc", "register", "pool");
    emit_text(g, format("block %c %s %zu", block_names[block], kind, g->sizes[block]));
}

// With no offset. False if it does not fit.
static bool choose_layout(struct generator *g, int dimensions, size_t room, struct layout *layout)
{
    *layout = row_of(0, between(g, 1, below(g, 3) || dimensions > 1 ? 40 : room));
    if (dimensions > 1) {
        layout->height = layout->rows = between(g, 1, 5);
        layout->pitch += between(g, 0, below(g, 4) ? 24 : 2 * PAGE / 3);
    }
    if (dimensions > 2) {
        layout->slices = between(g, 1, 3);
        layout->height += between(g, 0, 2);
    }
    return layout->slices * layout->height * layout->pitch <= room;
}

static void copy(struct generator *g)
{
    int stream = below(g, ORACLE_STREAMS), dimensions = 1 + below(g, 3);
    struct copy_step step = {.effect = below(g, 2) ? EFFECT_UPLOAD : EFFECT_DOWNLOAD,
                             .block = below(g, g->block_count)};
    bool writes = step.effect == EFFECT_DOWNLOAD;
    struct layout *layout = &step.layout;
    if (g->oracle.copy_count == MOST_COPIES || !choose_layout(g, dimensions, g->sizes[step.block], layout))
        return;
    layout->offset = between(g, 0, g->sizes[step.block] - layout->slices * layout->height * layout->pitch);
    // A loop makes the same copy again.
    if (g->oracle.copy_count && !below(g, 5)) {
        const struct copy_step *earlier = g->copies[below(g, g->oracle.copy_count)];
        step.block = earlier->block;
        step.layout = earlier->layout;
        dimensions = 3;
    }
    const char *form = dimensions == 1   ? PICK(g, "linear", "linear", "any", "array", "batch", "graph")
                       : dimensions == 2 ? "2d"
                                         : PICK(g, "3d", "3d-batch", "graph");
    if ((stream == LEGACY_STREAM && strstr(form, "batch")) || g->sink_used + layout_size(layout) > DEVICE_BYTES ||
        oracle_copy_races(&g->oracle, stream, step.block, layout, writes))
        return;
    step.operand = writes ? between(g, 0, 250) : g->sink_used;
    g->sink_used += writes ? 0 : layout_size(layout);
    step.text = format("%s %s %s %c " LAYOUT_FORMAT " %zu", writes ? "download" : "upload", form, stream_names[stream],
                       block_names[step.block], layout->offset, layout->width, layout->rows, layout->pitch,
                       layout->slices, layout->height, step.operand);
    bool in_graph = strcmp(form, "graph") == 0;
    if (g->jumps && !strstr(form, "batch") && !below(g, 3))
        step.text =
            format(below(g, 3) ? "jump %s-ends %s" : "retry %s-begins %s", in_graph ? "launch" : "copy", step.text);
    g->plain[stream] |= (copies)!in_graph << g->oracle.copy_count;
    g->copies[g->oracle.copy_count] = emit(g, step);
    oracle_copy(&g->oracle, stream, step.block, layout, writes);
}

// Most touches lie at an end of a row of a recent copy: just inside it, just outside it, or across.
static long choose_offset(struct generator *g, int *block, size_t size)
{
    *block = below(g, g->block_count);
    if (!g->oracle.copy_count || !below(g, 5))
        return below(g, (int)g->sizes[*block]);
    int recent = g->oracle.copy_count < 4 ? g->oracle.copy_count : 4;
    const struct copy_step *copy = g->copies[g->oracle.copy_count - 1 - below(g, recent)];
    const struct layout *layout = &copy->layout;
    *block = copy->block;
    long start = (long)layout_byte(layout, between(g, 0, layout->rows * layout->slices - 1) * layout->width);
    long end = start + (long)layout->width;
    const long offsets[] = {start - (long)size, start - (long)size, start - (long)size + 1, end - 1, end, end};
    return offsets[below(g, sizeof offsets / sizeof *offsets)];
}

static void touch(struct generator *g)
{
    bool writes = below(g, 2);
    const char *form = below(g, 2) ? "move" : writes && !below(g, 4) ? "memset" : PICK(g, "memcpy", "io", "vector");
    size_t size = strcmp(form, "move") == 0 ? 1U << below(g, 5) : between(g, 1, below(g, 6) ? 40 : 2 * PAGE);
    int block;
    long chosen = choose_offset(g, &block, size);
    size_t offset = (size_t)chosen;
    if (chosen < 0 || offset + size > g->sizes[block])
        return;
    // An instruction is judged by its first byte alone, so only a legal one may be wider.
    if (strcmp(form, "move") == 0 && !oracle_allows(&g->oracle, block, offset, size, writes))
        size = 1;
    struct copy_step step = {.effect = writes ? EFFECT_STORE : EFFECT_LOAD,
                             .block = block,
                             .layout = row_of(offset, size),
                             .operand = between(g, 1, 255),
                             .illegal = !oracle_allows(&g->oracle, block, offset, size, writes)};
    if (g->jumps && !step.illegal && !below(g, 3)) {
        emit_text(g, format("jump-memcpy %s %c %zu %zu", writes ? "store" : "load", block_names[block], offset, size));
        return;
    }
    step.beside = !step.illegal && offset && offset + size < g->sizes[block] &&
                  !oracle_allows(&g->oracle, block, offset - 1, size + 2, writes);
    step.text = writes ? format("store %s %c %zu %zu %zu", form, block_names[block], offset, size, step.operand)
                       : format("load %s %c %zu %zu", form, block_names[block], offset, size);
    emit(g, step);
}

// A kernel finds a pinned flag through a table on the device, and the host sees it set. umguard can ask the driver only
// about copies of the flag's own stream that are in no graph, so the others must be known already.
static void set_flag(struct generator *g)
{
    int stream = below(g, ORACLE_STREAMS);
    if (oracle_behind_flag(&g->oracle, stream) & ~g->plain[stream])
        return;
    emit_text(g, format("follow %s device-table 1", stream_names[stream]));
    emit_text(g, format("await-count %s pinned-flag %d", stream_names[stream], ++g->flags_set));
    oracle_flag(&g->oracle, stream);
}

static void run(struct generator *g)
{
    int first = below(g, ORACLE_STREAMS), second = below(g, 2) ? first : below(g, ORACLE_STREAMS);
    int length = (below(g, 2) ? 128 : 256) - 3 + below(g, 12);
    emit_text(g, format("launches %d %s - %s -", length, stream_names[first], stream_names[second]));
    for (int i = 0; i < length; i++)
        oracle_launch(&g->oracle, i % 2 ? second : first);
    g->runs_left--;
}

// A program knows nothing from a sync that did not return, so it makes the call again.
static const char *sync_verb(struct generator *g, const char *waiting, const char *polling)
{
    if (below(g, 2))
        return polling;
    return g->jumps && below(g, 2) ? format("retry sync-ends %s", waiting) : waiting;
}

static void order(struct generator *g)
{
    int stream = below(g, ORACLE_STREAMS), event = below(g, ORACLE_EVENTS), move = below(g, 16);
    if (g->flags && !below(g, 2)) {
        set_flag(g);
    } else if (g->runs_left && !below(g, 4)) {
        run(g);
    } else if (g->jumps && !below(g, 6)) {
        emit_text(g, format("jump sync-begins sync %s", stream_names[stream]));
    } else if (move < 5) {
        emit_text(g, format("record %s e%d", stream_names[stream], event));
        oracle_record(&g->oracle, stream, event);
    } else if (move < 8) {
        emit_text(g, format("wait %s e%d", stream_names[stream], event));
        oracle_wait(&g->oracle, stream, event);
    } else if (move < 11) {
        emit_text(g, format("%s e%d", sync_verb(g, "sync-event", "poll-event"), event));
        oracle_sync_event(&g->oracle, event);
    } else if (move < 15) {
        emit_text(g, format("%s %s", sync_verb(g, "sync", "poll"), stream_names[stream]));
        oracle_sync_stream(&g->oracle, stream);
    } else {
        emit_text(g, "sync-context");
        oracle_sync_all(&g->oracle);
    }
}

void copy_program_generate(struct copy_program *program, uint64_t seed)
{
    static struct generator generator;
    struct generator *g = &generator;
    *g = (struct generator){.random = seed, .program = program};
    program->count = 0;
    g->threads = 1 + below(g, THREADS);
    g->jumps = !below(g, 4);
    g->flags = !below(g, 5);
    g->runs_left = !g->flags && !below(g, 6) ? MOST_RUNS : 0;
    if (g->flags)
        emit_text(g, "upload-link device-table pinned-flag");
    for (int count = 1 + below(g, ORACLE_BLOCKS); count; count--)
        make_block(g);
    for (int length = 15 + below(g, 60); program->count < length;) {
        int move = below(g, 10);
        (move < 3 ? copy : move < 8 ? touch : order)(g);
    }
    emit_text(g, "sync-context");
    for (int block = 0; block < g->block_count; block++)
        emit(g, (struct copy_step){format("load memcpy %c 0 %zu", block_names[block], g->sizes[block]), EFFECT_LOAD,
                                   block, .layout = row_of(0, g->sizes[block])});
    emit(g, (struct copy_step){"uploaded", .effect = EFFECT_READ_SINK});
}

static bool kept(const struct copy_program *program, int index, int keep)
{
    return !program->steps[index].illegal || keep == KEEP_ALL || keep == index;
}

const char *copy_program_text(const struct copy_program *program, int keep)
{
    const char *text = "";
    for (int i = 0; i < program->count; i++)
        if (kept(program, i, keep))
            text = format("%s%s -> %d; ", text, program->steps[i].text, i);
    return text;
}

const char *copy_program_values(const struct copy_program *program, int keep)
{
    uint8_t blocks[ORACLE_BLOCKS][LARGEST_BLOCK] = {0}, sink[DEVICE_BYTES] = {0};
    const char *values = "";
    for (int i = 0; i < program->count; i++) {
        const struct copy_step *step = &program->steps[i];
        uint8_t *block = blocks[step->block];
        size_t size = layout_size(&step->layout);
        enum effect effect = kept(program, i, keep) ? step->effect : EFFECT_NONE;
        for (size_t n = 0; effect == EFFECT_UPLOAD && n < size; n++)
            sink[step->operand + n] = block[layout_byte(&step->layout, n)];
        for (size_t n = 0; effect == EFFECT_DOWNLOAD && n < size; n++)
            block[layout_byte(&step->layout, n)] = source_byte(step->operand + n);
        if (effect == EFFECT_STORE)
            memset(block + step->layout.offset, (int)step->operand, size);
        if (effect == EFFECT_LOAD)
            values = format("%s %d=%08x", values, i, digest(block + step->layout.offset, size));
        if (effect == EFFECT_READ_SINK)
            values = format("%s %d=%08x", values, i, digest(sink, sizeof sink));
    }
    return values;
}
