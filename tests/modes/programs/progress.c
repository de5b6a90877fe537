// Waits that outlast wait_limit: for a queue that keeps moving, and for a kernel that waits for the host.
#include <stdlib.h>
#include <string.h>

#include "tests/support/programs/gpu.h"

// A queue takes well over a second, and a hundred of its kernels well under one.
enum { QUEUE = 800, SHORT_US = 2000 };

static word *counters;

static void start(void)
{
    gpu_start();
    counters = memset((void *)gpu_managed(64), 0, 64);
}

static void queue_of_like_kernels(void)
{
    start();
    CUstream stream = gpu_stream();
    for (int i = 0; i < QUEUE; i++)
        gpu_add(stream, counters, SHORT_US);
    say("counter %u", counters[0]);
}

// Only the last kernel is given the memory.
static void queue_of_differing_kernels(void)
{
    start();
    word *others[] = {gpu_managed(4), (word *)gpu_device(4), gpu_managed(4)};
    for (size_t i = 1; i < QUEUE; i++)
        gpu_add(NULL, others[i % COUNT(others)], SHORT_US);
    gpu_add(NULL, counters, SHORT_US);
    say("counter %u", counters[0]);
}

// No kernel may use the memory. The touch waits all the same, since the queue locks it and is not stuck.
static void queue_that_cannot_use_it(void)
{
    start();
    word *done = gpu_pinned_word(), *others[] = {gpu_managed(4), gpu_managed(4)};
    for (size_t i = 1; i < QUEUE; i++)
        gpu_add(NULL, others[i % COUNT(others)], SHORT_US);
    gpu_add(NULL, done, SHORT_US);
    counters[0] = 1;
    say("done %u", *done);
}

// The kernel waits for a flag, and gives up after as many milliseconds as the argument says.
static void await_flag(CUstream stream, word *flag, word *seen)
{
    gpu_await(stream, flag, seen, (unsigned)strtoul(program_argument(), NULL, 10));
}

static void say_whether_seen(const word *seen)
{
    gpu_sync();
    say("seen %u", *seen);
}

// Correct on a full device. The second kernel shows that the memory is guarded again.
static void touch_what_stuck_kernel_cannot_use(void)
{
    word *flag = gpu_pinned_word(), *seen = gpu_pinned_word();
    await_flag(gpu_stream(), flag, seen);
    counters[1] = 1;
    *flag = 1;
    say_whether_seen(seen);
    gpu_touch_early(counters);
}

static void stuck_kernel_cannot_use_it(void)
{
    start();
    touch_what_stuck_kernel_cannot_use();
}

// The wait lets each signal in, and must not begin anew after it.
static void stuck_kernel_under_a_fast_timer(void)
{
    start();
    fast_timer_start();
    touch_what_stuck_kernel_cannot_use();
}

static void touch_beside_stuck_kernel(bool stuck_first)
{
    start();
    word *flag = gpu_pinned_word(), *seen = gpu_pinned_word(), *done = gpu_pinned_word();
    CUstream stuck = gpu_stream(), moving = gpu_stream();
    if (stuck_first)
        await_flag(stuck, flag, seen);
    for (int i = 0; i < QUEUE; i++)
        gpu_add(moving, done, SHORT_US);
    if (!stuck_first)
        await_flag(stuck, flag, seen);
    counters[0] = 1;
    say("done %u", *done);
    *flag = 1;
    say_whether_seen(seen);
}

static void queue_after_a_stuck_kernel(void)
{
    touch_beside_stuck_kernel(true);
}

static void queue_before_a_stuck_kernel(void)
{
    touch_beside_stuck_kernel(false);
}

// If each of the stores waited for wait_limit, the kernel would give up before the last.
static void stuck_kernel_is_given_it(void)
{
    start();
    word *seen = gpu_pinned_word();
    CUevent event = gpu_event();
    CUstream idle = gpu_stream();
    await_flag(gpu_stream(), counters + 1, seen);
    for (unsigned i = 0; i < 200; i++) {
        counters[2] = i;
        CUDA(cuEventRecord(event, idle));
    }
    counters[1] = 1;
    say_whether_seen(seen);
    gpu_touch_early(counters);
}

// The launches come too fast for markers between them. If each got wait_limit, the last kernel would give up first.
static void stuck_kernel_ends_a_long_run(void)
{
    start();
    word *seen = gpu_pinned_word(), *others[] = {gpu_managed(4), gpu_managed(4)};
    CUstream stream = gpu_stream();
    for (size_t i = 0; i < 350; i++)
        gpu_add(stream, others[i % COUNT(others)], 0);
    await_flag(stream, counters + 1, seen);
    counters[1] = 1;
    say_whether_seen(seen);
    gpu_touch_early(counters);
}

// The kernel is given a structure that points to the memory.
static void touch_what_structure_points_to(word **structure)
{
    word *flag = gpu_pinned_word();
    structure[1] = counters;
    await_flag(gpu_stream(), flag, (word *)structure);
    counters[1] = 1;
    *flag = 1;
    say_whether_seen((word *)structure);
    gpu_touch_early(counters);
}

static void stuck_kernel_has_a_pointer_to_it(void)
{
    start();
    touch_what_structure_points_to((word **)gpu_managed(2 * sizeof(word *)));
}

static void stuck_kernel_has_a_pinned_pointer_to_it(void)
{
    start();
    touch_what_structure_points_to(gpu_pinned(2 * sizeof(word *)));
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(queue_of_like_kernels),
        CASE(queue_of_differing_kernels),
        CASE(queue_that_cannot_use_it),
        CASE(stuck_kernel_cannot_use_it),
        CASE(queue_after_a_stuck_kernel),
        CASE(queue_before_a_stuck_kernel),
        CASE(stuck_kernel_is_given_it),
        CASE(stuck_kernel_has_a_pointer_to_it),
        CASE(stuck_kernel_has_a_pinned_pointer_to_it),
        CASE(stuck_kernel_under_a_fast_timer),
        CASE(stuck_kernel_ends_a_long_run),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
