// Kernels that reach an allocation through a pointer in memory, and a read of it that lacks a sync. The schedule must
// be `lazy`: a kernel then runs only if something waits for it, so a touch that is not cured reads an old value.
#include <string.h>

#include "tests/support/programs/gpu.h"

// umguard looks for pointers in so many bytes, and goes on while it finds some.
enum { WINDOW = 16 << 10, LONG_TABLE = 4 * WINDOW / sizeof(void *) };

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

static void at_the_end_of_the_window(void)
{
    enum { LAST = WINDOW / sizeof(void *) - 1 };
    start();
    void **table = zeroed(1 << 20);
    table[LAST] = (void *)result;
    follow(table, LAST, 1);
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

// ---- What a touch does not wait for ----

static void none_leads_to_it(void)
{
    start();
    word *other = zeroed(16);
    upload(&other, sizeof other);
    gpu_hold(stream, (word *)table_ending_in(2, other));
    *result = 1;
    gpu_release();
}

static void in_memory_that_no_kernel_is_given(void)
{
    start();
    table_ending_in(1, result);
    gpu_hold(stream, zeroed(16));
    *result = 1;
    gpu_release();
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

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(in_a_structure),
        CASE(in_a_chain),
        CASE(in_a_cycle),
        CASE(to_the_middle_of_an_allocation),
        CASE(at_the_end_of_the_window),
        CASE(in_a_long_table),
        CASE(changed_between_launches),
        CASE(set_after_a_graph_is_made),
        CASE(uploaded),
        CASE(uploaded_in_the_stream),
        CASE(uploaded_from_managed_memory),
        CASE(uploaded_in_a_long_table),
        CASE(uploaded_long_ago),
        CASE(uploaded_and_leading_on),
        CASE(none_leads_to_it),
        CASE(in_memory_that_no_kernel_is_given),
        CASE(uploaded_after_the_launch),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
