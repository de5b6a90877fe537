// The library in processes that never call CUDA.
#include "tests/examples/expect.h"

#include <criterion/criterion.h>
#include <string.h>
#include <unistd.h>

static struct outcome run_with(const char *options, const char *const *argv)
{
    return process_run(&(struct process){.argv = argv, .options = options});
}

Test(no_cuda, bash_works)
{
    const char *script = "trap 'echo trapped' USR1; kill -USR1 $$; echo $(printf 'b\\na\\n' | sort)";
    struct outcome run = run_with("", ARGS("bash", "-c", script));
    expect_silent_success(&run, "trapped\na b\n");
}

Test(no_cuda, python_works)
{
    const char *script = "import ctypes, faulthandler, subprocess, threading\n"
                         "faulthandler.enable()\n"
                         "thread = threading.Thread(target=lambda: print(ctypes.CDLL(None).abs(-7), flush=True))\n"
                         "thread.start()\n"
                         "thread.join()\n"
                         "subprocess.run(['echo', 'child'], check=True)\n";
    struct outcome run = run_with("", ARGS("python3", "-c", script));
    expect_silent_success(&run, "7\nchild\n");
}

Test(no_cuda, gcc_works)
{
    const char *script = "echo 'int puts(const char *); int main(void) { puts(\"built\"); }' |"
                         "gcc -O2 -x c - -o \"$0\" && \"$0\"";
    struct outcome run = run_with("", ARGS("sh", "-c", script, scratch_path("hello")));
    expect_silent_success(&run, "built\n");
}

Test(no_cuda, no_thread_handler_or_descriptor_is_added)
{
    const char *const *probes[] = {
        ARGS("grep", "-E", "^(Threads|SigBlk|SigIgn):", "/proc/self/status"),
        ARGS("sed", "-n", "/^SigCgt:/p", "/proc/self/status"),
        ARGS("ls", "/proc/self/fd"),
    };
    const char *options = format("log_path=%s json_path=%s", scratch_path("log"), scratch_path("json"));
    for (size_t i = 0; i < sizeof probes / sizeof *probes; i++) {
        struct outcome bare = run_with(NULL, probes[i]);
        cr_assert_str_not_empty(bare.out);
        struct outcome guarded = run_with(options, probes[i]);
        expect_silent_success(&guarded, bare.out);
    }
    cr_assert(access(scratch_path("log"), F_OK) != 0 && access(scratch_path("json"), F_OK) != 0);
}

Test(no_cuda, no_library_is_added)
{
    const char *bare = run_with(NULL, ARGS("cat", "/proc/self/maps")).out;
    char *guarded = run_with("", ARGS("cat", "/proc/self/maps")).out;
    expect_text(guarded, "/libumguard.so");
    for (const char *line; (line = strsep(&guarded, "\n"));) {
        const char *file = strchr(line, '/');
        // The last three were parts of libc until glibc 2.34.
        if (file && !strstr(file, "/libumguard.so") && !strstr(file, "/libpthread.so") && !strstr(file, "/libdl.so") &&
            !strstr(file, "/librt.so"))
            expect_text(bare, file);
    }
}

Test(no_cuda, a_bad_option_stops_the_run_and_names_the_choices)
{
    const struct {
        const char *options;
        const char *named;
        const char *choices;
    } cases[] = {
        {"mdoe=sync", "'mdoe'", "gate, exitcode, log_path"},
        {"mode=snyc", "'snyc'", "report, sync, abort and share"},
        {"gate=mprotect", "'mprotect'", "auto, native, keys and pinned"},
        {"exitcode=256", "'256'", "0 to 255"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct outcome run = run_with(cases[i].options, ARGS("echo", "ran"));
        cr_assert(run.status > 0, "%s: status %d, signal %d", cases[i].options, run.status, run.signal);
        cr_assert_str_empty(run.out);
        expect_text(run.err, cases[i].named);
        expect_text(run.err, cases[i].choices);
    }
}

Test(no_cuda, help_lists_the_options)
{
    struct outcome run = run_with("help", ARGS("true"));
    expect_status(&run, 0);
    expect_text(run.err, "mode=report|sync|abort");
    expect_text(run.err, "gate=auto|native|keys|pinned");
    expect_text(run.err, "exitcode=N (default 66)");
    expect_text(run.err, "log_path=PATH");
}
