// Races of kernels, at the moments when kernels=1 must judge them, begin a burst or end one.
#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>

#include "scene.h"

// More than a burst goes on for, after the last launch that it wanted.
enum { LONG_RUN = 600 };

static void race(void)
{
    write_bytes(first, block + 64, 64);
    missing_wait();
    read_bytes(second, block + 96, 128);
}

static void before_sync(void)
{
    race();
    gpu_sync();
}

static void kernel_and_copy(void)
{
    write_bytes(first, block, 64);
    missing_wait();
    MUST(cuMemcpyDtoDAsync(other_block, block, 64, second));
    gpu_sync();
}

// The counter is in device memory, so it is no flag for the host, though it is gone when the kernels are judged.
static void beside_freed_counter(void)
{
    CUdeviceptr counter;
    MUST(cuMemAllocAsync(&counter, SIZE, first));
    MUST(cuMemsetD8Async(counter, 0, SIZE, first));
    write_bytes(first, block, 64);
    add_atomically(first, counter);
    MUST(cuMemFreeAsync(counter, first));
    missing_wait();
    read_bytes(second, block, 64);
    gpu_sync();
}

// As the pytest plugin does after each test.
static bool has_new_report(void)
{
    const char *(*next_report)(void) = (const char *(*)(void))dlsym(RTLD_DEFAULT, "umguard_next_report");
    return next_report && next_report();
}

static void before_end_of_test(void)
{
    race();
    say(has_new_report() ? "failed" : "passed");
}

static void before_exit(void)
{
    race();
}

static void before_bare_exit(void)
{
    race();
    say("done");
    _exit(0);
}

static void leave(int signal)
{
    (void)signal;
    _exit(0);
}

static void before_exit_in_handler(void)
{
    write_bytes(first, block, 64);
    write_bytes(second, other_block, 64);
    signal(SIGUSR1, leave);
    raise(SIGUSR1);
}

static void fill_and_atomic(void)
{
    MUST(cuMemsetD8Async(block, 0, 64, first));
    add_atomically(second, block);
    gpu_sync();
}

// The history has no room for all of these, so the first kernel is forgotten before the last is launched.
static void far_apart(void)
{
    write_bytes(first, block, 64);
    for (int i = 0; i < 3000; i++)
        read_bytes(first, other_block, 64);
    read_bytes(second, block, 64);
    gpu_sync();
}

static void load_while_stream_waits(void)
{
    CUmodule module;
    word *flag = gpu_pinned_word();
    MUST(cuStreamWaitValue32(first, (CUdeviceptr)flag, 1, CU_STREAM_WAIT_VALUE_EQ));
    write_bytes(first, block, 64);
    MUST(cuModuleLoadData(&module, "another module"));
    *flag = 1;
    gpu_sync();
}

static void before_reset(void)
{
    race();
    MUST(cuDevicePrimaryCtxReset(0));
}

// The first rounds use up the budget's free time.
static void run_long(void)
{
    for (int i = -3; i < LONG_RUN; i++) {
        read_bytes(first, other_block, 64);
        if (i < 0)
            sleep_ms(100);
        MUST(cuStreamSynchronize(first));
    }
}

static void at_late_site(void)
{
    run_long();
    before_sync();
}

// The sites are old by the time that the wait is dropped, so only the budget can bring them a look. The buggy program
// goes on until it has been reported.
static void at_old_site(void)
{
    for (int i = 0; i < LONG_RUN || (!gpu_with_sync() && !has_new_report()); i++) {
        write_bytes(first, block, 64);
        if (i < LONG_RUN)
            wait_for_first();
        read_bytes(second, block, 64);
        gpu_sync();
    }
}

static void held_while_burst_ends(void)
{
    gpu_hold(second, NULL);
    run_long();
    gpu_release();
}

// Only the last round's kernel waits outside a burst, as its site is old by then.
static void held_while_burst_begins(void)
{
    for (int left = 4; left-- > 0;) {
        if (!left)
            run_long();
        gpu_hold(second, NULL);
        if (!left)
            write_bytes(first, block, 64);
        gpu_release();
    }
}

static word gate;

static void await_gate(void *unused)
{
    (void)unused;
    while (!gate)
        sleep_ms(1);
    gate = 0;
}

// More launches than may come between two pauses, each time behind a callback that waits for this thread.
static void behind_a_gate(void)
{
    for (int round = 0; round < 3; round++) {
        MUST(cuLaunchHostFunc(first, await_gate, NULL));
        for (int i = 0; i < LONG_RUN; i++)
            read_bytes(first, block, 64);
        gate = 1;
        gpu_sync();
    }
}

// Uses one byte in each of more blocks than the table has room for. It only says so, and needs no such memory.
static int sprawl_body(const struct umguard_sim_launch *launch)
{
    for (size_t i = 0; i < 140000; i++)
        launch->atomic_access((char *)((size_t)1 << 40) + i * 4096, 1, true);
    return 0;
}

// The flag is set when the table is full. The accesses that it orders were noted before that, or are a copy's.
static void full_table(void)
{
    write_bytes(first, block, 64);
    gpu_run(first, "sprawl", sprawl_body, 0, NULL, NULL);
    add_atomically(first, other_block + 128);
    await_flag(second, other_block + 128);
    MUST(cuMemcpyDtoDAsync(other_block, block, 64, second));
    gpu_sync();
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {CASE(before_sync),
                                                CASE(kernel_and_copy),
                                                CASE(beside_freed_counter),
                                                CASE(before_end_of_test),
                                                CASE(before_exit),
                                                CASE(before_bare_exit),
                                                CASE(before_exit_in_handler),
                                                CASE(fill_and_atomic),
                                                CASE(far_apart),
                                                CASE(load_while_stream_waits),
                                                CASE(before_reset),
                                                CASE(at_late_site),
                                                CASE(at_old_site),
                                                CASE(held_while_burst_ends),
                                                CASE(held_while_burst_begins),
                                                CASE(behind_a_gate),
                                                CASE(full_table)};
    return scene_run(cases, COUNT(cases), argc, argv);
}
