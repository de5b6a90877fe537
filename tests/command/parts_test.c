#include <sys/stat.h>
#include <unistd.h>

#include "tests/command/command.h"

// Lays the parts out as `meson install` does, and returns the command's path.
static const char *install_in(const char *name)
{
    need_simulator();
    const char *bin = format("%s/a/b/c/bin", scratch_path(name));
    const char *lib = format("%s/%s", bin, LIBDIR_FROM_BINDIR);
    succeed(ARGS("mkdir", "-p", bin, format("%s/umguard/sim", lib)));
    succeed(ARGS("cp", UMGUARD, bin));
    succeed(ARGS("cp", build_path("libumguard.so"), lib));
    succeed(ARGS("cp", build_path("tools/sim/libcuda.so.1"), format("%s/umguard/sim", lib)));
    return format("%s/umguard", bin);
}

static struct outcome guard_on_jetson(const char *command)
{
    return RUN_WITH(ARGS(format("TMPDIR=%s", scratch_path(""))), command, "simulate", "jetson", command, "run", TOUCHER,
                    "start", "read");
}

Test(parts, an_installed_tree_works_wherever_it_is)
{
    const char *names[] = {"plain", "with space", "with:colon", "with;semicolon", "$LIB"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *command = install_in(names[i]);
        for (int run = 0; run < 2; run++) {
            struct outcome outcome = guard_on_jetson(command);
            EXPECT_STATUS(outcome, 66);
            EXPECT_IN(outcome.err, marked_place("toucher.c", "the bad read"));
        }
    }
}

Test(parts, a_link_to_the_command_works)
{
    need_simulator();
    cr_assert(symlink(UMGUARD, scratch_path("link")) == 0);
    struct outcome outcome = guard_on_jetson(scratch_path("link"));
    EXPECT_STATUS(outcome, 66);
}

Test(parts, links_are_not_kept_where_others_can_write)
{
    const char *links = scratch_path(format("umguard-%u", geteuid()));
    cr_assert(mkdir(links, 0) == 0 && chmod(links, 0777) == 0);
    struct outcome outcome = guard_on_jetson(install_in("with space"));
    EXPECT_STATUS(outcome, 125);
    EXPECT_IN(outcome.err, "not a folder that only you can write");
}

Test(parts, a_missing_part_is_named_with_the_places_tried)
{
    const char *alone = scratch_path("umguard");
    SHELL("cp \"$1\" \"$2\"", UMGUARD, alone);
    struct outcome run = RUN(alone, "run", "true");
    EXPECT_STATUS(run, 125);
    EXPECT_IN(run.err, "cannot find libumguard.so in ");
    EXPECT_IN(run.err, LIBDIR_FROM_BINDIR);
    struct outcome simulate = RUN(alone, "simulate", "full", "true");
    EXPECT_STATUS(simulate, 125);
    EXPECT_IN(simulate.err, "cannot find libcuda.so.1 in ");
}
