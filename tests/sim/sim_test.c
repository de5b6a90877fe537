// The simulated driver and runtime by themselves, with no umguard loaded.
#include <criterion/criterion.h>
#include <signal.h>
#include <string.h>

#include "tests/support/process.h"

static const char *const devices[] = {"full", "jetson", "kepler", NULL};
static const char *const seeds[] = {"", "lazy", "1", NULL};

TestSuite(sim, .init = need_simulator);

static struct outcome attempt(const char *program, const char *argument, const char *device, const char *setting)
{
    return process_run(&(struct process){ARGS(build_path(program), argument), device, .env = ARGS(setting)});
}

static const char *run(const char *program, const char *argument, const char *device, const char *setting)
{
    struct outcome outcome = attempt(program, argument, device, setting);
    cr_assert(outcome.status == 0 && !*outcome.err, "on %s with %s: status %d, signal %d\n%s", device,
              setting ? setting : "no setting", outcome.status, outcome.signal, outcome.err);
    return outcome.out;
}

static const char *scenario(const char *name, const char *device, const char *setting)
{
    return run("tests/sim/scenarios", name, device, setting);
}

static const char *seeded(const char *name, const char *device, const char *seed)
{
    return scenario(name, device, format("UMGUARD_SIM_SEED=%s", seed));
}

#define ONCE(name, device, setting)       \
    Test(sim, name)                       \
    {                                     \
        scenario(#name, device, setting); \
    }

#define ON_UVM(name)                   \
    Test(sim, name)                    \
    {                                  \
        need_uvm();                    \
        scenario(#name, "full", NULL); \
    }

#define EVERYWHERE(name)                                             \
    Test(sim, name)                                                  \
    {                                                                \
        for (const char *const *device = devices; *device; device++) \
            for (const char *const *seed = seeds; *seed; seed++)     \
                seeded(#name, *device, *seed);                       \
    }

// clang-format off
EVERYWHERE(activity_is_logical)
EVERYWHERE(syncs_follow_edges_only)
EVERYWHERE(attachments)
EVERYWHERE(attaches_follow_the_legacy_stream)
EVERYWHERE(callbacks_hold_later_work)
EVERYWHERE(the_device_reaches_closed_pages)
EVERYWHERE(layout)
EVERYWHERE(frees_and_pools)
EVERYWHERE(copies_as_work_and_as_syncs)
EVERYWHERE(the_device_reaches_closed_pinned_pages)
EVERYWHERE(refusals)
EVERYWHERE(hidden_memory_gives_wrong_values)
EVERYWHERE(a_kernel_sees_the_attachment_at_its_launch)
EVERYWHERE(an_end_pointer_may_touch_hidden_memory)
EVERYWHERE(shaped_copies)
EVERYWHERE(capture_and_launch)
EVERYWHERE(built_graphs)
EVERYWHERE(a_failed_kernel_is_sticky)
EVERYWHERE(reset_frees_the_context)
EVERYWHERE(footprints_have_the_addresses_of_the_program)
EVERYWHERE(a_patched_kernel_needs_its_data)
EVERYWHERE(patching_waits_but_is_no_sync)
EVERYWHERE(a_wait_ends_whoever_writes_the_value)
EVERYWHERE(a_graph_waits_for_a_value)
EVERYWHERE(a_stream_reuses_what_it_has_freed)
ONCE(waits_compare_as_their_flags_say, "full", NULL)
ONCE(every_form_of_a_write_is_there, "full", NULL)
ONCE(a_capture_shows_its_nodes_and_edges, "full", NULL)
ONCE(patches_belong_to_a_context, "full", NULL)
ONCE(there_is_one_subscriber, "full", NULL)
ONCE(modules_are_announced, "full", NULL)
ONCE(a_library_is_loaded_once_in_each_context, "full", NULL)
ONCE(kernel_nodes_are_announced_at_each_launch, "full", NULL)
ONCE(a_callback_can_cause_another, "full", NULL)
ONCE(look_up, "full", "UMGUARD_SIM_VERSION=13010")
ONCE(later_copies, "jetson", "UMGUARD_SIM_VERSION=13050")
ONCE(later_host_functions, "jetson", "UMGUARD_SIM_VERSION=13050")
ONCE(later_captures, "jetson", "UMGUARD_SIM_VERSION=13050")
ONCE(the_profiler_needs_only_a_context, "full", NULL)
ONCE(functions_and_kernels_differ, "full", NULL)
ONCE(only_limited_devices_close_pages, "full,jetson", NULL)
ONCE(lazy_work_waits_to_be_needed, "full", "UMGUARD_SIM_SEED=lazy")
ONCE(a_final_callback_drains_a_destroyed_stream, "jetson", NULL)
ONCE(pinned_memory_is_read_and_written_late, "full", "UMGUARD_SIM_SEED=lazy")
ONCE(which_pinned_calls_wait, "full", "UMGUARD_SIM_SEED=lazy")
ONCE(small_pinned_blocks_share_a_page, "full", NULL)
ONCE(a_kernel_sees_a_flag_in_a_partial_page, "full", NULL)
ONCE(kernel_nodes_give_and_take_parameters, "full", NULL)
ONCE(kernels_have_attributes, "full", NULL)
ONCE(textures, "full", NULL)
ONCE(spoiled_captures, "full", NULL)
ONCE(pauses_surround_the_effect, "jetson", NULL)
ONCE(history_is_pruned, "jetson", NULL)
ON_UVM(uvm_serves_every_kind_of_managed_memory)
ON_UVM(uvm_pages_come_and_go)
ON_UVM(uvm_keys_stop_all_but_the_device)

Test(sim, many_allocations_and_streams)
// clang-format on
{
    for (const char *const *device = devices; *device; device++)
        scenario("many_allocations_and_streams", *device, NULL);
}

static void counted(const char *name, const char *seed)
{
    const char *folder = format("LD_LIBRARY_PATH=%s", build_path("tests/sim/counted"));
    struct outcome outcome = process_run(&(struct process){ARGS(build_path("tests/sim/scenarios"), name), "jetson",
                                                           .env = ARGS(folder, format("UMGUARD_SIM_SEED=%s", seed))});
    cr_assert_eq(outcome.status, 0, "under seed %s: signal %d\n%s", seed, outcome.signal, outcome.err);
}

// With no seed, the clock decides which thread takes the steps.
Test(sim, cost_is_linear_in_streams)
{
    counted("cost_is_linear_in_streams", "lazy");
}

Test(sim, cost_is_flat_with_no_sync)
{
    counted("cost_is_flat_with_no_sync", "lazy");
    counted("cost_is_flat_with_no_sync", "1");
}

Test(sim, closed_pages_fault_where_the_host_tables_count)
{
    for (const char *const *device = ARGS("full", "hmm", "ats"); *device; device++)
        scenario("closed_pages_fault_where_the_host_tables_count", *device, NULL);
}

Test(sim, when_pageable_memory_is_used)
{
    for (const char *const *device = ARGS("full", "jetson", "hmm", "ats"); *device; device++) {
        seeded("only_ats_downloads_late", *device, "lazy");
        seeded("a_batch_in_stream_order_reads_late", *device, "lazy");
        seeded("a_graph_reads_its_source_at_each_launch", *device, "lazy");
    }
}

Test(sim, a_body_from_nvcc_declares_its_uses)
{
    run("tests/sim/uses", NULL, "full", NULL);
}

Test(sim, a_spinning_kernel_blocks_only_its_stream)
{
    seeded("a_spinning_kernel_blocks_only_its_stream", "full", "");
    seeded("a_spinning_kernel_blocks_only_its_stream", "full", "lazy");
}

Test(sim, work_runs_without_a_sync)
{
    seeded("work_runs_without_a_sync", "full", "");
    seeded("work_runs_without_a_sync", "full", "1");
}

Test(sim, a_seed_fixes_the_schedule)
{
    const char *schedule = seeded("print_plain_schedule", "full", "1");
    cr_assert_str_eq(seeded("print_schedule_with_bookkeeping", "jetson", "1"), schedule);
    cr_assert_str_neq(seeded("print_plain_schedule", "full", "2"), schedule);
}

Test(sim, each_device_has_its_level)
{
    cr_assert_str_eq(scenario("describe", "none,kepler,jetson,full,hmm,ats", NULL), "0000 1000 1000 1100 1110 1111 ");
    cr_assert_str_eq(scenario("describe", " Full, JETSON", "UMGUARD_SIM_DEVICES=3"), "1100 1000 1000 ");
}

Test(sim, a_driver_exports_only_what_its_version_has)
{
    cr_assert_str_eq(scenario("list_symbols", "full", "UMGUARD_SIM_VERSION=10020"), "100000");
    cr_assert_str_eq(scenario("list_symbols", "full", "UMGUARD_SIM_VERSION=11030"), "110000");
    cr_assert_str_eq(scenario("list_symbols", "full", NULL), "111110");
    cr_assert_str_eq(scenario("list_symbols", "full", "UMGUARD_SIM_VERSION=13010"), "111111");
}

Test(sim, a_linked_call_that_the_driver_is_too_old_for_is_named)
{
    struct outcome outcome =
        attempt("tests/sim/scenarios", "call_what_is_too_new", "full", "UMGUARD_SIM_VERSION=11040");
    cr_assert_eq(outcome.status, 0, "%s", outcome.err);
    cr_assert_str_eq(
        outcome.err,
        "simulated CUDA driver: cuCtxGetId is newer than UMGUARD_SIM_VERSION, and returns \"not supported\"\n");
}

Test(sim, an_old_sanitizer_lacks_its_last_call)
{
    cr_assert_str_eq(scenario("list_sanitizer_symbols", "full", NULL), "11");
    cr_assert_str_eq(scenario("list_sanitizer_symbols", "full", "UMGUARD_SIM_SANITIZER=old"), "10");
}

Test(sim, patching_in_a_launch_aborts)
{
    struct outcome outcome = attempt("tests/sim/scenarios", "patch_in_a_launch", "full", NULL);
    cr_assert(outcome.signal == SIGABRT && strstr(outcome.err, "sanitizerPatchModule was called inside"), "%s",
              outcome.err);
}

Test(sim, a_bad_setting_is_named)
{
    static const char *const settings[][2] = {
        {"DEVICE", "orin"},  {"DEVICES", "9"},  {"VERSION", "13.0"},   {"SEED", "-1"},
        {"LOOKUP", "other"}, {"PAGES", "real"}, {"SANITIZER", "13.1"}, {NULL, NULL},
    };
    for (size_t i = 0; settings[i][0]; i++) {
        const char *name = format("UMGUARD_SIM_%s", settings[i][0]), *value = settings[i][1];
        struct outcome outcome = attempt("tests/sim/runtime", NULL, "full", format("%s=%s", name, value));
        cr_assert(outcome.status == 1 && strstr(outcome.err, format("%s is '%s'; expected", name, value)), "%s",
                  outcome.err);
    }
}

Test(sim, a_missing_call_is_named_once)
{
    struct outcome outcome = attempt("tests/sim/scenarios", "call_what_is_missing", "full", NULL);
    cr_assert_eq(outcome.status, 0, "%s", outcome.err);
    cr_assert_str_eq(outcome.err,
                     "simulated CUDA driver: cuIpcCloseMemHandle is not simulated, and returns \"not supported\"\n"
                     "simulated CUDA driver: cuMemAddressFree is not simulated, and returns \"not supported\"\n"
                     "simulated CUDA driver: this pointer attribute is not simulated, and returns \"not supported\"\n"
                     "simulated CUDA runtime: cudaIpcCloseMemHandle is not simulated, and returns \"not supported\"\n");
}

// One of its kernels has no body.
static void run_runtime(const char *program, const char *device, const char *setting)
{
    struct outcome outcome = attempt(program, NULL, device, setting);
    cr_assert(outcome.status == 0 && count_of(outcome.err, "\n") == 1 && strstr(outcome.err, "no CPU body"),
              "on %s with %s: status %d\n%s", device, setting ? setting : "no setting", outcome.status, outcome.err);
}

Test(sim, the_runtime_works_with_each_driver)
{
    for (const char *const *device = devices; *device; device++) {
        run_runtime("tests/sim/runtime", *device, NULL);
        run_runtime("tests/sim/runtime", *device, "UMGUARD_SIM_VERSION=10020");
        run_runtime("tests/sim/runtime", *device, "UMGUARD_SIM_VERSION=11030");
        run_runtime("tests/sim/runtime-per-thread", *device, NULL);
        run_runtime("tests/sim/runtime-per-thread", *device, "UMGUARD_SIM_LOOKUP=dlsym");
    }
}
