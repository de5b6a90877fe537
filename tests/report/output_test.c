// Where reports go, and what happens when they cannot.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shim/report/output.h"
#include "tests/report/findings.h"

// As the library's hook on dup2 does.
static int redirect(int file)
{
    int result = dup2(file, STDERR_FILENO);
    output_follow(result);
    return result;
}

static void touch(const struct stack *stack)
{
    struct finding finding = touch_at(stack);
    report_finding(&finding);
}

Test(output, a_log_is_made_on_first_use_where_the_program_started)
{
    cr_assert_eq(chdir(scratch_path("")), 0);
    start("log_path=log");
    cr_assert(access("log", F_OK) != 0 && chdir("/") == 0);
    touch(here());
    expect_has(read_file(scratch_path("log")), SUMMARY);
    cr_assert_str_empty(printed());
}

Test(output, a_log_is_appended_to_after_its_cut_line)
{
    const char *log = scratch_file("log", "whole\ncut");
    start(format("log_path=%s", log));
    report_notice("one");
    report_notice("two");
    cr_assert_str_eq(read_file(log), format("whole\ncut\n==%d== umguard: warning: one\n==%d== umguard: warning: two\n",
                                            getpid(), getpid()));
}

Test(output, an_unwritable_log_costs_one_message_and_no_report)
{
    start(format("log_path=%s json_path=/dev/full", scratch_path("absent/log")));
    touch(here());
    touch(here());
    const char *text = printed();
    cr_assert(count_of(text, SUMMARY) == 2 && count_of(text, "cannot write") == 2, "%s", text);
    expect_has(text, "absent/log: no such folder");
    expect_has(text, "json_path /dev/full: no space left");
}

Test(output, a_file_size_limit_raises_no_signal)
{
    const char *log = scratch_file("log", format("%09000d\n", 0));
    start(format("log_path=%s", log));
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){8192, 8192}), 0);
    report_notice("one");
    expect_has(printed(), "the file is too large");
}

Test(output, a_broken_pipe_raises_no_signal_and_hides_none)
{
    start("");
    int ends[2];
    cr_assert(signal(SIGPIPE, SIG_DFL) != SIG_ERR && pipe(ends) == 0 && close(ends[0]) == 0);
    cr_assert_geq(redirect(ends[1]), 0);
    touch(here());

    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    cr_assert(pthread_sigmask(SIG_BLOCK, &set, NULL) == 0 && raise(SIGPIPE) == 0);
    touch(here());
    cr_assert(sigpending(&set) == 0 && sigismember(&set, SIGPIPE));
}

Test(output, a_file_that_takes_the_number_of_stderr_is_left_alone)
{
    start("");
    const char *data = scratch_path("data");
    close(STDERR_FILENO);
    cr_assert_eq(open(data, O_WRONLY | O_CREAT, 0600), STDERR_FILENO);
    touch(here());
    cr_assert_eq(report_finish(0), 66);
    cr_assert_str_empty(read_file(data));
}

Test(output, a_pipe_that_nobody_empties_loses_reports_and_the_summary_says_so)
{
    start("");
    int ends[2];
    int file = dup(STDERR_FILENO);
    cr_assert(pipe2(ends, O_NONBLOCK) == 0 && redirect(ends[1]) >= 0);
    while (write(ends[1], ends, sizeof ends) > 0)
        continue;
    cr_assert_eq(fcntl(ends[1], F_SETFL, 0), 0);
    touch(here());
    touch(here());
    cr_assert_geq(redirect(file), 0);
    report_finish(0);
    expect_has(printed(), "2 messages could not be written");
}

Test(output, long_reports_from_many_processes_do_not_interleave_in_a_pipe)
{
    enum { PROCESSES = 4, REPORTS = 20, LENGTH = 6000 };
    start("");
    int ends[2];
    cr_assert_eq(pipe(ends), 0);
    for (int i = 0; i < PROCESSES; i++) {
        if (fork() != 0)
            continue;
        redirect(ends[1]);
        static char name[LENGTH + 1];
        memset(name, 'A' + i, LENGTH);
        for (int report = 0; report < REPORTS; report++)
            report_unknown_entry(name);
        _exit(0);
    }
    close(ends[1]);
    usleep(100000); // so that the writers find the pipe filling up
    const char *text = read_file(format("/proc/self/fd/%d", ends[0]));
    for (int i = 0; i < PROCESSES; i++) {
        char name[LENGTH + 1] = "";
        cr_assert_eq(count_of(text, memset(name, 'A' + i, LENGTH)), REPORTS);
    }
}

static const char *on_a_terminal(const char *no_colour)
{
    cr_assert(setenv("NO_COLOR", no_colour, 1) == 0 && setenv("TERM", "xterm", 1) == 0);
    start("");
    int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    if (terminal < 0)
        cr_skip_test("this machine has no pseudo-terminals");
    cr_assert(unlockpt(terminal) == 0 && redirect(open(ptsname(terminal), O_WRONLY | O_NOCTTY)) >= 0);
    touch(NULL);
    static char text[4096];
    for (ssize_t length = 0; !strstr(text, SUMMARY);)
        length += read(terminal, text + length, sizeof text - 1 - (size_t)length);
    return text;
}

Test(output, a_terminal_gets_colour)
{
    const char *text = on_a_terminal("");
    expect_has(text, "\033[1;31m==");
    expect_has(text, "\033[0m\r\n" SUMMARY);
}

Test(output, no_color_is_respected)
{
    expect_lacks(on_a_terminal("1"), "\033");
}

Test(output, a_process_that_can_map_nothing_is_still_told)
{
    start("");
    struct finding finding = touch_at(here());
    struct rlimit limit;
    cr_assert(getrlimit(RLIMIT_AS, &limit) == 0 && setrlimit(RLIMIT_AS, &(struct rlimit){0, limit.rlim_max}) == 0);
    report_finding(&finding);
    report_lost_coverage("out of %s", "memory");
    cr_assert_eq(setrlimit(RLIMIT_AS, &limit), 0);
    const char *text = printed();
    expect_has(text, SUMMARY " illegal-read");
    expect_has(text, "out of memory");
}
