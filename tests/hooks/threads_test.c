// The hooks among signals, jumps, forks and other threads, and in long loops. The cases are in
// programs/interruptions.c, races.c, delays.c, keys.c, keyless.c, retags.c and loops.c.
#include "tests/production/trial.h"

#define TRIAL(program, name, ...) \
    (&(struct trial){.argv = ARGS(build_path("tests/hooks/" #program), #name), .timeout = 30, __VA_ARGS__})

// The case has a bug, which is reported and cured.
#define TEST_BUGGY(program, name, ...)                   \
    Test(program, name)                                  \
    {                                                    \
        expect_cured(TRIAL(program, name, __VA_ARGS__)); \
    }

#define TEST_CORRECT(program, name, ...)                     \
    Test(program, name)                                      \
    {                                                        \
        expect_unchanged(TRIAL(program, name, __VA_ARGS__)); \
    }

static void expect_unchanged(const struct trial *trial)
{
    EACH_SETUP(setup, trial)
    expect_left_alone(trial, setup, run_reference(trial, setup));
}

TEST_CORRECT(interruptions, thread_inherits_all_but_faults_blocked, .status = SIGSEGV)
TEST_CORRECT(interruptions, timer_thread_touches)
TEST_CORRECT(interruptions, jump_out_of_memset)
TEST_CORRECT(interruptions, thread_ends_after_jump_out_of_read)
TEST_CORRECT(interruptions, late_handler_guards_reused_addresses, .where = ON_SIMULATED_FULL_DEVICE)
TEST_BUGGY(interruptions, touch_after_jump_out_of_read)
TEST_BUGGY(interruptions, setgid_during_cure, .where = ON_SIMULATOR)

Test(interruptions, periodic_signal_during_cure)
{
    const struct trial *trial = TRIAL(interruptions, periodic_signal_during_cure);
    EACH_SETUP(setup, trial)
    {
        struct run run = run_buggy(trial, setup, "sync");
        EXPECT(run, run.status == 0 && contains(run.out, "the launches went on: 1"));
    }
}

TEST_CORRECT(races, fork_handler_waits_for_launcher, .where = ON_SIMULATOR)
TEST_CORRECT(races, fork_during_sigaction)
TEST_CORRECT(races, fork_during_async_io)
TEST_CORRECT(races, grandchild_keeps_its_parents_rights, .where = ON_FULL_DEVICES)
TEST_CORRECT(races, one_instruction_touches_two_allocations, .where = ON_FULL_DEVICES)
TEST_CORRECT(races, primary_context_comes_and_goes, .where = ON_SIMULATOR)
TEST_CORRECT(races, callback_calls_cuda_during_reset, .where = ON_SIMULATOR)
TEST_CORRECT(races, second_device_starts_during_reset, .where = ON_SIMULATOR)
TEST_CORRECT(races, free_during_capture, .where = ON_SIMULATOR)
TEST_CORRECT(races, legacy_launch_during_callback)
TEST_CORRECT(races, copies_in_many_destroyed_streams, .where = ON_SIMULATED_FULL_DEVICE,
             .env = ARGS("UMGUARD_SIM_SEED=1"))
TEST_CORRECT(races, address_probe_while_active)
TEST_BUGGY(races, vprintf_waits_for_callback)

Test(races, child_announces_itself)
{
    expect_unchanged(
        &(struct trial){.argv = ARGS(build_path("tests/hooks/races"), "child_announces_itself", "umguard_describe")});
}

// A call is made again after a wait, and a message says so if that is what helped.
static void expect_repeated(const char *name, const char *variant, bool helps)
{
    const struct trial trial = {.argv = ARGS(build_path("tests/hooks/races"), name, variant)};
    EACH_SETUP(setup, &trial)
    {
        struct run run = run_buggy(&trial, setup, "sync");
        expect_like(run, run_reference(&trial, setup), false);
        EXPECT(run, contains(run.err, "failed with EFAULT") == helps);
    }
}

Test(races, ioctl_with_inner_pointer)
{
    expect_repeated("ioctl_with_inner_pointer", "good", true);
    expect_repeated("ioctl_with_inner_pointer", "bad", false);
}

Test(races, unlisted_system_call)
{
    expect_repeated("unlisted_system_call", "", true);
}

Test(races, page_opens_during_fatal_report)
{
    const struct trial *trial = TRIAL(races, page_opens_during_fatal_report, .where = ON_LIMITED_DEVICES);
    EACH_SETUP(setup, trial)
    {
        // On a busy machine the touch may come after the sync, and is then legal: no report, so status 0.
        struct run run = run_buggy(trial, setup, "report");
        bool died = (run.signal == SIGSEGV || run.signal == SIGBUS) && !contains(run.out, "survived");
        EXPECT(run, died || (run.status == 0 && contains(run.out, "survived")));
    }
}

TEST_BUGGY(delays, sync_after_interrupted_wait, .where = ON_FULL_DEVICES)
TEST_CORRECT(delays, unregistered_after_fault, .options = "watch=pinned", .where = ON_FULL_DEVICES)
TEST_CORRECT(delays, header_where_managed_memory_was, .options = "watch=all", .where = ON_FULL_DEVICES)
TEST_CORRECT(delays, strings_between_downloads, .options = "watch=pinned", .where = ON_FULL_DEVICES)
TEST_CORRECT(delays, calls_beside_download, .options = "watch=pinned", .where = ON_FULL_DEVICES)

Test(delays, string_in_download)
{
    const struct trial *trial = TRIAL(delays, string_in_download, .options = "watch=pinned", .where = ON_FULL_DEVICES);
    EACH_SETUP(setup, trial)
    {
        struct run reference = run_reference(trial, setup);
        expect_like(run_buggy(trial, setup, "sync"), reference, false);
        expect_like(run_buggy(trial, setup, "report"), reference, true);
    }
}

TEST_BUGGY(keys, timer_thread)
TEST_BUGGY(keys, queue_thread)
TEST_BUGGY(keys, handle_in_managed_memory)
TEST_BUGGY(keys, thread_starts_and_touches)
TEST_BUGGY(keys, handler_touches)
TEST_CORRECT(keys, launcher_ends)
TEST_CORRECT(keys, thread_is_older_than_cuda)
TEST_CORRECT(keys, thread_starts_during_a_kernel)
TEST_CORRECT(keys, another_thread_syncs)
TEST_CORRECT(keys, callback_is_the_sync)
TEST_CORRECT(keys, handlers_save)
TEST_CORRECT(keys, cancelled_thread_saves)
TEST_CORRECT(keys, notified_threads_save)
TEST_CORRECT(keys, libc_thread_saves)
TEST_CORRECT(keyless, thread_jumped_out_of_a_handler)
TEST_CORRECT(keyless, thread_switched_out_of_a_handler)
TEST_CORRECT(keyless, thread_starts_after_keys_were_counted)
TEST_CORRECT(keyless, many_handlers)
TEST_CORRECT(keyless, many_handlers_before_cuda)
TEST_CORRECT(keyless, handler_from_a_system_call)
TEST_CORRECT(keyless, two_signals_at_once)
TEST_CORRECT(keyless, jump_keeps_the_programs_own_keys)
TEST_CORRECT(keyless, cloned_during_a_kernel)
TEST_CORRECT(keyless, cancelled_when_no_thread_can_be_made)
TEST_CORRECT(keyless, alternate_stack_in_managed_memory)
TEST_CORRECT(keyless, thread_stack_in_managed_memory)
TEST_CORRECT(keyless, context_stack_in_managed_memory)

static void expect_under_keys(const struct trial *trial, const char *out)
{
    need_keys();
    EACH_SETUP(setup, trial)
    {
        if (strcmp(setup->gate, "keys") == 0)
            expect_silent(expect_output(trial, setup, "sync", out));
    }
}

#define TEST_KEYS(name, settings, out)                                    \
    Test(keys, name)                                                      \
    {                                                                     \
        expect_under_keys(TRIAL(retags, name, .options = settings), out); \
    }
#define TWICE(text) text text

TEST_KEYS(retags_need_another_thread, "", "alone 0\nwith a thread 1\nalone again 0\n")
TEST_KEYS(budget_runs_out, "budget=0", "rationed 1\n")
TEST_KEYS(launcher_is_never_rationed, "budget=0", TWICE(TWICE(TWICE("added 1\n"))))
TEST_KEYS(caught_thread_is_never_rationed, "budget=0", "counter 1\ncounter 1\ncounter 1\n")
TEST_KEYS(idle_threads_keep_the_keys, "budget=0", "added 1\n")
TEST_KEYS(kernel_behind_a_callback, "budget=0", "added 1\n")
TEST_KEYS(idle_streams_give_up_their_keys, "", "shut 0\n")
TEST_KEYS(lock_shares_a_page, "", "added 1\n")

Test(keys, retags_are_not_rationed_if_eager_or_without_a_budget)
{
    expect_under_keys(TRIAL(retags, budget_runs_out, .options = "budget=0 eager=1"), "rationed 0\n");
    expect_under_keys(TRIAL(retags, budget_runs_out, .options = "budget=off"), "rationed 0\n");
}

TEST_BUGGY(loops, touch_after_rounds)
TEST_BUGGY(loops, other_thread_touches_after_rounds)
TEST_BUGGY(loops, other_thread_launches_after_rounds)
TEST_BUGGY(loops, wrong_sync_after_rounds)
TEST_CORRECT(loops, small_moves)

Test(loops, copy_after_rounds)
{
    const struct trial *trial = TRIAL(loops, copy_after_rounds);
    EACH_SETUP(setup, trial)
    {
        struct run run = expect_cured_on(trial, setup);
        EXPECT(run, contains(run.err, "by memcpy"));
    }
}

static bool names_line(struct run run, const char *label)
{
    // Only in the launch's stack: the touch's comes before it, and the fix after it.
    const char *launch = strstr(run.err, "launched");
    const char *line = launch ? strstr(launch, format("loops.c:%.0f\n", number_after(run.out, label))) : NULL;
    return line && contains(line, "Fix:");
}

static void expect_own_launch_lines(const char *program, const char *name)
{
    for (int guilty = 0; guilty < 2; guilty++) {
        const struct trial trial = {.argv = ARGS(build_path(program), name, format("%d", guilty))};
        struct run run = run_buggy(&trial, setup_first(&trial), "report");
        EXPECT(run, errors_in(run) == 1 && names_line(run, "guilty line") && !names_line(run, "innocent line"));
    }
}

Test(loops, two_sites)
{
    expect_own_launch_lines("tests/hooks/loops", "two_sites");
}

Test(loops, two_callers)
{
    expect_own_launch_lines("tests/hooks/loops", "two_callers");
}

Test(loops, two_callers_without_unwind_tables)
{
    expect_own_launch_lines("tests/hooks/loops_without_tables", "two_callers");
}
