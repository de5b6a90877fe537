// Steps that copy and touch chosen bytes of a block of pinned memory. A block starts as zeros.
#include "bytes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "jumps.h"
#include "objects.h"

enum { BLOCKS = 4 };
enum touch_form { MOVE, MEMCPY, IO, VECTOR, MEMSET };

static uint8_t *blocks[BLOCKS];
static uint8_t scratch[DEVICE_BYTES];
static int file;

// Each is in linear memory and in an array.
static struct memory source, sink;

static size_t number(const char *word)
{
    return strtoul(word, NULL, 10);
}

static uint8_t **block_named(const char *name)
{
    return &blocks[player_choose(name, "p q r v")];
}

static void make_on_device(struct memory *memory)
{
    CUDA_ARRAY_DESCRIPTOR shape = {.Width = DEVICE_BYTES, .Format = CU_AD_FORMAT_UNSIGNED_INT8, .NumChannels = 1};
    MUST(cuMemAlloc(&memory->address, DEVICE_BYTES));
    MUST(cuArrayCreate(&memory->array, &shape));
    MUST(cuMemcpyHtoD(memory->address, scratch, DEVICE_BYTES));
    MUST(cuMemcpyHtoA(memory->array, 0, scratch, DEVICE_BYTES));
}

static void prepare(void)
{
    make_on_device(&sink);
    for (size_t i = 0; i < DEVICE_BYTES; i++)
        scratch[i] = source_byte(i);
    make_on_device(&source);
    file = memfd_create("bytes", 0);
}

// block p|q|r|v alloc-host|host-alloc|register|pool SIZE: also syncs the context.
static CUresult make_block(const struct step *step)
{
    enum { ALLOC_HOST, HOST_ALLOC, REGISTER, POOL };
    size_t size = number(step->word[3]);
    void *memory = NULL;
    if (!sink.address)
        prepare();
    switch (player_choose(step->word[2], "alloc-host host-alloc register pool")) {
    case ALLOC_HOST:
        MUST(cuMemAllocHost(&memory, size));
        break;
    case HOST_ALLOC:
        MUST(cuMemHostAlloc(&memory, size, CU_MEMHOSTALLOC_PORTABLE));
        break;
    case REGISTER: {
        size_t page = (size_t)getpagesize(), whole_pages = (size + page - 1) / page * page;
        memory = mmap(NULL, whole_pages, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        MUST(cuMemHostRegister(memory, whole_pages, 0));
        break;
    }
    default: {
        CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                     .location.type = CU_MEM_LOCATION_TYPE_HOST_NUMA};
        CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
        CUmemoryPool pool;
        CUdeviceptr address;
        MUST(cuMemPoolCreate(&pool, &properties));
        MUST(cuMemPoolSetAccess(pool, &access, 1));
        MUST(cuMemAllocFromPoolAsync(&address, size, pool, NULL));
        memory = objects_pointer(address);
    }
    }
    MUST(cuCtxSynchronize());
    *block_named(step->word[1]) = memset(memory, 0, size);
    return CUDA_SUCCESS;
}

// One end of a copy.
struct end {
    CUmemorytype type;
    CUdeviceptr address;
    size_t pitch, height;
};

#define DESCRIBE(to, from, layout)                                                                         \
    .srcMemoryType = (from).type, .srcHost = objects_pointer((from).address), .srcDevice = (from).address, \
    .srcPitch = (from).pitch, .dstMemoryType = (to).type, .dstHost = objects_pointer((to).address),        \
    .dstDevice = (to).address, .dstPitch = (to).pitch, .WidthInBytes = (layout).width, .Height = (layout).rows

static CUresult copy_in_graph(const CUDA_MEMCPY3D *copy, CUstream stream)
{
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec executable;
    MUST(cuGraphCreate(&graph, 0));
    MUST(cuGraphAddMemcpyNode(&node, graph, NULL, 0, copy, objects_context()->handle));
    MUST(cuGraphInstantiate(&executable, graph, 0));
    MUST(cuGraphDestroy(graph));
    return cuGraphLaunch(executable, stream);
}

static CUmemcpy3DOperand batch_operand(struct end end)
{
    return (CUmemcpy3DOperand){CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr = {end.address, end.pitch, end.height}};
}

static struct layout parse_layout(const char *word)
{
    struct layout layout;
    size_t *fields[] = {&layout.offset, &layout.width, &layout.rows, &layout.pitch, &layout.slices, &layout.height};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        char *rest;
        *fields[i] = strtoul(word, &rest, 10);
        word = rest + (*rest == ',');
    }
    return layout;
}

// upload|download FORM STREAM BLOCK LAYOUT DEVICE-OFFSET: on the device the bytes have no gaps.
static CUresult copy(const struct step *step)
{
    enum { LINEAR, ANY, ARRAY, BATCH, FLAT, DEEP, DEEP_BATCH, GRAPH };
    bool up = strcmp(step->word[0], "upload") == 0;
    CUstream stream = objects_stream(step->word[2]);
    struct layout layout = parse_layout(step->word[4]);
    uint8_t *bytes = *block_named(step->word[3]) + layout.offset;
    size_t at = number(step->word[5]), first = 0;
    struct end host = {CU_MEMORYTYPE_HOST, (uintptr_t)bytes, layout.pitch, layout.height};
    struct end device = {CU_MEMORYTYPE_DEVICE, (up ? sink : source).address + at, layout.width, layout.rows};
    struct end to = up ? device : host, from = up ? host : device;
    CUDA_MEMCPY3D deep = {DESCRIBE(to, from, layout), .srcHeight = from.height, .dstHeight = to.height,
                          .Depth = layout.slices};
    switch (player_choose(step->word[1], "linear any array batch 2d 3d 3d-batch graph")) {
    case LINEAR:
        return up ? cuMemcpyHtoDAsync(to.address, bytes, layout.width, stream)
                  : cuMemcpyDtoHAsync(bytes, from.address, layout.width, stream);
    case ANY:
        return cuMemcpyAsync(to.address, from.address, layout.width, stream);
    case ARRAY:
        return up ? cuMemcpyHtoAAsync(sink.array, at, bytes, layout.width, stream)
                  : cuMemcpyAtoHAsync(bytes, source.array, at, layout.width, stream);
    case BATCH:
        return cuMemcpyBatchAsync(&to.address, &from.address, &layout.width, 1,
                                  &(CUmemcpyAttributes){.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM}, &first, 1,
                                  stream);
    case FLAT:
        return cuMemcpy2DAsync(&(CUDA_MEMCPY2D){DESCRIBE(to, from, layout)}, stream);
    case DEEP:
        return cuMemcpy3DAsync(&deep, stream);
    case DEEP_BATCH:
        return cuMemcpy3DBatchAsync(1,
                                    &(CUDA_MEMCPY3D_BATCH_OP){.src = batch_operand(from),
                                                              .dst = batch_operand(to),
                                                              .extent = {layout.width, layout.rows, layout.slices},
                                                              .srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM},
                                    0, stream);
    default:
        return copy_in_graph(&deep, stream);
    }
}

#define MOVE_AS(type)                                              \
    do {                                                           \
        typedef type loose __attribute__((aligned(1), may_alias)); \
        *(volatile loose *)to = *(const volatile loose *)from;     \
    } while (0)

typedef uint8_t sixteen __attribute__((vector_size(16)));

// One load and one store.
static void move(uint8_t *to, const uint8_t *from, size_t size)
{
    if (size == 1)
        MOVE_AS(uint8_t);
    else if (size == 2)
        MOVE_AS(uint16_t);
    else if (size == 4)
        MOVE_AS(uint32_t);
    else if (size == 8)
        MOVE_AS(uint64_t);
    else if (size == 16)
        MOVE_AS(sixteen);
    else
        player_fail("no instruction moves %zu bytes", size);
}

static void transfer(enum touch_form form, uint8_t *to, uint8_t *from, size_t size)
{
    size_t half = size / 2;
    struct iovec targets[] = {{to, half}, {to + half, size - half}};
    struct iovec sources[] = {{from, half}, {from + half, size - half}};
    bool whole = true;
    if (form == MOVE)
        move(to, from, size);
    else if (form == MEMCPY)
        memcpy(to, from, size);
    else if (form == IO)
        whole = pwrite(file, from, size, 0) == (ssize_t)size && pread(file, to, size, 0) == (ssize_t)size;
    else if (form == VECTOR)
        whole = pwritev(file, sources, 2, 0) == (ssize_t)size && preadv(file, targets, 2, 0) == (ssize_t)size;
    else
        memset(to, *from, size);
    if (!whole)
        player_fail("a transfer of %zu bytes failed: %m", size);
}

// load move|memcpy|io|vector BLOCK OFFSET SIZE: logs their digest.
static CUresult load(const struct step *step)
{
    size_t size = number(step->word[4]);
    transfer(player_choose(step->word[1], "move memcpy io vector"), scratch,
             *block_named(step->word[2]) + number(step->word[3]), size);
    dprintf(STDERR_FILENO, "= %08x\n", digest(scratch, size));
    return CUDA_SUCCESS;
}

// store move|memcpy|io|vector|memset BLOCK OFFSET SIZE BYTE
static CUresult store(const struct step *step)
{
    size_t size = number(step->word[4]);
    memset(scratch, (int)number(step->word[5]), size);
    transfer(player_choose(step->word[1], "move memcpy io vector memset"),
             *block_named(step->word[2]) + number(step->word[3]), scratch, size);
    return CUDA_SUCCESS;
}

// jump-memcpy load|store BLOCK OFFSET SIZE: a memcpy whose other operand faults, so that it moves nothing.
static CUresult jump_memcpy(const struct step *step)
{
    uint8_t *bytes = *block_named(step->word[2]) + number(step->word[3]);
    jumps_leave_memcpy(bytes, number(step->word[4]), player_choose(step->word[1], "load store"));
    return CUDA_SUCCESS;
}

// uploaded: logs the digest of the sink.
static CUresult log_sink(const struct step *step)
{
    static uint8_t in_array[DEVICE_BYTES];
    (void)step;
    MUST(cuMemcpyDtoH(scratch, sink.address, DEVICE_BYTES));
    MUST(cuMemcpyAtoH(in_array, sink.array, 0, DEVICE_BYTES));
    for (size_t i = 0; i < DEVICE_BYTES; i++)
        scratch[i] |= in_array[i];
    dprintf(STDERR_FILENO, "= %08x\n", digest(scratch, DEVICE_BYTES));
    return CUDA_SUCCESS;
}

const struct verb byte_verbs[] = {
    {"block", 3, make_block},  {"upload", 5, copy},
    {"download", 5, copy},     {"load", 4, load},
    {"store", 5, store},       {"jump-memcpy", 4, jump_memcpy},
    {"uploaded", 0, log_sink}, {0},
};
