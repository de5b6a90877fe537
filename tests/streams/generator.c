#include "generator.h"

#include "oracle.h"
#include "tests/rules/seeds.h"

// One turn adds at most this many steps.
enum { LONGEST_TURN = 14 };

// umguard takes a write of up to this many bytes for a possible flag.
enum { TINY = 8 };

struct generator {
    uint64_t random;
    struct script *script;
    struct order order;
    int careless; // the percentage of races that are left in
    bool tiny_writes, kernels, atomics, graphs;
    unsigned live_pooled; // a bit for each memory
    int next_pooled;
};

static int below(struct generator *generator, int limit)
{
    return random_below(&generator->random, limit);
}

static bool chance(struct generator *generator, int percent)
{
    return below(generator, 100) < percent;
}

// Mostly device memory: what a kernel writes to the other kinds may be a flag for the host, and then excuses a miss.
static int some_memory(struct generator *generator, int host_percent)
{
    int pooled = FIRST_POOLED + below(generator, MEMORIES - FIRST_POOLED);
    if (generator->live_pooled >> pooled & 1)
        return pooled;
    if (chance(generator, host_percent))
        return chance(generator, 50) ? PINNED : MANAGED;
    return chance(generator, 70) ? FIRST_DEVICE : SECOND_DEVICE;
}

static struct area some_size(struct generator *generator, int dimensions, bool may_be_tiny)
{
    if (dimensions > 1)
        return (struct area){.width = 1 + below(generator, 8),
                             .rows = 2 + below(generator, dimensions == 2 ? 4 : 2),
                             .slices = dimensions == 2 ? 1 : 2};
    int width = may_be_tiny && chance(generator, 30) ? 1 + below(generator, TINY) : TINY + 1 + below(generator, 32);
    return (struct area){.width = width, .rows = 1, .slices = 1};
}

// Areas with the same pitch often interleave, and those with different pitches meet in few bytes.
static struct area place(struct generator *generator, struct area area, int memory)
{
    area.memory = memory;
    area.pitch = area.rows == 1 ? area.width : chance(generator, 70) ? 16 : 17 + below(generator, 12);
    area.height = area.rows + below(generator, 2);
    area.offset = below(generator, MEMORY_SIZE - area_span(&area) + 1) & (chance(generator, 50) ? ~3 : ~0);
    return area;
}

static struct part some_kernel(struct generator *generator)
{
    struct part kernel = {.kind = PART_KERNEL, .value = (uint8_t)below(generator, 256)};
    struct area *areas[] = {&kernel.read, &kernel.written, &kernel.atomic};
    int percents[] = {70, 70, generator->atomics ? 40 : 0};
    for (int i = 0; i < 3; i++) {
        if (!chance(generator, percents[i]))
            continue;
        struct area size = some_size(generator, 1 + below(generator, 2), true);
        *areas[i] = place(generator, size, some_memory(generator, i ? 6 : 25));
    }
    return kernel;
}

static struct part some_fill(struct generator *generator)
{
    struct area size = some_size(generator, 1 + below(generator, 2), generator->tiny_writes);
    struct part fill = {.kind = PART_FILL, .value = (uint8_t)below(generator, 256)};
    fill.written = place(generator, size, some_memory(generator, 25));
    return fill;
}

static bool spans_overlap(const struct area *one, const struct area *other)
{
    return one->memory == other->memory && one->offset < other->offset + area_span(other) &&
           other->offset < one->offset + area_span(one);
}

// Whether a copy from host to host is a sync is open, so there is none.
static struct part some_copy(struct generator *generator, enum verb verb)
{
    for (;;) {
        struct area size =
            some_size(generator, chance(generator, 50) ? 1 : 2 + below(generator, 2), generator->tiny_writes);
        int source = verb <= BLOCKING && chance(generator, 20) ? PAGEABLE_SOURCE : some_memory(generator, 30);
        int target = verb == BLOCKING && chance(generator, 30) ? PAGEABLE_TARGET : some_memory(generator, 30);
        struct part copy = {.kind = PART_COPY, .read = place(generator, size, source)};
        copy.written = place(generator, size, target);
        bool on_host =
            (source == PINNED || source == PAGEABLE_SOURCE) && (target == PINNED || target == PAGEABLE_TARGET);
        if (!on_host && !spans_overlap(&copy.read, &copy.written))
            return copy;
    }
}

// It is also open whether a blocking call with a managed operand is a sync.
static struct part some_part(struct generator *generator, enum verb verb)
{
    if (verb != BLOCKING && generator->kernels && chance(generator, 45))
        return some_kernel(generator);
    for (;;) {
        struct part part = chance(generator, 35) ? some_fill(generator) : some_copy(generator, verb);
        if (verb != BLOCKING || (part.read.memory != MANAGED && part.written.memory != MANAGED))
            return part;
    }
}

static void add(struct generator *generator, struct step step)
{
    struct script *script = generator->script;
    script->steps[script->step_count] = step;
    order_step(&generator->order, script->step_count++);
}

// Puts the earlier work before the stream's next, in one of the many ways.
static void add_order(struct generator *generator, int earlier, int stream)
{
    int leader = generator->script->steps[earlier].stream, event = below(generator, EVENTS), way = below(generator, 20);
    if (way == 0 || generator->order.destroyed & step_bit(earlier)) {
        add(generator, (struct step){.verb = SYNC_CONTEXT});
    } else if (way < 4) {
        add(generator, (struct step){.verb = way == 1 ? QUERY_STREAM : SYNC_STREAM, .stream = leader});
    } else {
        add(generator, (struct step){.verb = RECORD, .stream = leader, .object = event});
        enum verb verb = way == 4 ? QUERY_EVENT : way < 7 ? SYNC_EVENT : WAIT;
        add(generator, (struct step){.verb = verb, .stream = stream, .object = event});
    }
}

static void add_work(struct generator *generator, struct step step)
{
    struct script *script = generator->script;
    for (bool careful = !chance(generator, generator->careless); careful;) {
        int index = script->step_count;
        script->steps[index] = step;
        step_set racing = clashing_steps(script, index, ~order_preview(&generator->order, index), CLASH_RACY);
        if (!racing)
            break;
        add_order(generator, 63 - __builtin_clzll(racing), step.stream);
    }
    add(generator, step);
}

static void add_batch(struct generator *generator, int stream)
{
    struct step step = {.verb = QUEUE_BATCH, .stream = stream};
    do {
        step.parts.count = 2 + below(generator, MOST_PARTS - 1);
        for (int i = 0; i < step.parts.count; i++)
            step.parts.list[i] = some_copy(generator, QUEUE_BATCH);
    } while (inner_clashes(&step.parts) && !chance(generator, generator->careless));
    add_work(generator, step);
}

static void add_whole(struct generator *generator, int stream, enum part_kind kind, int memory)
{
    struct part part = {.kind = kind, .written = {memory, 0, MEMORY_SIZE, 1, 1, MEMORY_SIZE, 1}};
    add_work(generator, (struct step){.verb = QUEUE, .stream = stream, .parts = {1, {part}}});
}

// An allocation that follows a free in the same stream is likely to get the same address.
static void add_pool_turn(struct generator *generator, int stream)
{
    bool frees = generator->live_pooled && chance(generator, 70);
    if (frees) {
        int memory = __builtin_ctz(generator->live_pooled);
        generator->live_pooled &= ~(1U << memory);
        add_whole(generator, stream, PART_FREE, memory);
    }
    if (generator->next_pooled < MEMORIES && (!frees || chance(generator, 60))) {
        add(generator, (struct step){.verb = ALLOCATE, .stream = stream, .object = generator->next_pooled});
        add_whole(generator, stream, PART_FILL, generator->next_pooled);
        generator->live_pooled |= 1U << generator->next_pooled++;
    }
}

static void add_turn(struct generator *generator)
{
    static const enum verb others[] = {RECORD, RECORD,      RECORD,       RECORD,     WAIT,        WAIT,        WAIT,
                                       WAIT,   SYNC_STREAM, QUERY_STREAM, SYNC_EVENT, QUERY_EVENT, SYNC_CONTEXT};
    int stream = below(generator, generator->script->stream_count), choice = below(generator, 100);
    enum stream_kind kind = generator->script->streams[stream];
    if (choice < 20) {
        enum verb verb = others[below(generator, sizeof others / sizeof *others)];
        add(generator, (struct step){.verb = verb, .stream = stream, .object = below(generator, EVENTS)});
    } else if (choice < 23 && kind >= BLOCKING_STREAM) {
        add(generator, (struct step){.verb = REPLACE_STREAM, .stream = stream});
    } else if (choice < 33) {
        add_pool_turn(generator, stream);
    } else if (choice < 40 && kind != LEGACY) {
        add_batch(generator, stream);
    } else if (choice < 55 && generator->graphs) {
        add_work(generator, (struct step){.verb = LAUNCH_GRAPH, .stream = stream, .object = below(generator, GRAPHS)});
    } else {
        enum verb verb = kind == LEGACY && chance(generator, 35) ? BLOCKING : QUEUE;
        add_work(generator, (struct step){.verb = verb, .stream = stream, .parts = {1, {some_part(generator, verb)}}});
    }
}

static void make_graph(struct generator *generator, struct parts *graph)
{
    graph->count = 1 + below(generator, MOST_PARTS);
    for (int i = 0; i < graph->count; i++) {
        struct part *node = &graph->list[i];
        *node = some_part(generator, LAUNCH_GRAPH);
        for (int earlier = 0; earlier < i; earlier++) {
            bool races = parts_clash(&graph->list[earlier], node, ANYWHERE) & CLASH_RACY;
            node->after |= (unsigned)chance(generator, races ? 100 - generator->careless : 20) << earlier;
        }
    }
}

static void choose_streams(struct generator *generator)
{
    struct script *script = generator->script;
    script->stream_count = 2 + below(generator, MOST_STREAMS - 1);
    for (int i = 0; i < script->stream_count; i++)
        script->streams[i] = chance(generator, 35) ? BLOCKING_STREAM : NON_BLOCKING_STREAM;
    if (chance(generator, 60))
        script->streams[0] = LEGACY;
    if (chance(generator, 30))
        script->streams[1] = PER_THREAD;
}

void script_generate(struct script *script, unsigned long seed)
{
    *script = (struct script){0};
    struct generator generator = {
        .random = seed, .script = script, .order.script = script, .next_pooled = FIRST_POOLED};
    generator.careless = (int[]){0, 25, 70}[below(&generator, 3)];
    generator.kernels = chance(&generator, 50);
    generator.atomics = chance(&generator, 35);
    generator.tiny_writes = chance(&generator, 35);
    generator.graphs = chance(&generator, 40);
    choose_streams(&generator);
    for (int i = 0; generator.graphs && i < GRAPHS; i++)
        make_graph(&generator, &script->graphs[i]);
    int length = 6 + below(&generator, MOST_STEPS - LONGEST_TURN - 6);
    while (script->step_count < length)
        add_turn(&generator);
}
