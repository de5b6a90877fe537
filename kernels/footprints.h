// What a kernel does at each access to global memory, with kernels=1: it sets bits in a table of *footprints*. A
// footprint says which bytes of one block one launch has used, in one way. The host judges them afterwards.
//
// This is the one source for the device function, for the simulated Sanitizer API, and for the host that reads the
// table. It is C and CUDA at once.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// A peek may give an old value from a cache. That is enough for a word that only ever gains bits.
#ifdef __CUDACC__
#define FOOTPRINT_FUNCTION static __device__ __forceinline__
#define FOOTPRINT_CLAIM(place, value) atomicCAS((unsigned long long *)(place), 0, value)
#define FOOTPRINT_ADD(place, value) atomicAdd(place, value)
#define FOOTPRINT_OR(place, value) atomicOr(place, value)
#define FOOTPRINT_LOAD(place) __nv_atomic_load_n(place, __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_DEVICE)
#define FOOTPRINT_PEEK(place) __ldca(place)
#define FOOTPRINT_LOWEST_BIT(word) (__ffs(word) - 1)
#define FOOTPRINT_PAUSE() __nanosleep(20)
#else
#include <sched.h>
#define FOOTPRINT_FUNCTION static inline
#define FOOTPRINT_CLAIM(place, value) __sync_val_compare_and_swap(place, 0, value)
#define FOOTPRINT_ADD(place, value) __atomic_fetch_add(place, value, __ATOMIC_RELAXED)
#define FOOTPRINT_OR(place, value) __atomic_fetch_or(place, value, __ATOMIC_RELAXED)
#define FOOTPRINT_LOAD(place) __atomic_load_n(place, __ATOMIC_RELAXED)
#define FOOTPRINT_PEEK(place) FOOTPRINT_LOAD(place)
#define FOOTPRINT_LOWEST_BIT(word) (unsigned)__builtin_ctz(word)
#define FOOTPRINT_PAUSE() sched_yield()
#endif

// A *strong* access is atomic or volatile. It never races, and it is how kernels talk through flags.
enum { FOOTPRINT_WRITES = 1, FOOTPRINT_STRONG = 2 };

// Each bit stands for a *grain* of 1 to 128 bytes: the largest that the access's address and size are multiples of. So
// a footprint is exact to the byte, and that of wide accesses covers a large block.
enum { FOOTPRINT_BITS_LOG = 12, FOOTPRINT_BITS = 1 << FOOTPRINT_BITS_LOG, FOOTPRINT_LARGEST_GRAIN = 128 };

// The last sixteenth of the table is kept for strong accesses: to forget a flag would be to accuse a correct program.
enum {
    FOOTPRINTS = 1 << 17,
    FOOTPRINTS_PLAIN = FOOTPRINTS - FOOTPRINTS / 16,
    FOOTPRINT_SLOTS_LOG = 19,
    FOOTPRINT_SLOTS = 1 << FOOTPRINT_SLOTS_LOG,
    FOOTPRINT_LAUNCHES = 1 << 16, // they are numbered from 1
};

struct footprint {
    uint64_t key; // from the top: the block, 3 bits of the grain's logarithm, 2 of the kind, and 16 of the launch
    uint32_t bits[FOOTPRINT_BITS / 32];
};

struct footprint_head {
    uint32_t count;   // of footprints; it may pass FOOTPRINTS
    uint32_t lost[2]; // not 0 if a plain access, or a strong one, has found no room
    uint32_t unread;  // not 0 if a tensor copy could not be followed
};

struct footprint_slot {
    uint64_t key;
    uint32_t number; // one more than the footprint's index; 0 until that is known
};

// All but its last word start as zeros.
struct footprint_table {
    struct footprint_head head;
    struct footprint_slot slots[FOOTPRINT_SLOTS];
    struct footprint footprints[FOOTPRINTS];
    uint32_t reads_maps; // not 0 if tensor_map.h is right about this driver's maps
};

// What a running kernel leaves its footprints with. Its table is NULL if it is not to leave any.
struct footprint_maker {
    struct footprint_table *table;
    unsigned launch;
};

// A table begins at a multiple of this.
enum { FOOTPRINT_ALIGNMENT = 1 << 21, FOOTPRINT_LARGEST_SPAN_LOG = 14 };

// The one word that the Sanitizer API passes to the device functions. The kernels of a graph's launch may all get the
// same word, so they are told apart by their grids' ids: `first_grid` has the number `launch`, and later grids the next
// ones, up to 2 to the `span_log` numbers in all. The last of those stands for any other grid.
static inline uint64_t footprint_data(uint64_t table, unsigned launch, uint64_t first_grid, unsigned span_log)
{
    return table / FOOTPRINT_ALIGNMENT << 36 | (uint64_t)span_log << 32 | (first_grid & 0xffff) << 16 | launch;
}

// A grid that the device has launched has a negative id.
FOOTPRINT_FUNCTION struct footprint_maker footprint_maker_of(uint64_t data, uint64_t grid)
{
    unsigned last = (1U << (data >> 32 & 15)) - 1, index = grid >> 63 ? last : (grid - (data >> 16)) & 0xffff;
    struct footprint_maker maker = {(struct footprint_table *)((data >> 36) * FOOTPRINT_ALIGNMENT),
                                    (unsigned)(data & 0xffff) + (index < last ? index : last)};
    return maker;
}

static inline unsigned footprint_launch(const struct footprint *footprint)
{
    return footprint->key & 0xffff;
}

static inline unsigned footprint_kind(const struct footprint *footprint)
{
    return footprint->key >> 16 & 3;
}

static inline unsigned footprint_grain_log(const struct footprint *footprint)
{
    return footprint->key >> 18 & 7;
}

static inline uint64_t footprint_start(const struct footprint *footprint)
{
    return footprint->key >> 21 << (FOOTPRINT_BITS_LOG + footprint_grain_log(footprint));
}

// The footprint with this key, which is added if it is new. NULL if there is no room.
FOOTPRINT_FUNCTION struct footprint *footprint_find(struct footprint_table *table, uint64_t key, uint32_t room)
{
    enum { MOST_PROBES = 64, MOST_PAUSES = 1 << 20 };
    uint32_t place = (uint32_t)(key * 0x9e3779b97f4a7c15U >> (64 - FOOTPRINT_SLOTS_LOG));
    for (int probe = 0; probe < MOST_PROBES; probe++) {
        struct footprint_slot *slot = &table->slots[(place + (uint32_t)probe) % FOOTPRINT_SLOTS];
        uint64_t found = FOOTPRINT_PEEK(&slot->key);
        uint32_t number = FOOTPRINT_PEEK(&slot->number);
        found = found ? found : FOOTPRINT_LOAD(&slot->key);
        if (!found && FOOTPRINT_LOAD(&table->head.count) >= room)
            return 0;
        if (!found && !(found = FOOTPRINT_CLAIM(&slot->key, key))) {
            uint32_t index = FOOTPRINT_ADD(&table->head.count, 1);
            if (index < FOOTPRINTS)
                table->footprints[index].key = key;
            FOOTPRINT_OR(&slot->number, index + 1);
            found = key;
        }
        if (found != key)
            continue;
        for (int pauses = 0; !number && !(number = FOOTPRINT_LOAD(&slot->number)) && pauses < MOST_PAUSES; pauses++)
            FOOTPRINT_PAUSE();
        return number && number <= FOOTPRINTS ? &table->footprints[number - 1] : 0;
    }
    return 0;
}

// Notes that the launch has used these bytes.
FOOTPRINT_FUNCTION void footprint_note(struct footprint_maker maker, uint64_t address, uint64_t size, unsigned kind)
{
    struct footprint_table *table = maker.table;
    if (!table)
        return;
    unsigned grain_log = FOOTPRINT_LOWEST_BIT((uint32_t)(address | size | FOOTPRINT_LARGEST_GRAIN));
    bool strong = kind & FOOTPRINT_STRONG;
    struct footprint *footprint = 0;
    for (uint64_t grain = address >> grain_log, end = (address + size) >> grain_log; grain < end;) {
        uint32_t bit = (uint32_t)(grain % FOOTPRINT_BITS);
        if (!footprint || !bit) {
            uint64_t key = grain >> FOOTPRINT_BITS_LOG << 21 | grain_log << 18 | kind << 16 | maker.launch;
            footprint = footprint_find(table, key, strong ? FOOTPRINTS : FOOTPRINTS_PLAIN);
        }
        if (!footprint) {
            if (!FOOTPRINT_LOAD(&table->head.lost[strong]))
                FOOTPRINT_OR(&table->head.lost[strong], 1);
            return;
        }
        uint32_t count = end - grain < 32 - bit % 32 ? (uint32_t)(end - grain) : 32 - bit % 32;
        uint32_t mask = UINT32_MAX >> (32 - count) << bit % 32;
        if (~FOOTPRINT_PEEK(&footprint->bits[bit / 32]) & mask)
            FOOTPRINT_OR(&footprint->bits[bit / 32], mask);
        grain += count;
    }
}

// As Sanitizer_DeviceMemoryFlags.
enum {
    ACCESS_FLAG_READ = 1,
    ACCESS_FLAG_WRITE = 2,
    ACCESS_FLAG_PREFETCH = 8,
    ACCESS_FLAG_STRONG = 4 | 0xf0, // an atomic of the whole system, or any scope
    ACCESS_FLAG_ATOMIC_WRITE = 0x100,
};

// A load, a store or an atomic. A wide load may be only partly used: `used` has a bit for each byte that is.
FOOTPRINT_FUNCTION void footprint_access(struct footprint_maker maker, uint64_t address, uint64_t size, uint32_t flags,
                                         uint32_t used)
{
    bool reads = flags & ACCESS_FLAG_READ, writes = flags & ACCESS_FLAG_WRITE;
    bool strong = (reads && writes) || flags & (ACCESS_FLAG_STRONG | ACCESS_FLAG_ATOMIC_WRITE);
    if (flags & ACCESS_FLAG_PREFETCH)
        return;
    if (strong && reads && writes && !(flags & ACCESS_FLAG_ATOMIC_WRITE))
        footprint_note(maker, address, size, FOOTPRINT_STRONG);
    unsigned kind =
        (strong ? FOOTPRINT_STRONG : 0) | (writes || flags & ACCESS_FLAG_ATOMIC_WRITE ? FOOTPRINT_WRITES : 0);
    bool whole = kind || size > 32 || !(~(uint64_t)used & ((UINT64_C(1) << size) - 1));
    for (uint64_t offset = 0, step = whole ? size : 1; offset < size; offset += step)
        if (whole || used >> offset & 1)
            footprint_note(maker, address + offset, step, kind);
}
