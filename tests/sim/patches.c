// Patched modules, and the footprints that their kernels leave.
#include "kernels/footprints.h"
#include "tests/sim/tool.h"

static CUdeviceptr table;
static unsigned launches;
static bool give_data = true;
static CUmodule last_patched;

static void patch_all(void *data, int domain, uint32_t id, const void *details)
{
    (void)data;
    const struct san_launch *launch = tool_launch_of(domain, details);
    const struct san_module *loaded = details;
    if (!launch && id == SAN_RESOURCE_MODULE_LOADED)
        tool_patch(loaded->context, last_patched = loaded->module);
    if (launch && give_data)
        OK(sanitizer.set_launch_data(launch->handle, launch->function, launch->stream_handle,
                                     table ? (void *)footprint_data(table, ++launches, 0, 0) : NULL));
}

// Each of four words in its own way, which is the word's index as a footprint's kind.
static int use_body(const struct umguard_sim_launch *launch)
{
    const int *words = *(int **)launch->arguments[0];
    for (int kind = 0; kind < 4; kind++)
        (kind & FOOTPRINT_STRONG ? launch->atomic_access : launch->access)(words + kind, 4, kind & FOOTPRINT_WRITES);
    return 0;
}

static CUfunction patched_kernel(void)
{
    tool_subscribe(patch_all);
    return kernel("use", use_body, sizeof(void *));
}

static uint32_t footprint_count(void)
{
    struct footprint_head head;
    OK(cuCtxSynchronize());
    OK(cuMemcpyDtoH(&head, table, sizeof head));
    return head.count;
}

// The latest launch has left the last four footprints.
static void expect_uses(const int *words)
{
    struct footprint found[4];
    EQUAL(footprint_count(), 4 * launches);
    OK(cuMemcpyDtoH(found, table + offsetof(struct footprint_table, footprints) + (launches - 1) * sizeof found,
                    sizeof found));
    for (unsigned kind = 0; kind < 4; kind++) {
        const struct footprint *footprint = &found[kind];
        CHECK(footprint_kind(footprint) == kind && footprint_launch(footprint) == launches);
        uint64_t bit = (at(words + kind) - footprint_start(footprint)) / 4;
        CHECK(footprint_grain_log(footprint) == 2 && bit < FOOTPRINT_BITS);
        EQUAL(footprint->bits[bit / 32], 1U << bit % 32);
    }
}

static CUgraphExec graph_of(CUfunction function, int *words)
{
    CUstream stream = stream_with(0);
    CUgraph graph;
    CUgraphExec executable;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(launch(function, stream, &words));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    return executable;
}

SCENARIO(footprints_have_the_addresses_of_the_program)
{
    CUfunction function = patched_kernel();
    CUdeviceptr device;
    OK(cuMemAlloc(&table, sizeof(struct footprint_table) + FOOTPRINT_ALIGNMENT));
    table += -table % FOOTPRINT_ALIGNMENT;
    OK(cuMemAlloc(&device, 32));
    static int registered[8], pageable[8];
    OK(cuMemHostRegister(registered, sizeof registered, 0));
    // A limited device hides memory that is attached to the host, in a view of the kernel's own.
    int *blocks[] = {(int *)device,
                     pinned(32),
                     registered,
                     pageable,
                     managed(32, CU_MEM_ATTACH_GLOBAL),
                     managed(32, CU_MEM_ATTACH_HOST)};
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++) {
        OK(launch(function, NULL, &(int *){blocks[i] + 1}));
        expect_uses(blocks[i] + 1);
    }

    CUgraphExec executable = graph_of(library_kernel(library(), "use"), blocks[0]);
    for (int round = 0; round < 2; round++) {
        OK(cuGraphLaunch(executable, NULL));
        expect_uses(blocks[0]);
    }
    uint32_t before = footprint_count();
    OK(sanitizer.unpatch(last_patched));
    OK(cuGraphLaunch(executable, NULL));
    EQUAL(footprint_count(), before);
}

SCENARIO(a_patched_kernel_needs_its_data)
{
    int *words = pinned(16);
    CUfunction plain = kernel("use", use_body, sizeof(void *));
    CUgraphExec executable = graph_of(patched_kernel(), words);
    OK(cuGraphLaunch(executable, NULL)); // NULL will do
    give_data = false;
    OK(launch(plain, NULL, &words));
    OK(launch(kernel("uses nothing", NULL, sizeof words), NULL, &words));
    OK(cuCtxSynchronize());
    OK(cuGraphLaunch(executable, NULL));
    EQUAL(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

SCENARIO(patching_waits_but_is_no_sync)
{
    int *counter = pinned(4), *data = managed(4, CU_MEM_ATTACH_GLOBAL);
    CUstream stream = stream_with(CU_STREAM_NON_BLOCKING);
    CUmodule loaded = module();
    tool_load();
    increment(stream, counter);
    tool_patch(context, loaded);
    EQUAL(*counter, 1);
    increment(stream, counter);
    OK(sanitizer.unpatch(loaded));
    EQUAL(*counter, 2);
    CLOSED(data);
}

SCENARIO(patches_belong_to_a_context)
{
    tool_load();
    EQUAL(sanitizer.add_patches(NULL, context), SAN_ERROR_INVALID_PARAMETER);
    OK(sanitizer.add_patches("any image", context));
    OK(sanitizer.choose_patch(SAN_INSTRUCTION_GLOBAL_MEMORY_ACCESS, module(), "any name"));
    OK(cuDevicePrimaryCtxReset(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    EQUAL(sanitizer.choose_patch(SAN_INSTRUCTION_GLOBAL_MEMORY_ACCESS, module(), "any name"),
          SAN_ERROR_INVALID_PARAMETER);
}

static void patch_late(void *data, int domain, uint32_t id, const void *details)
{
    (void)data, (void)id;
    tool_patch(context, tool_launch_of(domain, details)->module);
}

SCENARIO(patch_in_a_launch)
{
    tool_subscribe(patch_late);
    increment(NULL, NULL);
}
