// NVIDIA's Sanitizer API is loaded only for kernels=1, which fails if it cannot have that.
#include "race_trials.h"

enum { REFUSED = 2 };

// `argument` may be NULL.
static struct outcome load(const char *options, const char *setting, const char *argument)
{
    return process_run(&(struct process){
        .argv = PROGRAM("loading", argument), .device = "full", .options = options, .env = ARGS(setting)});
}

static void expect_refused(const char *options, const char *setting, const char *argument, const char *cause,
                           const char *advice)
{
    struct outcome run = load(options, setting, argument);
    EXPECT_STATUS(run, REFUSED);
    EXPECT_IN(run.err, "umguard: kernels=1 cannot run: ");
    EXPECT_IN(run.err, cause);
    EXPECT_IN(run.err, advice);
    cr_expect_str_empty(run.out);

    run = process_run(
        &(struct process){.argv = ARGS(UMGUARD, "run", "sh", "-c", "\"$@\"; true", "sh", built("loading"), argument),
                          .device = "full",
                          .env = ARGS(format("UMGUARD_OPTIONS=%s", options), setting)});
    EXPECT_STATUS(run, REFUSED);
    EXPECT_IN(run.err, "a process under it could not check kernels");
}

Test(loading, happens_only_with_the_option)
{
    cr_expect_str_eq(load("kernels=1", NULL, NULL).out, "loaded 1\n");
    for (const char *const *options = ARGS("mode=report", "watch=all", "mode=sync watch=all"); *options; options++)
        cr_expect_str_eq(load(*options, NULL, NULL).out, "loaded 0\n");
}

Test(loading, takes_a_folder_or_a_file)
{
    for (const char *const *path = ARGS("tools/sim", "tools/sim/libsanitizer-public.so"); *path; path++)
        cr_expect_str_eq(load(format("kernels=1 sanitizer_path=%s", build_path(*path)), NULL, NULL).out, "loaded 1\n");
}

// These two name the library, so that the search does not go on to an installed toolkit's.
Test(loading, fails_if_the_library_is_missing)
{
    expect_refused(format("kernels=1 sanitizer_path=%s", scratch_path("absent.so")), NULL, NULL, "absent.so",
                   "pip install");
}

Test(loading, fails_if_the_library_is_too_old)
{
    expect_refused(format("kernels=1 sanitizer_path=%s", build_path("tools/sim")), "UMGUARD_SIM_SANITIZER=old", NULL,
                   "is too old", "pip install");
}

Test(loading, fails_if_another_tool_has_subscribed)
{
    expect_refused("kernels=1", NULL, "subscribe", "another tool is using", "Stop the profiler");
}

Test(loading, is_refused_where_nothing_could_be_reported)
{
    for (const char *const *other = ARGS("mode=sync", "mode=share", "watch=managed"); *other; other++) {
        struct outcome run = load(format("kernels=1 %s", *other), NULL, NULL);
        EXPECT_STATUS(run, REFUSED);
        EXPECT_IN(run.err, "kernels=1 ");
        cr_expect_str_empty(run.out);
    }
}
