// Steps that allocate, touch, attach and give hints about memory.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "objects.h"

static CUdeviceptr address_of(const char *name)
{
    return objects_memory(name)->address;
}

static unsigned attach_flag(const char *word)
{
    static const unsigned flags[] = {CU_MEM_ATTACH_GLOBAL, CU_MEM_ATTACH_HOST, CU_MEM_ATTACH_SINGLE};
    return flags[player_choose(word, "global host single")];
}

static CUmemLocation location_of(const char *word)
{
    if (word && player_choose(word, "gpu cpu"))
        return (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_HOST};
    return (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = objects_context()->device};
}

// make MEMORY...
static CUresult make(const struct step *step)
{
    for (const char *const *name = &step->word[1]; *name; name++)
        objects_memory(*name);
    return CUDA_SUCCESS;
}

// alloc NAME global|host
static CUresult allocate(const struct step *step)
{
    return cuMemAllocManaged(&objects_add_managed(step->word[1])->address, MEMORY_SIZE, attach_flag(step->word[2]));
}

// pool-alloc NAME STREAM managed|default-managed|device
static CUresult allocate_from_pool(const struct step *step)
{
    enum { MANAGED, DEFAULT_MANAGED, DEVICE };
    int kind = player_choose(step->word[3], "managed default-managed device");
    CUmemPoolProps properties = {.allocType =
                                     kind == DEVICE ? CU_MEM_ALLOCATION_TYPE_PINNED : CU_MEM_ALLOCATION_TYPE_MANAGED,
                                 .location = location_of("gpu")};
    CUmemoryPool pool;
    if (kind == DEFAULT_MANAGED)
        MUST(cuMemGetDefaultMemPool(&pool, &properties.location, properties.allocType));
    else
        MUST(cuMemPoolCreate(&pool, &properties));
    return cuMemAllocFromPoolAsync(&objects_add_managed(step->word[1])->address, MEMORY_SIZE, pool,
                                   objects_stream(step->word[2]));
}

// free MEMORY|null [STREAM]
static CUresult release(const struct step *step)
{
    CUdeviceptr address = strcmp(step->word[1], "null") == 0 ? 0 : address_of(step->word[1]);
    if (strncmp(step->word[1], "pinned", strlen("pinned")) == 0)
        return cuMemFreeHost(objects_pointer(address));
    return step->word[2] ? cuMemFreeAsync(address, objects_stream(step->word[2])) : cuMemFree(address);
}

// A copy moves only the mark, and an access is judged by its first byte. So the mark is touched on its own first.
static volatile union cell *cell_of(const struct step *step)
{
    return objects_pointer(address_of(step->word[1]));
}

// read MEMORY [VALUE]: logs the count, with a '*' if the mark is set. VALUE is for the test to compare.
static CUresult read_cell(const struct step *step)
{
    (void)cell_of(step)->mark;
    union cell cell = {.whole = cell_of(step)->whole};
    dprintf(STDERR_FILENO, "= %u%s\n", cell.count, cell.mark == MARK ? "*" : "");
    return CUDA_SUCCESS;
}

// write MEMORY COUNT: also clears the mark.
static CUresult write_cell(const struct step *step)
{
    union cell cell = {.count = (uint32_t)strtoul(step->word[2], NULL, 10)};
    cell_of(step)->mark = 0;
    cell_of(step)->whole = cell.whole;
    return CUDA_SUCCESS;
}

// attach STREAM MEMORY global|host|single
static CUresult attach(const struct step *step)
{
    return cuStreamAttachMemAsync(objects_stream(step->word[1]), address_of(step->word[2]), 0,
                                  attach_flag(step->word[3]));
}

// prefetch STREAM MEMORY [gpu|cpu]
static CUresult prefetch(const struct step *step)
{
    return cuMemPrefetchAsync(address_of(step->word[2]), MEMORY_SIZE, location_of(step->word[3]), 0,
                              objects_stream(step->word[1]));
}

// batch-hint STREAM MEMORY prefetch|discard|both
static CUresult batch_hint(const struct step *step)
{
    CUstream stream = objects_stream(step->word[1]);
    CUdeviceptr address = address_of(step->word[2]);
    size_t size = MEMORY_SIZE, first = 0;
    CUmemLocation location = location_of("gpu");
    switch (player_choose(step->word[3], "prefetch discard both")) {
    case 0:
        return cuMemPrefetchBatchAsync(&address, &size, 1, &location, &first, 1, 0, stream);
    case 1:
        return cuMemDiscardBatchAsync(&address, &size, 1, 0, stream);
    default:
        return cuMemDiscardAndPrefetchBatchAsync(&address, &size, 1, &location, &first, 1, 0, stream);
    }
}

// advise MEMORY read-mostly|preferred|accessed-by [gpu|cpu]
static CUresult advise(const struct step *step)
{
    static const CUmem_advise advice[] = {CU_MEM_ADVISE_SET_READ_MOSTLY, CU_MEM_ADVISE_SET_PREFERRED_LOCATION,
                                          CU_MEM_ADVISE_SET_ACCESSED_BY};
    return cuMemAdvise(address_of(step->word[1]), MEMORY_SIZE,
                       advice[player_choose(step->word[2], "read-mostly preferred accessed-by")],
                       location_of(step->word[3]));
}

const struct verb memory_verbs[] = {
    {"make", 1, make},
    {"alloc", 2, allocate},
    {"pool-alloc", 3, allocate_from_pool},
    {"free", 1, release},
    {"read", 1, read_cell},
    {"write", 2, write_cell},
    {"attach", 3, attach},
    {"prefetch", 2, prefetch},
    {"batch-hint", 3, batch_hint},
    {"advise", 2, advise},
    {0},
};
