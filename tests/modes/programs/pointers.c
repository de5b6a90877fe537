// Kernels that reach an allocation through a pointer in memory, and a read of it that lacks a sync. The schedule must
// be `lazy`: a kernel then runs only if something waits for it, so a touch that is not cured reads an old value.
#include <string.h>

#include "tests/support/programs/gpu.h"

// umguard searches all of a small allocation or upload. In a larger one it searches the first window, and one more
// after each that has a pointer. These count entries of a table.
enum {
    SMALL_ALLOCATION = (16 << 10) / sizeof(void *),
    SMALL_UPLOAD = (4 << 10) / sizeof(void *),
    FIRST_WINDOW = (1 << 10) / sizeof(void *),
    WINDOW = (16 << 10) / sizeof(void *),
    LONG_TABLE = 4 * WINDOW,
};

static CUstream stream;
static word *result;

static void *zeroed(size_t size)
{
    return memset((void *)gpu_managed(size), 0, size);
}

static void start(void)
{
    gpu_start();
    stream = gpu_stream();
    result = zeroed(16);
}

static int add_at_end(const struct umguard_sim_launch *launch)
{
    void **table = *(void ***)launch->arguments[0];
    for (size_t hops = *(size_t *)launch->arguments[2]; hops; hops--)
        table = launch->reach(table[*(size_t *)launch->arguments[1]]);
    ++*(word *)table;
    return 0;
}

// The kernel goes from table to table by entry `index` of each, and increments the word that it comes to.
static void follow(const void *table, size_t index, size_t hops)
{
    gpu_run(stream, "add_at_end", add_at_end, 3, (size_t[]){sizeof table, sizeof index, sizeof hops},
            (void *[]){&table, &index, &hops});
}

static void read_early(word *counter)
{
    gpu_missing_sync();
    say("result %u", *counter);
    gpu_sync();
}

// A managed table of `count` entries, whose last is the pointer.
static void **table_ending_in(size_t count, const volatile void *pointer)
{
    void **table = zeroed(count * sizeof *table);
    table[count - 1] = (void *)pointer;
    return table;
}

// All but the last entry point to another allocation.
static void **fill_long_table(void **table)
{
    char *other = zeroed(LONG_TABLE);
    for (size_t i = 0; i < LONG_TABLE; i++)
        table[i] = other + i;
    table[LONG_TABLE - 1] = (void *)result;
    return table;
}

static void *upload(const volatile void *bytes, size_t size)
{
    CUdeviceptr copy = gpu_device(size);
    MUST(cuMemcpy(copy, (CUdeviceptr)bytes, size));
    gpu_sync();
    return (void *)copy;
}

// ---- In managed memory ----

static void in_a_structure(void)
{
    start();
    follow(table_ending_in(3, result), 2, 1);
    read_early(result);
}

static void in_a_chain(void)
{
    start();
    follow(table_ending_in(1, table_ending_in(1, table_ending_in(1, result))), 0, 3);
    read_early(result);
}

static void in_a_cycle(void)
{
    start();
    void **first = table_ending_in(2, NULL), **second = table_ending_in(2, first);
    first[1] = second;
    follow(first, 1, 5);
    read_early((word *)second);
}

static void to_the_middle_of_an_allocation(void)
{
    start();
    word *middle = (word *)zeroed(3 << 20) + (1 << 19);
    follow(table_ending_in(1, middle), 0, 1);
    read_early(middle);
}

static void at_the_end_of_a_small_allocation(void)
{
    start();
    follow(table_ending_in(SMALL_ALLOCATION, result), SMALL_ALLOCATION - 1, 1);
    read_early(result);
}

static void at_the_end_of_the_first_window(void)
{
    start();
    void **table = zeroed(LONG_TABLE * sizeof *table);
    table[FIRST_WINDOW - 1] = (void *)result;
    follow(table, FIRST_WINDOW - 1, 1);
    read_early(result);
}

static void at_the_end_of_the_second_window(void)
{
    start();
    void **table = zeroed(LONG_TABLE * sizeof *table);
    table[0] = zeroed(16);
    table[FIRST_WINDOW + WINDOW - 1] = (void *)result;
    follow(table, FIRST_WINDOW + WINDOW - 1, 1);
    read_early(result);
}

static void in_a_long_table(void)
{
    start();
    follow(fill_long_table(zeroed(LONG_TABLE * sizeof(void *))), LONG_TABLE - 1, 1);
    read_early(result);
}

static void changed_between_launches(void)
{
    start();
    void **table = table_ending_in(1, zeroed(16));
    follow(table, 0, 1);
    gpu_sync();
    *table = (void *)result;
    follow(table, 0, 1);
    read_early(result);
}

static void set_after_a_graph_is_made(void)
{
    start();
    void **table = table_ending_in(1, NULL);
    CUgraph graph;
    CUgraphExec executable;
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    follow(table, 0, 1);
    MUST(cuStreamEndCapture(stream, &graph));
    MUST(cuGraphInstantiate(&executable, graph, 0));
    *table = (void *)result;
    MUST(cuGraphLaunch(executable, stream));
    read_early(result);
}

// ---- In pinned memory ----

// Each slot of the table is filled just before its launch, and only the last one points to the result.
static void in_the_last_of_many_slots(void)
{
    enum { SLOTS = 9 };
    start();
    void **table = gpu_pinned(SLOTS * sizeof *table), *other = (void *)gpu_device(sizeof(word));
    for (size_t slot = 0; slot < SLOTS; slot++) {
        table[slot] = slot == SLOTS - 1 ? (void *)result : other;
        follow(table, slot, 1);
    }
    read_early(result);
}

// ---- In device memory ----

static void uploaded(void)
{
    start();
    follow(upload(&result, sizeof result), 0, 1);
    read_early(result);
}

static void uploaded_in_the_stream(void)
{
    start();
    word **staging = gpu_pinned(sizeof *staging);
    CUdeviceptr table = gpu_device(sizeof *staging);
    *staging = result;
    MUST(cuMemcpyHtoDAsync(table, staging, sizeof *staging, stream));
    follow((void *)table, 0, 1);
    read_early(result);
}

static void uploaded_from_managed_memory(void)
{
    start();
    follow(upload(table_ending_in(1, result), sizeof result), 0, 1);
    read_early(result);
}

static void uploaded_at_the_end_of_a_small_table(void)
{
    static void *table[SMALL_UPLOAD];
    start();
    table[SMALL_UPLOAD - 1] = (void *)result;
    follow(upload(table, sizeof table), SMALL_UPLOAD - 1, 1);
    read_early(result);
}

static void uploaded_at_the_end_of_the_first_window(void)
{
    static void *table[LONG_TABLE];
    start();
    table[FIRST_WINDOW - 1] = (void *)result;
    follow(upload(table, sizeof table), FIRST_WINDOW - 1, 1);
    read_early(result);
}

static void uploaded_at_the_end_of_the_second_window(void)
{
    static void *table[LONG_TABLE];
    start();
    table[0] = zeroed(16);
    table[FIRST_WINDOW + WINDOW - 1] = (void *)result;
    follow(upload(table, sizeof table), FIRST_WINDOW + WINDOW - 1, 1);
    read_early(result);
}

static void uploaded_in_a_long_table(void)
{
    static void *table[LONG_TABLE];
    start();
    follow(upload(fill_long_table(table), sizeof table), LONG_TABLE - 1, 1);
    read_early(result);
}

static void uploaded_long_ago(void)
{
    start();
    void *table = upload(&result, sizeof result);
    for (int i = 0; i < 300; i++) {
        follow(table, 0, 1);
        gpu_sync();
    }
    follow(table, 0, 1);
    read_early(result);
}

static void uploaded_and_leading_on(void)
{
    start();
    void **structure = table_ending_in(1, result);
    follow(upload(&structure, sizeof structure), 0, 2);
    read_early(result);
}

// Another stream's kernel has closed the structure by the time that its address is uploaded.
static void uploaded_while_it_is_closed(void)
{
    start();
    void **structure = table_ending_in(1, result);
    void *copy = (void *)gpu_device(sizeof structure);
    CUstream first = stream;
    follow(structure, 0, 1);
    MUST(cuMemcpyHtoD((CUdeviceptr)copy, &structure, sizeof structure));
    CUevent done = gpu_event();
    CUDA(cuEventRecord(done, first));
    stream = gpu_stream();
    CUDA(cuStreamWaitEvent(stream, done, 0));
    MUST(cuStreamSynchronize(NULL));
    follow(copy, 0, 2);
    read_early(result);
}

static void uploaded_and_attached_to_the_kernels_stream(void)
{
    start();
    gpu_attach(result, stream);
    follow(upload(&result, sizeof result), 0, 1);
    read_early(result);
}

// The attach is not ordered against the kernel, which was launched while it could use the memory.
static void follow_upload_and_attach_elsewhere(void)
{
    CUstream other = gpu_stream();
    follow(upload(&result, sizeof result), 0, 1);
    gpu_missing_sync();
    gpu_attach(result, other);
    read_early(result);
}

static void uploaded_and_attached_after_the_launch(void)
{
    start();
    follow_upload_and_attach_elsewhere();
}

static void uploaded_and_moved_to_another_stream_after_the_launch(void)
{
    start();
    gpu_attach(result, stream);
    follow_upload_and_attach_elsewhere();
}

static void stored_in_the_last_of_many_uploaded_structures(void)
{
    start();
    void **structures[100];
    for (size_t i = 0; i < COUNT(structures); i++)
        structures[i] = table_ending_in(1, NULL);
    void **table = upload(structures, sizeof structures);
    *structures[COUNT(structures) - 1] = (void *)result;
    follow(table + COUNT(structures) - 1, 0, 2);
    read_early(result);
}

static void stored_in_an_attached_structure_while_another_stream_works(void)
{
    start();
    void **structure = table_ending_in(1, NULL);
    MUST(cuStreamAttachMemAsync(stream, (CUdeviceptr)structure, 0, CU_MEM_ATTACH_SINGLE));
    MUST(cuStreamAttachMemAsync(stream, (CUdeviceptr)result, 0, CU_MEM_ATTACH_SINGLE));
    void *table = upload(&structure, sizeof structure);
    gpu_add(gpu_stream(), (word *)gpu_device(sizeof(word)), 0);
    *structure = (void *)result;
    follow(table, 0, 2);
    read_early(result);
}

// It also lies between two such allocations.
static void uploaded_from_where_write_combined_memory_was(void)
{
    start();
    void *combined[3];
    for (size_t i = 0; i < COUNT(combined); i++)
        MUST(cuMemHostAlloc(&combined[i], sizeof result, CU_MEMHOSTALLOC_WRITECOMBINED));
    MUST(cuMemFreeHost(combined[1]));
    word **staging = gpu_pinned(sizeof *staging);
    *staging = result;
    follow(upload(staging, sizeof *staging), 0, 1);
    read_early(result);
}

// ---- What a touch does not wait for ----

static void write_during_kernel_on(void *given)
{
    gpu_hold(stream, given);
    *result = 1;
    gpu_release();
}

static void none_leads_to_it(void)
{
    start();
    word *other = zeroed(16);
    upload(&other, sizeof other);
    write_during_kernel_on(table_ending_in(2, other));
}

static void in_memory_that_no_kernel_is_given(void)
{
    start();
    table_ending_in(1, result);
    write_during_kernel_on(zeroed(16));
}

static void uploaded_after_the_launch(void)
{
    start();
    CUdeviceptr table = gpu_device(sizeof result);
    CUstream other = gpu_stream();
    gpu_hold(stream, NULL);
    MUST(cuMemcpyHtoDAsync(table, &result, sizeof result, other));
    MUST(cuStreamSynchronize(other));
    *result = 1;
    gpu_release();
}

// A limited device would not let the kernel use the memory in the next three cases.
static void uploaded_but_attached_to_the_host(void)
{
    start();
    result = gpu_managed_for_host(16);
    upload(&result, sizeof result);
    write_during_kernel_on(NULL);
}

static void uploaded_but_attached_to_another_stream(void)
{
    start();
    gpu_attach(result, gpu_stream());
    upload(&result, sizeof result);
    write_during_kernel_on(NULL);
}

static void in_a_structure_but_attached_to_another_stream(void)
{
    start();
    gpu_attach(result, gpu_stream());
    word **structure = gpu_pinned(2 * sizeof *structure);
    structure[1] = result;
    write_during_kernel_on(structure);
}

// The search ends at a window with no pointer, so that it costs little in a large array of numbers.
static void past_the_first_window(void)
{
    start();
    void **table = zeroed((SMALL_ALLOCATION + 1) * sizeof *table);
    table[FIRST_WINDOW] = (void *)result;
    write_during_kernel_on(table);
}

static void uploaded_past_the_first_window(void)
{
    static void *table[SMALL_UPLOAD + 1];
    start();
    table[FIRST_WINDOW] = (void *)result;
    upload(table, sizeof table);
    write_during_kernel_on(NULL);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(in_a_structure),
        CASE(in_a_chain),
        CASE(in_a_cycle),
        CASE(to_the_middle_of_an_allocation),
        CASE(at_the_end_of_a_small_allocation),
        CASE(at_the_end_of_the_first_window),
        CASE(at_the_end_of_the_second_window),
        CASE(in_a_long_table),
        CASE(changed_between_launches),
        CASE(set_after_a_graph_is_made),
        CASE(in_the_last_of_many_slots),
        CASE(uploaded),
        CASE(uploaded_in_the_stream),
        CASE(uploaded_from_managed_memory),
        CASE(uploaded_at_the_end_of_a_small_table),
        CASE(uploaded_at_the_end_of_the_first_window),
        CASE(uploaded_at_the_end_of_the_second_window),
        CASE(uploaded_in_a_long_table),
        CASE(uploaded_long_ago),
        CASE(uploaded_and_leading_on),
        CASE(uploaded_while_it_is_closed),
        CASE(stored_in_the_last_of_many_uploaded_structures),
        CASE(stored_in_an_attached_structure_while_another_stream_works),
        CASE(uploaded_from_where_write_combined_memory_was),
        CASE(uploaded_and_attached_to_the_kernels_stream),
        CASE(uploaded_and_attached_after_the_launch),
        CASE(uploaded_and_moved_to_another_stream_after_the_launch),
        CASE(none_leads_to_it),
        CASE(in_memory_that_no_kernel_is_given),
        CASE(uploaded_after_the_launch),
        CASE(uploaded_but_attached_to_the_host),
        CASE(uploaded_but_attached_to_another_stream),
        CASE(in_a_structure_but_attached_to_another_stream),
        CASE(past_the_first_window),
        CASE(uploaded_past_the_first_window),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
