#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "shim/base/options.h"
#include "tests/command/command.h"

#define NO_CUDA "no CUDA call was seen"

static struct options options_in(struct outcome printed)
{
    EXPECT_STATUS(printed, 0);
    struct options options;
    char error[512];
    cr_assert(options_parse(&options, printed.out, error, sizeof error), "%s", error);
    return options;
}

Test(run, reports_and_cures)
{
    for (const struct setup *setup = test_setups(); setup->device; setup++) {
        const char *gate = format("--gate=%s", setup->gate);
        struct outcome reported =
            RUN_ON(setup->device, UMGUARD, "run", gate, "--require-cuda", TOUCHER, "start", "read");
        EXPECT_STATUS(reported, 66);
        EXPECT_IN(reported.err, marked_place("toucher.c", "the bad read"));
        EXPECT_NOT_IN(reported.err, NO_CUDA);

        struct outcome cured =
            RUN_ON(setup->device, UMGUARD, "run", gate, "--mode", "sync", "--", TOUCHER, "start", "read");
        EXPECT_STATUS(cured, 0);
        EXPECT_NOT_IN(cured.err, "umguard");
    }
}

Test(run, flags_add_to_the_variable_and_override_it)
{
    struct options options =
        options_in(RUN_WITH(ARGS("UMGUARD_OPTIONS=mode=abort,exitcode=3"), UMGUARD, "run", "--Mode=SYNC", "--strict",
                            "--wait_limit", "0.5", "printenv", "UMGUARD_OPTIONS"));
    cr_assert(options.mode == MODE_SYNC && options.exitcode == 3 && options.strict && options.wait_limit == 0.5);
}

Test(run, values_arrive_unchanged)
{
    const char *odd = "/a b:c,d;e=f'g\"h\xff";
    struct options options =
        options_in(RUN(UMGUARD, "run", "--log-path", odd, "--pin=ns::f(int, int)*", "printenv", "UMGUARD_OPTIONS"));
    cr_assert_str_eq(options.log_path, odd);
    cr_assert_str_eq(options.pin, "ns::f(int, int)*");
}

Test(run, relative_paths_survive_a_change_of_folder)
{
    scratch_file("known", "touch:write_early\n");
    struct outcome outcome = RUN_ON(full_device(), "env", "-C", scratch_path(""), UMGUARD, "run", "--log-path=log",
                                    "--suppressions=known", "env", "-C", "/", TOUCHER, "start", "read", "write");
    EXPECT_STATUS(outcome, 66);
    cr_assert_eq(count_of(read_file(scratch_path("log")), "SUMMARY: umguard: illegal-"), 1);
}

Test(run, a_log_path_of_stdout_means_the_stream)
{
    struct outcome outcome = RUN_ON(full_device(), UMGUARD, "run", "--log-path=stdout", TOUCHER, "start", "read");
    EXPECT_STATUS(outcome, 66);
    EXPECT_IN(outcome.out, "SUMMARY: umguard: illegal-read");
}

Test(run, every_option_is_a_flag_with_help)
{
    char *help = succeed(ARGS(UMGUARD, "run", "--help"));
    for (const struct option_row *row = option_rows; row->name; row++) {
        if (strcmp(row->name, "help") == 0)
            continue;
        EXPECT_IN(help, row->help);
        char *given =
            succeed(ARGS(UMGUARD, "run", format("--%s=%s", row->name, row->initial), "printenv", "UMGUARD_OPTIONS"));
        EXPECT_IN(given, format("%s=%s", row->name, row->initial));
    }
}

Test(run, a_bad_command_line_starts_nothing)
{
    const char *cases[][2] = {
        {"--mode=fast", "report, sync, abort and share"},
        {"--mod=sync", "unknown flag --mod=sync"},
        {"-m", "unknown flag -m"},
        {"--exitcode=256", "from 0 to 255"},
        {"--log-path", "--log-path needs a value"},
        {"mode=sync", "--NAME=VALUE"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct outcome outcome = RUN(UMGUARD, "run", cases[i][0], "--", "echo", "ran");
        EXPECT_STATUS(outcome, 2);
        EXPECT_IN(outcome.err, cases[i][1]);
        cr_assert_str_empty(outcome.out);
    }
    struct outcome inherited = RUN_WITH(ARGS("UMGUARD_OPTIONS=gait=keys"), UMGUARD, "run", "echo", "ran");
    EXPECT_STATUS(inherited, 2);
    EXPECT_IN(inherited.err, "in UMGUARD_OPTIONS: unknown option 'gait'");
    struct outcome nothing = RUN(UMGUARD, "run", "--strict");
    EXPECT_STATUS(nothing, 2);
}

Test(run, leaves_the_programs_arguments_alone)
{
    cr_assert_str_eq(succeed(ARGS(UMGUARD, "run", "echo", "--mode=x", "--", "--help")), "--mode=x -- --help\n");
}

Test(run, keeps_other_preloads_and_has_one_umguard)
{
    const char *before = format("LD_PRELOAD=libm.so.6 %s:libdl.so.2", build_path("libumguard.so"));
    struct outcome outcome = RUN_WITH(ARGS(before), UMGUARD, "run", "printenv", "LD_PRELOAD");
    EXPECT_IN(outcome.out, "/libumguard.so:libm.so.6:libdl.so.2\n");
    cr_assert_eq(count_of(outcome.out, "libumguard.so"), 1);
}

Test(run, passes_on_the_exit_status)
{
    struct outcome outcome = RUN(UMGUARD, "run", "--require-cuda", "sh", "-c", "exit 7");
    EXPECT_STATUS(outcome, 7);
}

Test(run, fails_as_a_shell_does_when_the_program_cannot_start)
{
    struct outcome missing = RUN(UMGUARD, "run", scratch_path("missing"));
    EXPECT_STATUS(missing, 127);
    EXPECT_IN(missing.err, "No such file");
    EXPECT_NOT_IN(missing.err, NO_CUDA);
    struct outcome plain = RUN(UMGUARD, "run", scratch_file("plain", "text"));
    EXPECT_STATUS(plain, 126);
}

Test(run, dies_of_the_programs_signal)
{
    cr_assert_eq(RUN(UMGUARD, "run", TOUCHER, "wild").signal, SIGSEGV);
    cr_assert_eq(RUN_ON(full_device(), UMGUARD, "run", "--mode=abort", TOUCHER, "start", "read").signal, SIGABRT);
}

static char *puppet(const char *action, int number)
{
    struct outcome outcome =
        RUN_WITH(ARGS(format("TMPDIR=%s", scratch_path(""))), PUPPET, action, format("%d", number), UMGUARD);
    EXPECT_STATUS(outcome, 0);
    return outcome.out;
}

Test(run, passes_on_signals)
{
    const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGALRM, SIGRTMIN};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        cr_assert_str_eq(puppet("kill", numbers[i]), format("command killed by %d\n", numbers[i]));
        cr_assert_str_eq(puppet("catch", numbers[i]), "command exited 1\n");
    }
}

Test(run, takes_the_program_with_it_when_killed)
{
    cr_assert_str_eq(puppet("kill", SIGKILL), "command killed by 9\nprogram killed by 9\n");
}

Test(run, ctrl_c_arrives_once)
{
    cr_assert_str_eq(puppet("ctrl-c", SIGINT), "command exited 1\n");
}

Test(run, stops_and_continues_with_the_program)
{
    cr_assert_str_eq(puppet("stop", SIGTSTP), format("command stopped by %d\ncommand exited 0\n", SIGTSTP));
}

Test(run, the_program_inherits_ignored_and_blocked_signals)
{
#define WITH_SIGNALS "env", "--ignore-signal=HUP,CHLD", "--block-signal=USR1"
#define SHOW_SIGNALS "grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"
    cr_assert_str_eq(succeed(ARGS(WITH_SIGNALS, UMGUARD, "run", SHOW_SIGNALS)),
                     succeed(ARGS(WITH_SIGNALS, SHOW_SIGNALS)));
}

Test(run, notices_that_no_cuda_call_was_made)
{
    const char *temporary = format("TMPDIR=%s", scratch_path(""));
    struct outcome warned = RUN_WITH(ARGS(temporary), UMGUARD, "run", "true");
    EXPECT_STATUS(warned, 0);
    EXPECT_IN(warned.err, "warning: " NO_CUDA);
    struct outcome failed = RUN_WITH(ARGS(temporary), UMGUARD, "run", "--require-cuda", "true");
    EXPECT_STATUS(failed, 125);
    EXPECT_IN(failed.err, "error: " NO_CUDA);
    cr_assert_str_empty(succeed(ARGS("ls", "-A", scratch_path(""))));
}

Test(run, notices_a_script_that_drops_the_preload)
{
    struct outcome outcome =
        RUN_ON(full_device(), UMGUARD, "run", "--require-cuda", "env", "-u", "LD_PRELOAD", TOUCHER, "start");
    EXPECT_STATUS(outcome, 125);
}

Test(run, sees_cuda_calls_of_children_and_of_an_inner_run)
{
    struct outcome child =
        RUN_ON(full_device(), UMGUARD, "run", "--quiet", "--require-cuda", "sh", "-c", "\"$0\" start; true", TOUCHER);
    EXPECT_STATUS(child, 0);
    cr_assert_str_empty(child.err);
    struct outcome inner = RUN_ON(full_device(), UMGUARD, "run", "--require-cuda", UMGUARD, "run", TOUCHER, "start");
    EXPECT_STATUS(inner, 0);
    cr_assert_eq(
        count_of(inner.err, "umguard: no errors\nChecked 0 launches, 0 copies and 1 allocation in 1 process.\n"), 2,
        "%s", inner.err);
}

static void expect_obstacle(const char *program, const char *obstacle)
{
    const char *path = format("PATH=/nowhere:%s", build_path("tests/command"));
    struct outcome warned = RUN_WITH(ARGS(path), UMGUARD, "run", program);
    EXPECT_IN(warned.err, "warning: ");
    EXPECT_IN(warned.err, obstacle);
    struct outcome failed = RUN_WITH(ARGS(path), UMGUARD, "run", "--require-cuda", program);
    EXPECT_STATUS(failed, 125);
    EXPECT_IN(failed.err, obstacle);
}

Test(run, notices_static_programs)
{
    expect_obstacle("static", "/static is linked statically");
    expect_obstacle("static-pie", "/static-pie is linked statically");
    const char *script = scratch_file("script", format("#! %s -x\n", build_path("tests/command/static")));
    cr_assert(chmod(script, 0755) == 0);
    expect_obstacle(script, "/static is linked statically");
}

Test(run, does_not_take_the_loader_for_a_static_program)
{
    char *loader = SHELL("ldd \"$1\" | grep -o '/[^ ]*/ld-[^ ]*' | head -n 1 | tr -d '\\n'", TOUCHER);
    struct outcome outcome = RUN_ON(full_device(), UMGUARD, "run", "--require-cuda", loader, TOUCHER, "start");
    EXPECT_STATUS(outcome, 0);
}

Test(run, notices_another_architecture)
{
    // Byte 18 is the low byte of e_machine, and 4 is the Motorola 68000.
    SHELL("cp \"$1\" \"$2\"; printf '\\004' | dd of=\"$2\" bs=1 seek=18 conv=notrunc", TOUCHER,
          scratch_path("foreign"));
    struct outcome outcome = RUN(UMGUARD, "run", "--require-cuda", scratch_path("foreign"));
    EXPECT_STATUS(outcome, 125);
    EXPECT_IN(outcome.err, "is built for another architecture");
}

Test(run, notices_setuid_and_setgid)
{
    const char *copy = scratch_path("privileged");
    SHELL("cp \"$1\" \"$2\"", TOUCHER, copy);
    struct statvfs mount;
    if (statvfs(copy, &mount) != 0 || (mount.f_flag & ST_NOSUID) || geteuid() != 0 || chown(copy, 65534, 65534) != 0)
        cr_skip_test("needs root, and a scratch folder that honours setuid");
    cr_assert(chmod(copy, 04755) == 0);
    expect_obstacle(copy, "is setuid");
    cr_assert(chmod(copy, 02755) == 0);
    expect_obstacle(copy, "is setgid");
}
