// watch=pinned, on the cases of programs/edges.c.
#include "copy_trials.h"

#define CASE_OF(name, ...) (&(struct trial){.argv = PROGRAM("edges", name), .options = "watch=pinned", __VA_ARGS__})

// The program is unchanged. Returns how many times umguard said `message`, which must be its only warning.
static size_t count_messages(const struct trial *trial, const struct setup *setup, const char *mode,
                             const char *message)
{
    struct run run = run_correct(trial, setup, mode);
    expect_like(run, run_reference(trial, setup), false);
    EXPECT(run, count_of(run.err, "umguard: warning") == count_of(run.err, message) && !errors_in(run));
    return count_of(run.err, message);
}

// The copy waits for the host, so sync mode waits for it in vain, and says so.
static void expect_waits_in_vain(const struct trial *trial)
{
    EACH_SETUP(setup, trial)
        cr_expect_eq(count_messages(trial, setup, "sync", "coverage was lost"), 1);
}

#define CORRECT_WITH_STEPS(name)                   \
    Test(edges, name)                              \
    {                                              \
        need_steps();                              \
        expect_harmless(CASE_OF(#name), "report"); \
        expect_waits_in_vain(CASE_OF(#name));      \
    }
#define CORRECT(name, ...)                                          \
    Test(edges, name)                                               \
    {                                                               \
        expect_harmless_in_both_modes(CASE_OF(#name, __VA_ARGS__)); \
    }
#define RACE(name, kind, ...)                                 \
    Test(edges, name)                                         \
    {                                                         \
        expect_one_report(CASE_OF(#name, __VA_ARGS__), kind); \
    }

CORRECT(child_uses_registered_memory)
CORRECT(children_of_a_busy_parent)
CORRECT(hidden_pointer_beside)
CORRECT(neighbour_is_freed)
CORRECT(small_allocations_are_apart)
CORRECT(stdio_buffer_beside)
CORRECT(posix_aio_beside)
CORRECT(ring_beside)
CORRECT_WITH_STEPS(threads_beside)
CORRECT_WITH_STEPS(semaphore_beside)
CORRECT_WITH_STEPS(system_calls_beside)
CORRECT_WITH_STEPS(signals_beside)
CORRECT_WITH_STEPS(driver_reads_beside)

RACE(whole_page_after_a_ring, "pinned-read")
RACE(whole_allocation_after_a_ring, "pinned-read")
RACE(pool_with_many_uploads, "pinned-write", .where = ON_SIMULATED_FULL_DEVICE)

// The budget would leave most of the copies unchecked, and now and then the one that races.
Test(edges, pieces_rejoin)
{
    expect_one_report(
        CASE_IN(edges, pieces_rejoin, .options = "watch=pinned budget=off", .where = ON_SIMULATED_FULL_DEVICE),
        "pinned-write");
}

Test(edges, open_edge_is_overwritten)
{
    expect_only_a_report(CASE_OF("open_edge_is_overwritten"), "The store was in the page of");
}

static void expect_edge_given_up(const struct trial *trial)
{
    EACH_SETUP(setup, trial)
        cr_expect_eq(count_messages(trial, setup, "report", "coverage was lost"), 1);
}

Test(edges, trap_kept_for_later)
{
    expect_edge_given_up(CASE_OF("trap_kept_for_later"));
    expect_waits_in_vain(CASE_OF("trap_kept_for_later"));
}

Test(edges, arguments_run_into_the_page)
{
    const struct trial *trial = CASE_OF("arguments_run_into_the_page");
    expect_waits_in_vain(trial);
    EACH_SETUP(setup, trial)
        count_messages(trial, setup, "report", "coverage was lost");
}

// With glibc's AVX-512 and AVX2 functions.
Test(edges, strings_beside)
{
    need_steps();
    for (const char *const *lacking = ARGS("", "-AVX512VL"); *lacking; lacking++) {
        const struct trial *trial =
            CASE_OF("strings_beside", .env = ARGS(format("GLIBC_TUNABLES=glibc.cpu.hwcaps=%s", *lacking)));
        EACH_SETUP(setup, trial)
            count_messages(trial, setup, "report", "coverage was lost");
    }
}

// Each touch waits in vain for a download that waits for the host. There are 100, and only the first two may wait.
Test(edges, waiting_stops_when_it_is_futile)
{
    expect_waits_in_vain(CASE_OF("strings_beside"));
}

Test(edges, many_touches_open_the_page_and_it_is_sampled)
{
    const struct trial *trial = CASE_OF("many_touches_beside");
    expect_edge_given_up(trial);
    EACH_SETUP(setup, trial) {
        struct run run = run_buggy(trial, setup, "report");
        EXPECT(run, run.status == ERROR_STATUS && contains(run.err, "SUMMARY: umguard: pinned-write"));
        expect_silent(expect_output(trial, setup, "sync", "uploaded 0\n"));
    }
}

Test(edges, threads_race_in_one_page)
{
    const struct trial *trial = CASE_OF("threads_race_in_one_page");
    EACH_SETUP(setup, trial)
        expect_silent(expect_output(trial, setup, "sync", "0 stale reads\n"));
}

Test(edges, pieces_never_rejoin)
{
    const struct trial *trial = CASE_OF("pieces_never_rejoin", .where = ON_SIMULATED_FULL_DEVICE);
    EACH_SETUP(setup, trial)
        count_messages(trial, setup, "report", "out of memory mappings");
}

Test(edges, slow_copy_is_cured_after_a_touch_beside_it)
{
    const struct trial *trial = CASE_OF("slow_copy_after_a_touch_beside");
    EACH_SETUP(setup, trial)
        expect_silent(expect_output(trial, setup, "sync", "read 7\n"));
}
