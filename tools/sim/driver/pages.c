#include "tools/sim/driver/pages.h"

#include <fcntl.h>
#include <linux/memfd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tools/sim/driver/edges.h"
#include "tools/sim/driver/machine.h"
#include "tools/sim/driver/uvm.h"

enum {
    ALIGNMENT = 512,
    VARIABLE_ALIGNMENT = 256,
    LARGEST_SLOT_BITS = 20, // a larger block is a chunk of its own
    POOLED_SLOT_BITS = 34,  // but a pool has slots up to MACHINE_MEMORY
    CHUNK_BYTES = 16 << 20,
    CHUNK_SLOTS = 4096,
    // So many of the managed blocks freed last stay inaccessible. Each one splits a mapping, so not all of them can.
    QUARANTINE = 16,
    READ_WRITE = PROT_READ | PROT_WRITE,
};

struct size_class {
    struct chunk *newest;
    const char **vacant;
    size_t vacant_count;
};

struct chunk {
    enum pages_kind kind;
    char *host;
    char *device;
    size_t size;
    off_t offset;
    struct size_class *class; // NULL for a chunk of one block
    char *first_slot;
    size_t slot_size, slot_count, slots_used;
    struct allocation **owners;
    unsigned char *states;
};

static int backing = -1, empty_file = -1;
static off_t backing_size;
static struct chunk **chunks; // by address
static size_t chunk_count;
static struct size_class classes[PAGES_REGISTERED][POOLED_SLOT_BITS + 1];
static const char *quarantine[QUARANTINE];
static size_t next_in_quarantine;
static bool global_closed;

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

static bool is_managed(enum pages_kind kind)
{
    return kind == PAGES_MANAGED || kind == PAGES_VARIABLE;
}

static bool is_from_uvm(enum pages_kind kind)
{
    return machine.uvm && (is_managed(kind) || kind == PAGES_POOLED);
}

// The index of the first chunk that ends after the address.
static size_t chunk_after(const void *address)
{
    size_t low = 0, high = chunk_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)chunks[middle]->host + chunks[middle]->size <= (uintptr_t)address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct chunk *chunk_at(const void *address)
{
    size_t index = chunk_after(address);
    return index < chunk_count && (uintptr_t)chunks[index]->host <= (uintptr_t)address ? chunks[index] : NULL;
}

static size_t slot_at(const struct chunk *chunk, const void *address)
{
    return ((uintptr_t)address - (uintptr_t)chunk->first_slot) / chunk->slot_size;
}

static struct chunk *add_chunk(struct chunk description)
{
    struct chunk *chunk = base_duplicate(&description, sizeof description);
    chunk->owners = base_allocate(chunk->slot_count * sizeof *chunk->owners);
    chunk->states = base_allocate(chunk->slot_count);
    size_t index = chunk_after(chunk->host);
    chunks = base_grow(chunks, chunk_count, sizeof *chunks);
    memmove(chunks + index + 1, chunks + index, (chunk_count++ - index) * sizeof *chunks);
    chunks[index] = chunk;
    return chunk;
}

// Gives the chunk a fresh stretch of the memfd, and the device's view of it.
static bool back(struct chunk *chunk)
{
    if (backing < 0) {
        // glibc has a function for this only from 2.27.
        backing = (int)syscall(SYS_memfd_create, "simulated-gpu", MFD_CLOEXEC);
        empty_file = (int)syscall(SYS_memfd_create, "simulated-gpu-closed", MFD_CLOEXEC);
        if (backing < 0 || empty_file < 0)
            base_fail("create the device's memory");
    }
    chunk->offset = backing_size;
    backing_size += (off_t)chunk->size;
    if (ftruncate(backing, backing_size))
        return false;
    chunk->device = mmap(NULL, chunk->size, READ_WRITE, MAP_SHARED, backing, chunk->offset);
    return chunk->device != MAP_FAILED;
}

static void drop_contents(const struct chunk *chunk)
{
    if (is_from_uvm(chunk->kind))
        (void)mmap(chunk->host, chunk->size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    else
        fallocate(backing, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, chunk->offset, (off_t)chunk->size);
}

static bool map_views(struct chunk *chunk)
{
    if (is_from_uvm(chunk->kind)) {
        chunk->host = chunk->device = uvm_map(chunk->size);
    } else if (back(chunk)) {
        int rights = chunk->kind == PAGES_DEVICE ? PROT_NONE : READ_WRITE;
        chunk->host = mmap(NULL, chunk->size, rights, MAP_SHARED, backing, chunk->offset);
        if (chunk->host == MAP_FAILED)
            munmap(chunk->device, chunk->size);
    }
    return chunk->host && chunk->host != MAP_FAILED;
}

static struct chunk *create_chunk(enum pages_kind kind, size_t slot_size, size_t slot_count)
{
    // The spare page takes the misalignment, and keeps a pointer to the last block's end inside the chunk.
    struct chunk chunk = {.kind = kind, .slot_size = slot_size, .slot_count = slot_count};
    chunk.size = round_up(slot_size * slot_count, machine.page) + machine.page;
    if (!map_views(&chunk))
        return NULL;
    if (is_managed(kind))
        madvise(chunk.host, chunk.size, MADV_DONTFORK);
    // CUDA promises no page alignment, so a caller that counts on it should fail here first.
    chunk.first_slot = chunk.host + ((kind == PAGES_MANAGED || kind == PAGES_POOLED) && !machine.fault ? ALIGNMENT : 0);
    return add_chunk(chunk);
}

static void destroy_chunk(struct chunk *chunk)
{
    if (chunk->kind != PAGES_REGISTERED)
        munmap(chunk->host, chunk->size);
    if (chunk->device != chunk->host) {
        size_t skew = (uintptr_t)chunk->device % machine.page;
        struct chunk pages = {.size = round_up(skew + chunk->size, machine.page), chunk->offset - (off_t)skew};
        munmap(chunk->device - skew, pages.size);
        drop_contents(&pages);
    }
    size_t index = chunk_after(chunk->host);
    memmove(chunks + index, chunks + index + 1, (--chunk_count - index) * sizeof *chunks);
    free(chunk->owners);
    free(chunk->states);
    free(chunk);
}

// Applies a state to the pages that lie wholly within a run of slots.
static void protect(const struct chunk *chunk, size_t slot, size_t count, enum pages_state state)
{
    size_t from = (size_t)(chunk->first_slot - chunk->host) + slot * chunk->slot_size;
    size_t to = (from + count * chunk->slot_size) / machine.page * machine.page;
    from = round_up(from, machine.page);
    if (from >= to)
        return;
    char *start = chunk->host + from;
    bool failed;
    if (machine.fault == SIGBUS && state != PAGES_FREED) {
        // A touch past the end of a file is the one way to get SIGBUS. Equal offsets let neighbours merge.
        int file = state == PAGES_OPEN ? backing : empty_file;
        failed = mmap(start, to - from, READ_WRITE, MAP_SHARED | MAP_FIXED, file, chunk->offset + (off_t)from) != start;
        madvise(start, to - from, MADV_DONTFORK);
    } else {
        failed = mprotect(start, to - from, state == PAGES_OPEN ? READ_WRITE : PROT_NONE);
    }
    if (failed)
        base_fail("open or close managed pages");
}

static enum pages_state in_effect(enum pages_state state)
{
    if (state != PAGES_GLOBAL)
        return state;
    return global_closed ? PAGES_CLOSED : PAGES_OPEN;
}

void pages_set(const char *start, enum pages_state state)
{
    struct chunk *chunk = chunk_at(start);
    size_t slot = slot_at(chunk, start);
    if (in_effect(chunk->states[slot]) != in_effect(state))
        protect(chunk, slot, 1, in_effect(state));
    chunk->states[slot] = (unsigned char)state;
}

void pages_close_global(bool closed)
{
    if (closed == global_closed)
        return;
    global_closed = closed;
    for (size_t i = 0; i < chunk_count; i++) {
        const struct chunk *chunk = chunks[i];
        for (size_t slot = 0, end; is_managed(chunk->kind) && slot < chunk->slots_used; slot = end + 1) {
            for (end = slot; end < chunk->slots_used && chunk->states[end] == PAGES_GLOBAL;)
                end++;
            protect(chunk, slot, end - slot, in_effect(PAGES_GLOBAL));
        }
    }
}

struct pages_view pages_open_view(const char *start)
{
    const struct chunk *chunk = chunk_at(start);
    char *own = mmap(NULL, chunk->size, READ_WRITE, MAP_SHARED, backing, chunk->offset);
    if (own == MAP_FAILED)
        base_fail("map a kernel's own view");
    return (struct pages_view){chunk->host, own, chunk->size};
}

void pages_hide(const struct pages_view *view, const char *start, size_t size)
{
    char *block = view->own + (start - view->host);
    if (mmap(block, size, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != block)
        base_fail("hide managed pages from a kernel");
}

void pages_close_view(const struct pages_view *view)
{
    munmap(view->own, view->size);
}

static char *next_slot(struct chunk *chunk)
{
    return chunk ? chunk->first_slot + chunk->slots_used++ * chunk->slot_size : NULL;
}

static char *take_slot(enum pages_kind kind, size_t size, bool reusable)
{
    size_t least = kind == PAGES_VARIABLE ? VARIABLE_ALIGNMENT : ALIGNMENT;
    if (is_managed(kind) && machine.fault)
        least = machine.page; // each block opens and closes alone
    unsigned bits = 0;
    while (((size_t)1 << bits) < (size < least ? least : size))
        bits++;
    if (bits > LARGEST_SLOT_BITS && !reusable)
        return next_slot(create_chunk(kind, round_up(size, machine.page), 1));

    struct size_class *class = &classes[kind][bits];
    if (class->vacant_count)
        return (char *)class->vacant[--class->vacant_count];
    if (!class->newest || class->newest->slots_used == class->newest->slot_count) {
        size_t count = round_up(CHUNK_BYTES, (size_t)1 << bits) >> bits;
        class->newest = create_chunk(kind, (size_t)1 << bits, count < CHUNK_SLOTS ? count : CHUNK_SLOTS);
        if (class->newest)
            class->newest->class = class;
    }
    return next_slot(class->newest);
}

char *pages_take(enum pages_kind kind, size_t size, bool reusable, struct allocation *owner)
{
    char *start = take_slot(kind, size, reusable);
    if (start) {
        struct chunk *chunk = chunk_at(start);
        chunk->owners[slot_at(chunk, start)] = owner;
    }
    return start;
}

static bool is_mapped(char *start, size_t size)
{
    size_t skew = (uintptr_t)start % machine.page;
    return msync(start - skew, size + skew, MS_ASYNC) == 0;
}

static bool is_zero(const char *page)
{
    return !page[0] && !memcmp(page, page + 1, machine.page - 1);
}

// The part of a registered chunk that can be mapped twice. The rest is for edges.h.
static struct chunk whole_pages(const struct chunk *chunk)
{
    size_t head = -(uintptr_t)chunk->host % machine.page;
    size_t size = chunk->size > head ? (chunk->size - head) / machine.page * machine.page : 0;
    return (struct chunk){chunk->kind, chunk->host + head, chunk->device + head, size,
                          .offset = chunk->offset + (off_t)head};
}

CUresult pages_register(char *start, size_t size, struct allocation *owner)
{
    size_t next = chunk_after(start);
    if (next < chunk_count && (uintptr_t)chunks[next]->host < (uintptr_t)start + size)
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    REQUIRE(is_mapped(start, size));

    size_t skew = (uintptr_t)start % machine.page;
    struct chunk pages = {.size = round_up(skew + size, machine.page)};
    if (!back(&pages))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct chunk chunk = {
        PAGES_REGISTERED,  start,          pages.device + skew, size, pages.offset + (off_t)skew, .first_slot = start,
        .slot_size = size, .slot_count = 1};
    struct chunk whole = whole_pages(&chunk);
    for (size_t at = 0; at < whole.size; at += machine.page)
        if (!is_zero(whole.host + at))
            memcpy(whole.device + at, whole.host + at, machine.page);
    if (whole.size &&
        mmap(whole.host, whole.size, READ_WRITE, MAP_SHARED | MAP_FIXED, backing, whole.offset) != whole.host)
        base_fail("map registered memory");
    edges_add(start, chunk.device, size);
    struct chunk *added = add_chunk(chunk);
    added->owners[added->slots_used++] = owner;
    return CUDA_SUCCESS;
}

// Leaves the program with private memory again, without reading the pages that it never wrote.
static void restore_registered(const struct chunk *chunk)
{
    edges_remove(chunk->host);
    struct chunk whole = whole_pages(chunk);
    if (!whole.size || !is_mapped(whole.host, whole.size))
        return;
    if (mmap(whole.host, whole.size, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != whole.host)
        base_fail("restore registered memory");
    off_t end = whole.offset + (off_t)whole.size;
    for (off_t at = whole.offset; (at = lseek(backing, at, SEEK_DATA)) >= 0 && at < end; at += (off_t)machine.page) {
        at -= at % (off_t)machine.page;
        memcpy(whole.host + (at - whole.offset), whole.device + (at - whole.offset), machine.page);
    }
}

static void vacate(const char *start)
{
    struct chunk *chunk = chunk_at(start);
    if (!chunk->class) {
        destroy_chunk(chunk);
        return;
    }
    if (is_managed(chunk->kind))
        pages_set(start, machine.fault ? PAGES_GLOBAL : PAGES_OPEN);
    APPEND(chunk->class->vacant, chunk->class->vacant_count, start);
}

void pages_give_back(const char *start)
{
    struct chunk *chunk = chunk_at(start);
    chunk->owners[slot_at(chunk, start)] = NULL;
    if (chunk->kind == PAGES_REGISTERED)
        restore_registered(chunk);
    if (!is_managed(chunk->kind)) {
        vacate(start);
        return;
    }
    pages_set(start, PAGES_FREED);
    if (!chunk->class)
        drop_contents(chunk);
    if (quarantine[next_in_quarantine])
        vacate(quarantine[next_in_quarantine]);
    quarantine[next_in_quarantine] = start;
    next_in_quarantine = (next_in_quarantine + 1) % QUARANTINE;
}

struct allocation *pages_owner(const void *address)
{
    const struct chunk *chunk = chunk_at(address);
    return chunk && slot_at(chunk, address) < chunk->slots_used ? chunk->owners[slot_at(chunk, address)] : NULL;
}

void *pages_reach(const void *address)
{
    const struct chunk *chunk = chunk_at(address), *before = chunk ? NULL : chunk_at((const char *)address - 1);
    if (before && before->kind == PAGES_REGISTERED)
        chunk = before; // a pointer to its end, for which it has no spare page
    return chunk ? chunk->device + ((const char *)address - chunk->host) : (void *)address;
}

const void *pages_program_address(const void *reached)
{
    for (size_t i = 0; i < chunk_count; i++) {
        size_t offset = (uintptr_t)reached - (uintptr_t)chunks[i]->device;
        if (offset < chunks[i]->size)
            return chunks[i]->host + offset;
    }
    return reached;
}
