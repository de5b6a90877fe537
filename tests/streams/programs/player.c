// Runs a script: player SCRIPT RECORDS. The first file holds a struct script. The second is umguard's json_path, to
// which the player adds a record of its own before each step. At the end it prints the memory in hexadecimal.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/streams/script.h"
#include "tests/support/programs/gpu.h"

static struct script script;
static uint8_t *memories[MEMORIES];
static CUstream streams[MOST_STREAMS], node_streams[MOST_PARTS];
static CUevent events[EVENTS], step_ends[MOST_STEPS];
static CUgraphExec graphs[GRAPHS];

static CUdeviceptr start_of(const struct area *area)
{
    return area->width ? (CUdeviceptr)(memories[area->memory] + area->offset) : 0;
}

// Declares whole rows, as a kernel with wide accesses would use them, and returns the byte.
static uint8_t *use_byte(const struct umguard_sim_launch *launch, int argument, const struct area *area, int index)
{
    uint8_t *byte = *(uint8_t **)launch->arguments[argument] + area_byte(area, index) - area->offset;
    if (index % area->width == 0)
        (argument == 2 ? launch->atomic_access : launch->access)(byte, (size_t)area->width, argument > 0);
    return byte;
}

static int kernel_body(const struct umguard_sim_launch *launch)
{
    const struct part *part = launch->arguments[3];
    uint8_t value = part->value;
    for (int i = 0; i < area_size(&part->read); i++)
        value = (uint8_t)(value * 31 + *use_byte(launch, 0, &part->read, i));
    for (int i = 0; i < area_size(&part->written); i++)
        *use_byte(launch, 1, &part->written, i) = value;
    for (int i = 0; i < area_size(&part->atomic); i++)
        __atomic_fetch_add(use_byte(launch, 2, &part->atomic, i), part->value, __ATOMIC_RELAXED);
    return 0;
}

static void launch_kernel(const struct part *part, CUstream stream)
{
    CUdeviceptr starts[] = {start_of(&part->read), start_of(&part->written), start_of(&part->atomic)};
    gpu_run(stream, "scripted", kernel_body, 4, (size_t[]){8, 8, 8, sizeof *part},
            (void *[]){&starts[0], &starts[1], &starts[2], (void *)part});
}

#define END(side, area) \
    .side##MemoryType = CU_MEMORYTYPE_UNIFIED, .side##Device = start_of(area), .side##Pitch = (size_t)(area)->pitch
#define BOTH_ENDS(from, to) \
    END(src, from), END(dst, to), .WidthInBytes = (size_t)(to)->width, .Height = (size_t)(to)->rows

static void copy(const struct area *from, const struct area *to, CUstream stream, bool blocking)
{
    CUDA_MEMCPY2D flat = {BOTH_ENDS(from, to)};
    CUDA_MEMCPY3D deep = {BOTH_ENDS(from, to), .srcHeight = (size_t)from->height, .dstHeight = (size_t)to->height,
                          .Depth = (size_t)to->slices};
    if (to->slices > 1)
        MUST(blocking ? cuMemcpy3D(&deep) : cuMemcpy3DAsync(&deep, stream));
    else if (to->rows > 1)
        MUST(blocking ? cuMemcpy2DUnaligned(&flat) : cuMemcpy2DAsync(&flat, stream));
    else
        MUST(blocking ? cuMemcpy(start_of(to), start_of(from), flat.WidthInBytes)
                      : cuMemcpyAsync(start_of(to), start_of(from), flat.WidthInBytes, stream));
}

static void fill(const struct area *area, uint8_t value, CUstream stream, bool blocking)
{
    size_t pitch = (size_t)area->pitch, width = (size_t)area->width, rows = (size_t)area->rows;
    if (rows > 1)
        MUST(blocking ? cuMemsetD2D8(start_of(area), pitch, value, width, rows)
                      : cuMemsetD2D8Async(start_of(area), pitch, value, width, rows, stream));
    else
        MUST(blocking ? cuMemsetD8(start_of(area), value, width)
                      : cuMemsetD8Async(start_of(area), value, width, stream));
}

static void queue_part(const struct part *part, CUstream stream, bool blocking)
{
    if (part->kind == PART_COPY)
        copy(&part->read, &part->written, stream, blocking);
    else if (part->kind == PART_FILL)
        fill(&part->written, part->value, stream, blocking);
    else if (part->kind == PART_KERNEL)
        launch_kernel(part, stream);
    else
        MUST(cuMemFreeAsync(start_of(&part->written), stream));
}

static CUmemcpy3DOperand operand_of(const struct area *area)
{
    return (CUmemcpy3DOperand){
        .type = CU_MEMCPY_OPERAND_TYPE_POINTER,
        .op.ptr = {.ptr = start_of(area), .rowLength = (size_t)area->pitch, .layerHeight = (size_t)area->height}};
}

static void queue_batch(const struct part *parts, size_t count, CUstream stream)
{
    CUDA_MEMCPY3D_BATCH_OP shaped[MOST_PARTS];
    CUdeviceptr targets[MOST_PARTS], sources[MOST_PARTS];
    size_t sizes[MOST_PARTS];
    bool linear = true;
    for (size_t i = 0; i < count; i++) {
        const struct area *from = &parts[i].read, *to = &parts[i].written;
        targets[i] = start_of(to);
        sources[i] = start_of(from);
        sizes[i] = (size_t)to->width;
        shaped[i] = (CUDA_MEMCPY3D_BATCH_OP){.src = operand_of(from),
                                             .dst = operand_of(to),
                                             .extent = {sizes[i], (size_t)to->rows, (size_t)to->slices},
                                             .srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
        linear &= to->rows == 1;
    }
    CUmemcpyAttributes in_order = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    MUST(linear ? cuMemcpyBatchAsync(targets, sources, sizes, count, &in_order, &(size_t){0}, 1, stream)
                : cuMemcpy3DBatchAsync(count, shaped, 0, stream));
}

static CUstream make_stream(enum stream_kind kind)
{
    CUstream stream = kind == LEGACY ? CU_STREAM_LEGACY : CU_STREAM_PER_THREAD;
    if (kind >= BLOCKING_STREAM)
        MUST(cuStreamCreate(&stream, kind == BLOCKING_STREAM ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING));
    return stream;
}

static void query_until_done(const struct step *step)
{
    CUresult result;
    do
        result = step->verb == QUERY_STREAM ? cuStreamQuery(streams[step->stream]) : cuEventQuery(events[step->object]);
    while (result == CUDA_ERROR_NOT_READY);
    MUST(result);
}

static void take_step(const struct step *step)
{
    CUstream stream = streams[step->stream];
    switch (step->verb) {
    case QUEUE:
    case BLOCKING:
        queue_part(step->parts.list, stream, step->verb == BLOCKING);
        break;
    case QUEUE_BATCH:
        for (int i = 0, each = step->split ? 1 : step->parts.count; i < step->parts.count; i += each)
            queue_batch(&step->parts.list[i], (size_t)each, stream);
        break;
    case LAUNCH_GRAPH:
        MUST(cuGraphLaunch(graphs[step->object], stream));
        break;
    case ALLOCATE:
        MUST(cuMemAllocAsync((CUdeviceptr *)&memories[step->object], MEMORY_SIZE, stream));
        break;
    case RECORD:
        MUST(cuEventRecord(events[step->object], stream));
        break;
    case WAIT:
        MUST(cuStreamWaitEvent(stream, events[step->object], 0));
        break;
    case SYNC_STREAM:
        MUST(cuStreamSynchronize(stream));
        break;
    case SYNC_EVENT:
        MUST(cuEventSynchronize(events[step->object]));
        break;
    case QUERY_STREAM:
    case QUERY_EVENT:
        query_until_done(step);
        break;
    case SYNC_CONTEXT:
        gpu_sync();
        break;
    case REPLACE_STREAM:
        MUST(cuStreamDestroy(stream));
        streams[step->stream] = make_stream(script.streams[step->stream]);
        break;
    }
}

__attribute__((noinline)) static void perform(int site)
{
    int graph = (site - MOST_STEPS) / MOST_PARTS, node = (site - MOST_STEPS) % MOST_PARTS;
    if (site < MOST_STEPS)
        take_step(&script.steps[site]);
    else
        queue_part(&script.graphs[graph].list[node], node_streams[node], false);
}

// The functions site_0 to site_79.
// clang-format off
#define TEN(X, tens) X(tens##0) X(tens##1) X(tens##2) X(tens##3) X(tens##4) \
                     X(tens##5) X(tens##6) X(tens##7) X(tens##8) X(tens##9)
#define EACH_SITE(X) TEN(X, ) TEN(X, 1) TEN(X, 2) TEN(X, 3) TEN(X, 4) TEN(X, 5) TEN(X, 6) TEN(X, 7)
#define DEFINE_SITE(number) __attribute__((noinline)) static void site_##number(void) { perform(number); }
#define NAME_SITE(number) site_##number,
EACH_SITE(DEFINE_SITE)
static void (*const sites[])(void) = {EACH_SITE(NAME_SITE)};
// clang-format on
_Static_assert(COUNT(sites) >= SITES, "each step and node needs a site");

static CUevent record_in(CUstream stream)
{
    CUevent event = gpu_event();
    MUST(cuEventRecord(event, stream));
    return event;
}

// Each node is captured in a branch of its own.
static CUgraphExec capture(int index)
{
    const struct parts *nodes = &script.graphs[index];
    CUstream origin = gpu_stream();
    MUST(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CUevent fork = record_in(origin), ends[MOST_PARTS];
    for (int i = 0; i < nodes->count; i++) {
        node_streams[i] = gpu_stream();
        MUST(cuStreamWaitEvent(node_streams[i], fork, 0));
        for (int earlier = 0; earlier < i; earlier++)
            if (nodes->list[i].after >> earlier & 1)
                MUST(cuStreamWaitEvent(node_streams[i], ends[earlier], 0));
        sites[site_of_node(index, i)]();
        ends[i] = record_in(node_streams[i]);
        MUST(cuStreamWaitEvent(origin, ends[i], 0));
    }
    CUgraph graph;
    CUgraphExec exec;
    MUST(cuStreamEndCapture(origin, &graph));
    MUST(cuGraphInstantiate(&exec, graph, 0));
    return exec;
}

static void prepare(void)
{
    gpu_start();
    for (int memory = 0; memory < FIRST_POOLED; memory++) {
        uint8_t bytes[MEMORY_SIZE];
        for (int i = 0; i < MEMORY_SIZE; i++)
            bytes[i] = initial_byte(memory, i);
        memories[memory] = memory <= SECOND_DEVICE ? (void *)gpu_device(MEMORY_SIZE)
                           : memory == PINNED      ? gpu_pinned(MEMORY_SIZE)
                           : memory == MANAGED     ? (void *)gpu_managed(MEMORY_SIZE)
                                                   : malloc(MEMORY_SIZE);
        MUST(cuMemcpy((CUdeviceptr)memories[memory], (CUdeviceptr)bytes, MEMORY_SIZE));
        gpu_sync();
    }
    for (int i = 0; i < script.stream_count; i++)
        streams[i] = make_stream(script.streams[i]);
    for (int i = 0; i < EVENTS; i++)
        events[i] = gpu_event();
    for (int i = 0; i < GRAPHS && script.graphs[i].count; i++)
        graphs[i] = capture(i);
}

static void call_site(int site)
{
    sites[site]();
}

static void play(int records)
{
    step_set awaited = 0;
    for (int i = 0; i < script.step_count; i++)
        awaited |= script.steps[i].waits_for;
    for (int i = 0; i < script.step_count; i++) {
        CUstream stream = streams[script.steps[i].stream];
        dprintf(records, "{\"step\":%d,\"handle\":\"%p\"}\n", i, (void *)stream);
        for (int earlier = 0; earlier < i; earlier++)
            if (script.steps[i].waits_for & step_bit(earlier))
                MUST(cuStreamWaitEvent(stream, step_ends[earlier], 0));
        (script.one_site ? perform : call_site)(i);
        if (awaited & step_bit(i))
            step_ends[i] = record_in(stream);
    }
    dprintf(records, "{\"step\":%d}\n", script.step_count);
    gpu_sync();
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    FILE *file = fopen(argv[1], "r");
    REQUIRE(file && fread(&script, sizeof script, 1, file) == 1 && fclose(file) == 0);
    int records = open(argv[2], O_WRONLY | O_APPEND | O_CREAT, 0600);
    REQUIRE(records >= 0);
    prepare();
    play(records);
    for (int memory = 0; memory < FIRST_POOLED; memory++) {
        uint8_t bytes[MEMORY_SIZE];
        MUST(cuMemcpy((CUdeviceptr)bytes, (CUdeviceptr)memories[memory], MEMORY_SIZE));
        for (int i = 0; i < MEMORY_SIZE; i++)
            printf("%02x", bytes[i]);
        printf("\n");
    }
    return 0;
}
