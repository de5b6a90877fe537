// A remembered stack is the one that unwinding gives.
#include "shim/stack/recent.h"

#include <alloca.h>
#include <signal.h>

#include "shim/stack/unwind.h"
#include "tests/report/findings.h"

static unsigned mismatches;

static void hook(void)
{
    uintptr_t caller = (uintptr_t)__builtin_return_address(0);
    struct trace trace;
    trace_capture(&trace, caller, false);
    mismatches += trace.depth < 2 || recent_stack(caller) != stack_keep(&trace);
}

// Each path is another stack of the same size, unless `padding` moves one frame against the next.
static void descend(unsigned path, unsigned depth, size_t padding)
{
    volatile char *room = alloca(1 + (depth % 2 ? padding : 256 - padding));
    *room = 0;
    if (!depth)
        hook();
    else if (path % 2)
        descend(path / 2, depth - 1, padding);
    else
        descend(path >> 1, depth - 1, padding);
}

Test(recent, tells_many_stacks_of_one_size_apart)
{
    unwind_load();
    for (unsigned round = 0; round < 3 * 4 * 512; round++)
        descend(round % 512, 9, round / 512 % 4 * 64);
    cr_assert_eq(mismatches, 0);
}

static void on_signal(int number)
{
    (void)number;
    hook();
}

Test(recent, sees_past_a_signal)
{
    unwind_load();
    cr_assert_eq(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL), 0);
    for (int round = 0; round < 3; round++) {
        raise(SIGUSR1);
        raise(SIGUSR1);
    }
    cr_assert_eq(mismatches, 0);
}

// Without these, every launch would unwind.
Test(recent, each_return_address_has_its_place)
{
    unwind_load();
    struct walk walk;
    struct trace trace;
    size_t first = unwind_trace(&walk, &trace, (uintptr_t)__builtin_return_address(0), false);
    cr_assert(first > 0 && first < walk.depth);
    for (size_t i = first; i < walk.depth; i++)
        cr_assert(walk.place[i] && (uint32_t)*walk.place[i] == (uint32_t)walk.address[i], "frame %zu", i);
}
