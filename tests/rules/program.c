#include "program.h"

#include <stddef.h>

#include "seeds.h"
#include "tests/support/process.h"

enum { MAX_MEMORY = 4, THREADS = 3, MOST_HOPS = 3, MOST_RUNS = 2 };
enum { LEGACY, PER_THREAD, FIRST_CREATED, STREAM_NAMES = 6 };
enum attachment { GLOBAL, HOST, SINGLE };

static const char *const stream_names[STREAM_NAMES] = {"0", "thread", "s", "t", "n", "m"};
static const char *const attachment_names[] = {"global", "host", "single"};

// A set with one bit for each stream that has existed. A stream leaves the sets below only when it is synchronized
// itself, which errs on the side of calling a program racy.
typedef uint64_t streams;

struct memory {
    char name;
    enum attachment origin, attachment; // the latter as it will be once all attaches have run
    streams owner;                      // with SINGLE
    streams attaching;                  // with an attach of it, or a destruction that will change its attachment
    streams working;                    // with work on it
    streams unguarded;                  // with a use that does not lock it: a callback, or work that may be behind one
    streams calling;                    // with a callback that touches it
    streams behind_lock;                // with work on it that may be behind a callback that takes the lock
    struct memory *link;
    bool escaped; // a link has led to it, so umguard may take any work to use it
};

// Device memory that holds a link.
struct table {
    struct memory *link;
    streams uploading, reading;
};

// The thread, stream and memory that the next move is about.
struct place {
    const char *thread;
    int name;
    const char *stream;
    streams bit;
    struct memory *memory;
};

struct generator {
    uint64_t random;
    struct program program;
    bool careful; // makes no move that could race
    int threads;
    int usable[STREAM_NAMES], usable_count;
    streams created[STREAM_NAMES], per_thread[THREADS], next_bit;
    streams callbacks; // with any callback
    streams lockers;   // with a callback that takes the lock
    struct memory memory[MAX_MEMORY];
    int memory_count;
    struct table table;
    struct memory *graph_memory; // NULL until there is a graph
    int graph_hops, runs;
    bool graph_has_host_node, capturing, freed;
};

static int below(struct generator *g, int limit)
{
    return random_below(&g->random, limit);
}

#define EMIT(g, at, ...) emit(g, format("%s%s", (at)->thread, format(__VA_ARGS__)))

static void emit(struct generator *g, const char *text)
{
    g->program.steps[g->program.count++] = (struct program_step){.text = text, .in_capture = g->capturing};
}

static struct program_step *last_step(struct generator *g)
{
    return &g->program.steps[g->program.count - 1];
}

static streams new_stream(struct generator *g)
{
    return g->next_bit <<= 1;
}

// True once in `odds` times, in a program that has the extra.
static bool sometimes(struct generator *g, enum extra extra, int odds)
{
    return g->program.extras & extra && !below(g, odds);
}

static struct memory *any_memory(struct generator *g)
{
    return &g->memory[below(g, g->memory_count)];
}

static int any_stream(struct generator *g)
{
    return g->usable[below(g, g->usable_count)];
}

static struct place place_in(struct generator *g, int thread, int name)
{
    return (struct place){thread ? format("@%d ", thread) : "", name, stream_names[name],
                          name == PER_THREAD ? g->per_thread[thread] : g->created[name], any_memory(g)};
}

static struct place choose_place(struct generator *g)
{
    int thread = below(g, g->threads);
    return place_in(g, thread, any_stream(g));
}

// What goes before a call that queues work. However it is interrupted, the work is queued once.
static const char *maybe_jump(struct generator *g, const char *kind)
{
    if (!sometimes(g, EXTRA_JUMPS, 3))
        return "";
    return format(below(g, 3) ? "jump %s-ends " : "retry %s-begins ", kind);
}

// A program knows nothing from a sync that did not return, so it makes the call again.
static const char *maybe_retry_sync(struct generator *g)
{
    return sometimes(g, EXTRA_JUMPS, 4) ? "retry sync-ends " : "";
}

// Whether to make a move, given whether it is free of races.
static bool dare(struct generator *g, bool safe)
{
    if (!safe && g->careful)
        return false;
    g->program.race_free &= safe;
    return true;
}

static bool only_in(streams set, const struct place *at)
{
    return !(set & ~at->bit);
}

// Whether the memory is sure to be attached so that the stream's next work may use it.
static bool visible(const struct memory *memory, const struct place *at)
{
    return only_in(memory->attaching, at) &&
           (memory->attachment == GLOBAL || (memory->attachment == SINGLE && memory->owner == at->bit));
}

static bool hidden(const struct memory *memory, const struct place *at)
{
    return memory->attachment == HOST || (memory->attachment == SINGLE && memory->owner != at->bit);
}

// The work uses `first`, and what that many links lead to.
static bool use_through_links(struct generator *g, struct memory *first, int hops, const struct place *at)
{
    bool safe = true;
    struct memory *memory = first;
    for (int i = 0; i <= hops && memory; i++, memory = memory->link)
        safe &= visible(memory, at) && only_in(memory->calling, at);
    if (!dare(g, safe))
        return false;
    memory = first;
    for (int i = 0; i <= hops && memory; i++, memory = memory->link) {
        memory->working |= at->bit;
        memory->unguarded |= g->callbacks ? at->bit : 0;
        memory->behind_lock |= g->lockers ? at->bit : 0;
    }
    return true;
}

static bool use_on_device(struct generator *g, struct memory *memory, const struct place *at)
{
    return use_through_links(g, memory, 0, at);
}

static bool use_in_callback(struct generator *g, struct memory *memory, const struct place *at)
{
    if (!dare(g, only_in(memory->working | memory->calling, at)))
        return false;
    memory->calling |= at->bit;
    memory->unguarded |= at->bit;
    return true;
}

static void complete(struct generator *g, streams done)
{
    g->callbacks &= ~done;
    g->lockers &= ~done;
    g->table.uploading &= ~done;
    g->table.reading &= ~done;
    for (struct memory *memory = g->memory; memory < g->memory + g->memory_count; memory++) {
        memory->attaching &= ~done;
        memory->working &= ~done;
        memory->unguarded &= ~done;
        memory->calling &= ~done;
        memory->behind_lock &= ~done;
    }
}

static const char *touch_text(struct generator *g, const struct memory *memory)
{
    return below(g, 3) ? format("read %c", memory->name) : format("write %c %d", memory->name, 100 * g->program.count);
}

// A touch waits for work that may use its memory, even behind a callback that wants the toucher's lock. No program
// here has that deadlock.
static bool may_lock(const struct generator *g, const struct memory *memory)
{
    return !g->lockers || (!memory->behind_lock && !memory->escaped);
}

static void touch(struct generator *g, const struct place *at)
{
    if (!dare(g, !at->memory->unguarded))
        return;
    bool locks = sometimes(g, EXTRA_LOCKS, 2) && may_lock(g, at->memory);
    EMIT(g, at, "%s%s", locks ? "locked " : "", touch_text(g, at->memory));
}

// A touch right after a sync is where the rule has its edges.
static void maybe_touch(struct generator *g)
{
    struct place at = choose_place(g);
    if (below(g, 3))
        touch(g, &at);
}

static void launch(struct generator *g, const struct place *at)
{
    const struct memory *memory = at->memory;
    const char *jump = maybe_jump(g, "launch");
    if (!below(g, 4) || !use_on_device(g, at->memory, at)) {
        EMIT(g, at, "%slaunch %s", jump, at->stream);
        return;
    }
    EMIT(g, at, "%slaunch %s %c", jump, at->stream, memory->name);
    last_step(g)->hidden = hidden(memory, at);
}

static void sync_stream(struct generator *g, const struct place *at)
{
    EMIT(g, at, "%s %s", below(g, 4) ? format("%ssync", maybe_retry_sync(g)) : "poll", at->stream);
    complete(g, at->bit);
    maybe_touch(g);
}

static void sync_context(struct generator *g, const struct place *at)
{
    EMIT(g, at, "%ssync-context", maybe_retry_sync(g));
    complete(g, ~(streams)0);
}

static char any_event(struct generator *g)
{
    return below(g, 3) ? 'e' : 'f';
}

static void use_event(struct generator *g, const struct place *at)
{
    char event = any_event(g);
    struct place other = choose_place(g);
    int move = below(g, 16);
    if (move < 8)
        EMIT(g, at, "record %s %c", at->stream, event);
    if (move >= 4 && move < 10)
        EMIT(g, &other, "wait %s %c", other.stream, event);
    if (move == 6 || move == 7)
        sync_stream(g, &other);
    if (move == 10)
        EMIT(g, at, "record-context %c", event);
    if (move == 11)
        EMIT(g, at, "%s %c", below(g, 2) ? "wait-context" : "destroy-event", event);
    if (move == 0 || move >= 12) {
        EMIT(g, &other, "%s %c", below(g, 4) ? format("%ssync-event", maybe_retry_sync(g)) : "poll-event", event);
        maybe_touch(g);
    }
}

static void attach(struct generator *g, const struct place *at)
{
    struct memory *memory = at->memory;
    if (!dare(g, only_in(memory->working | memory->attaching | memory->calling, at)))
        return;
    memory->attachment = at->name != LEGACY && below(g, 2) ? SINGLE : (enum attachment)below(g, 2);
    memory->owner = at->bit;
    memory->attaching |= at->bit;
    EMIT(g, at, "attach %s %c %s", at->stream, memory->name, attachment_names[memory->attachment]);
    if (below(g, 2))
        sync_stream(g, at);
}

static void queue_callback(struct generator *g, const struct place *at, bool locks)
{
    const char *verb = below(g, 3) ? "hostfn" : "callback";
    bool touches = below(g, 3) && use_in_callback(g, at->memory, at);
    EMIT(g, at, "%s %s %s%s", verb, at->stream, locks ? "locked " : "", touches ? touch_text(g, at->memory) : "");
    g->callbacks |= at->bit;
    g->lockers |= locks ? at->bit : 0;
}

static void callback(struct generator *g, const struct place *at)
{
    queue_callback(g, at, sometimes(g, EXTRA_LOCKS, 2));
}

// A copy or fill that a limited device would refuse is left out: after it the two devices would hold different work.
static void copy_managed(struct generator *g, const struct place *at)
{
    // The pinned gate turns the last two into host-to-host copies. Those block even when Async, which would change
    // the schedule, so they are made only in the form that blocks anyway.
    static const char *const forms[] = {"fill 8 %c %s", "copy 2d %c device %s", "copy dtod device-sink %c %s",
                                        "copy htod %c pinned %s", "copy any pinned-sink %c %s"};
    if (!visible(at->memory, at) || !use_on_device(g, at->memory, at))
        return;
    bool plain = at->name == LEGACY && below(g, 2);
    g->program.doubtful |= plain;
    const char *copy = format(forms[below(g, plain ? 5 : 3)], at->memory->name, plain ? "" : at->stream);
    EMIT(g, at, "%s%s", plain ? "" : maybe_jump(g, "copy"), copy);
}

static void copy_unmanaged(struct generator *g, const struct place *at)
{
    static const char *const forms[] = {"copy dtoh pageable-sink device", "copy htod device-sink pinned",
                                        "copy htod device-sink pageable", "copy dtod device-sink device",
                                        "fill 8 device-sink"};
    const char *form = forms[below(g, sizeof forms / sizeof *forms)];
    EMIT(g, at, "%s %s", form, below(g, 3) ? "" : at->stream);
    maybe_touch(g);
}

// The capture has a stream of its own, because no wait can reach earlier work in a stream that is capturing.
static void capture(struct generator *g, const struct place *at)
{
    g->graph_memory = at->memory;
    g->graph_has_host_node = below(g, 5) == 0;
    g->capturing = true;
    EMIT(g, at, "capture n-capture");
    g->graph_hops = sometimes(g, EXTRA_LINKS, 2);
    EMIT(g, at, g->graph_hops ? "follow n-capture %c 1" : "launch n-capture %c", at->memory->name);
    maybe_touch(g);
    if (g->graph_has_host_node)
        EMIT(g, at, "hostfn n-capture %s", touch_text(g, at->memory));
    g->capturing = false;
    EMIT(g, at, "end-capture n-capture");
}

static void graph(struct generator *g, const struct place *at)
{
    if (!g->graph_memory || below(g, 6) == 0)
        capture(g, at);
    if (g->graph_has_host_node && !use_in_callback(g, g->graph_memory, at))
        return;
    if (!use_through_links(g, g->graph_memory, g->graph_hops, at))
        return;
    EMIT(g, at, "%sgraph %s", maybe_jump(g, "launch"), at->stream);
    last_step(g)->hidden = g->graph_memory->attachment == HOST;
    if (g->graph_has_host_node)
        g->callbacks |= at->bit;
}

static void destroy(struct generator *g, const struct place *at)
{
    if (at->name < FIRST_CREATED)
        return;
    EMIT(g, at, "destroy %s", at->stream);
    g->created[at->name] = new_stream(g);
    for (struct memory *memory = g->memory; memory < g->memory + g->memory_count; memory++) {
        if (memory->attachment == SINGLE && memory->owner == at->bit) {
            memory->attachment = memory->origin;
            memory->attaching |= at->bit;
        }
    }
}

static void allocate(struct generator *g, const struct place *at)
{
    if (g->memory_count == MAX_MEMORY)
        return;
    enum attachment flag = below(g, 4) ? GLOBAL : HOST;
    char name = (char)('a' + g->memory_count);
    g->memory[g->memory_count++] = (struct memory){.name = name, .origin = flag, .attachment = flag};
    EMIT(g, at, "alloc %c %s", name, attachment_names[flag]);
    EMIT(g, at, "write %c 0", name);
}

static void free_spare(struct generator *g, const struct place *at)
{
    if (!g->freed)
        EMIT(g, at, "free device-spare");
    g->freed = g->program.doubtful = true;
}

// A kernel, a callback that takes the lock, more work, and a touch under the lock, which finds the first kernel in its
// way and so meets the callback while it waits.
static void contend(struct generator *g, const struct place *at)
{
    struct place elsewhere = *at, toucher = choose_place(g);
    toucher.memory = at->memory;
    launch(g, at);
    elsewhere.memory = any_memory(g);
    queue_callback(g, &elsewhere, true);
    if (below(g, 2))
        elsewhere = choose_place(g);
    if (elsewhere.memory != at->memory)
        launch(g, &elsewhere);
    else
        EMIT(g, &elsewhere, "launch %s", elsewhere.stream);
    if (may_lock(g, at->memory) && dare(g, !at->memory->unguarded))
        EMIT(g, &toucher, "locked %s", touch_text(g, at->memory));
}

static void write_link(struct generator *g, const struct place *at)
{
    if (!dare(g, !at->memory->unguarded))
        return;
    at->memory->link = any_memory(g);
    at->memory->link->escaped = true;
    EMIT(g, at, "write-link %c %c", at->memory->name, at->memory->link->name);
}

static void upload_link(struct generator *g, const struct place *at)
{
    if (!dare(g, only_in(g->table.uploading | g->table.reading, at)))
        return;
    g->table.link = at->memory;
    g->table.uploading |= at->bit;
    at->memory->escaped = true;
    EMIT(g, at, "upload-link device-table %c %s", at->memory->name,
         at->name == LEGACY && below(g, 2) ? "" : at->stream);
    if (below(g, 2))
        sync_stream(g, at);
}

// The touch that shows whether umguard has followed the links too.
static void touch_at_end(struct generator *g, struct memory *memory, int hops)
{
    struct place at = choose_place(g);
    for (at.memory = memory; hops && at.memory; hops--)
        at.memory = at.memory->link;
    if (at.memory && below(g, 3))
        touch(g, &at);
}

static void follow_links(struct generator *g, const struct place *at)
{
    int hops = 1 + below(g, MOST_HOPS);
    if (!at->memory->link || !below(g, 4))
        write_link(g, at);
    if (!use_through_links(g, at->memory, hops, at))
        return;
    EMIT(g, at, "%sfollow %s %c %d", maybe_jump(g, "launch"), at->stream, at->memory->name, hops);
    last_step(g)->hidden = hidden(at->memory, at);
    touch_at_end(g, at->memory, hops);
}

static void follow_table(struct generator *g, const struct place *at)
{
    int hops = below(g, MOST_HOPS);
    if (!g->table.link || !below(g, 4))
        upload_link(g, at);
    if (!dare(g, only_in(g->table.uploading, at)) || !use_through_links(g, g->table.link, hops, at))
        return;
    g->table.reading |= at->bit;
    EMIT(g, at, "follow %s device-table %d", at->stream, 1 + hops);
    touch_at_end(g, g->table.link, hops);
}

static void leave_sync(struct generator *g, const struct place *at)
{
    EMIT(g, at, "jump sync-begins %s", below(g, 2) ? format("sync %s", at->stream) : "sync-context");
    maybe_touch(g);
}

// One stream of a run, and what its kernels are given.
static const char *run_text(struct generator *g, const struct place *at)
{
    bool given = below(g, 2) && !hidden(at->memory, at) && use_on_device(g, at->memory, at);
    return format("%s %c", at->stream, given ? at->memory->name : '-');
}

// The lengths lie on both sides of 128 and 256, where a count or a buffer of launches is likeliest to end.
static void emit_run(struct generator *g, int name)
{
    int thread = below(g, g->threads), length = (below(g, 3) ? 128 : 256) - 3 + below(g, below(g, 2) ? 8 : 40);
    struct place first = place_in(g, thread, name), second = place_in(g, thread, below(g, 2) ? name : any_stream(g));
    const char *turns = run_text(g, &first);
    if (below(g, 2))
        turns = format("%s %s", turns, run_text(g, &second));
    EMIT(g, &first, "launches %d %s", length, turns);
    g->runs++;
}

// A run, or two with a record between them, and then a sync of a part of all that.
static void run(struct generator *g, const struct place *at)
{
    if (g->runs == MOST_RUNS)
        return;
    emit_run(g, at->name);
    if (below(g, 2))
        launch(g, at);
    bool records = below(g, 2);
    if (records)
        EMIT(g, at, "record %s e", at->stream);
    if (g->runs < MOST_RUNS && below(g, 2))
        emit_run(g, below(g, 2) ? at->name : any_stream(g));
    struct place other = choose_place(g);
    if (records)
        EMIT(g, &other, "sync-event e");
    else if (below(g, 3))
        sync_stream(g, &other);
    maybe_touch(g);
}

// Each program leaves out some of the optional moves, so that the others meet more often.
static const struct move {
    void (*make)(struct generator *g, const struct place *at);
    int weight;
    bool optional;
    unsigned extra; // that it belongs to, or 0
} moves[] = {
    {launch, 12, false, 0},
    {touch, 3, false, 0},
    {sync_stream, 8, false, 0},
    {sync_context, 1, false, 0},
    {use_event, 12, true, 0},
    {attach, 9, true, 0},
    {callback, 7, true, 0},
    {graph, 4, true, 0},
    {copy_managed, 4, true, 0},
    {copy_unmanaged, 3, true, 0},
    {destroy, 3, true, 0},
    {allocate, 2, true, 0},
    {free_spare, 1, true, 0},
    {contend, 4, false, EXTRA_LOCKS},
    {write_link, 2, false, EXTRA_LINKS},
    {follow_links, 8, false, EXTRA_LINKS},
    {follow_table, 6, false, EXTRA_LINKS},
    {leave_sync, 3, false, EXTRA_JUMPS},
    {run, 6, false, EXTRA_RUNS},
};
enum { MOVES = sizeof moves / sizeof *moves };

static void make_moves(struct generator *g, int length)
{
    int bounds[MOVES], total = 0;
    for (int i = 0; i < MOVES; i++) {
        bool left_out = moves[i].extra & ~g->program.extras || (moves[i].optional && below(g, 5) < 2);
        bounds[i] = total += left_out ? 0 : moves[i].weight;
    }
    while (g->program.count < length) {
        int drawn = below(g, total), i = 0;
        while (drawn >= bounds[i])
            i++;
        struct place at = choose_place(g);
        moves[i].make(g, &at);
    }
}

static struct program generate(uint64_t seed, unsigned extras)
{
    struct generator generator = {.random = seed, .program = {.extras = extras, .race_free = true}, .next_bit = 1};
    struct generator *g = &generator;
    g->careful = below(g, 2);
    g->threads = 1 + below(g, THREADS);
    g->usable_count = 2 + below(g, 3);
    for (int i = 0; i < g->usable_count; i++)
        g->usable[i] = below(g, STREAM_NAMES);
    for (int i = 0; i < STREAM_NAMES; i++)
        g->created[i] = new_stream(g);
    for (int i = 0; i < THREADS; i++)
        g->per_thread[i] = new_stream(g);

    const struct place start = {.thread = ""};
    emit(g, "make device device-sink device-spare pinned pinned-sink");
    if (extras & EXTRA_LINKS)
        emit(g, "make device-table pinned-links");
    for (int i = extras & EXTRA_LINKS ? 1 + below(g, 3) : below(g, 2); i >= 0; i--)
        allocate(g, &start);
    make_moves(g, g->program.count + 6 + below(g, 26));
    sync_context(g, &start);
    for (int i = 0; i < g->memory_count; i++)
        EMIT(g, &start, "read %c", g->memory[i].name);
    return g->program;
}

// Locks and runs are the rarer ones, because they take time.
struct program program_generate(uint64_t seed)
{
    uint64_t random = ~seed;
    unsigned extras = random_below(&random, 6) ? 0 : EXTRA_LOCKS;
    extras |= random_below(&random, 4) ? 0 : EXTRA_LINKS;
    extras |= random_below(&random, 4) ? 0 : EXTRA_JUMPS;
    extras |= random_below(&random, 10) ? 0 : EXTRA_RUNS;
    return generate(seed, extras);
}

struct program program_generate_plain(uint64_t seed)
{
    return generate(seed, 0);
}

const char *program_text(const struct program *program, bool synced)
{
    const char *text = "";
    for (int i = 0; i < program->count; i++) {
        const struct program_step *step = &program->steps[i];
        if (!step->dropped)
            text = format("%s%s -> %d; %s", text, step->text, i, synced && !step->in_capture ? "sync-context; " : "");
    }
    return text;
}
