// Steps whose kernels reach memory through a pointer that is no argument. For the simulated driver only.
//
// Besides its cell, managed and device memory has a link: NULL, or the address of other memory.
#include <stdlib.h>

#include "kernels.h"

enum { LINK_OFFSET = 64 };

// write-link MANAGED MEMORY: a touch, which sets the link.
static CUresult write_link(const struct step *step)
{
    volatile CUdeviceptr *link = objects_pointer(objects_memory(step->word[1])->address + LINK_OFFSET);
    *link = objects_memory(step->word[2])->address;
    return CUDA_SUCCESS;
}

// upload-link DEVICE MEMORY [STREAM]: sets the link by a copy. With a stream, that is Async and from pinned memory.
static CUresult upload_link(const struct step *step)
{
    static size_t used;
    CUdeviceptr link = objects_memory(step->word[1])->address + LINK_OFFSET;
    CUdeviceptr address = objects_memory(step->word[2])->address;
    if (!step->word[3])
        return cuMemcpyHtoD(link, &address, sizeof address);
    if (++used == MEMORY_SIZE / sizeof address)
        player_fail("too many links are uploaded");
    CUdeviceptr *source = (CUdeviceptr *)objects_pointer(objects_memory("pinned-links")->address) + used;
    *source = address;
    return cuMemcpyHtoDAsync(link, source, sizeof address, objects_stream(step->word[3]));
}

static int add_through_links(const struct umguard_sim_launch *launch)
{
    char *memory = *(char **)launch->arguments[0];
    for (size_t hops = *(size_t *)launch->arguments[1]; hops && memory; hops--)
        memory = launch->reach(*(void **)(memory + LINK_OFFSET));
    if (memory)
        __atomic_fetch_add(&((union cell *)memory)->count, 1, __ATOMIC_RELAXED);
    return 0;
}

// follow STREAM MEMORY HOPS: a kernel that follows that many links, and adds 1 to the count there. It stops at NULL.
static CUresult follow(const struct step *step)
{
    CUdeviceptr start = objects_memory(step->word[2])->address;
    size_t hops = strtoul(step->word[3], NULL, 10);
    return cuLaunchKernel(kernels_simulate("follow", add_through_links, 2), 1, 1, 1, 1, 1, 1, 0,
                          objects_stream(step->word[1]), (void *[]){&start, &hops}, NULL);
}

// await-count STREAM PINNED COUNT: lets the stream's work run, with no sync, and then reads the count as a program
// that polls it would.
static CUresult await_count(const struct step *step)
{
    umguard_sim_run_stream_fn *run_stream = kernels_find_control("umguard_sim_run_stream");
    MUST((CUresult)run_stream(objects_stream(step->word[1])));
    const volatile union cell *cell = objects_pointer(objects_memory(step->word[2])->address);
    if (cell->count != strtoul(step->word[3], NULL, 10))
        player_fail("the count is %u", cell->count);
    return CUDA_SUCCESS;
}

const struct verb pointer_verbs[] = {
    {"write-link", 2, write_link},
    {"upload-link", 2, upload_link},
    {"follow", 3, follow},
    {"await-count", 3, await_count},
    {0},
};
