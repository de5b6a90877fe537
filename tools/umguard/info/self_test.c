#include "tools/umguard/info/self_test.h"

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shim/gate/choice.h"
#include "tools/umguard/common/command.h"
#include "tools/umguard/common/environment.h"
#include "tools/umguard/common/parts.h"
#include "tools/umguard/common/program.h"
#include "tools/umguard/info/specimen.h"

enum { KEPT_OUTPUT = 16384, POLLS_PER_SECOND = 200, REPORTED_STATUS = 66 };

enum expectation { EXPECT_SILENCE, EXPECT_REPORT, EXPECT_CRASH };

struct trial {
    const char *name;
    const char *claim;
    const char *specimen;
    const char *mode; // NULL runs it bare
    enum expectation expectation;
    bool pinned; // the specimen reads a download, and not managed memory
};

static const struct trial bare_run = {"run", "a correct program runs", "correct", NULL, EXPECT_SILENCE, false};
static const struct trial bare_crash = {"crash", "an illegal touch crashes", "buggy", NULL, EXPECT_CRASH, false};
static const struct trial guarded_trials[] = {
    {"run", "a correct program gets no report", "correct", "report", EXPECT_SILENCE, false},
    {"report", "an illegal touch is reported", "buggy", "report", EXPECT_REPORT, false},
    {"cure", "mode=sync cures it, and the data is right", "buggy", "sync", EXPECT_SILENCE, false},
};
static const struct trial download_trials[] = {
    {"download-run", "watch=auto leaves a correct download alone", "correct", "report", EXPECT_SILENCE, true},
    {"download-report", "watch=auto reports a download that is read early", "buggy", "report", EXPECT_REPORT, true},
};

struct bench {
    char *command;
    char *library;
    char *device;
    double time_limit;
};

static _Noreturn void become_specimen(const struct bench *bench, const struct trial *trial, const char *gate)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    environment_preload(trial->mode ? bench->library : NULL);
    environment_set("UMGUARD_OPTIONS", trial->mode ? command_format("mode=%s:gate=%s", trial->mode, gate) : "");
    program_exec((char *[]){bench->command, command_format("specimen"), command_format("%s", trial->specimen),
                            command_format(trial->pinned ? "pinned" : "managed"), bench->device, NULL});
}

// A child that is past its time is not waited for: one that is stuck in the kernel's driver outlasts even SIGKILL.
static bool ends_in_time(pid_t child, double seconds, int *status)
{
    for (long polls = 0; (double)polls <= seconds * POLLS_PER_SECOND; polls++) {
        if (waitpid(child, status, WNOHANG) == child)
            return true;
        usleep(1000000 / POLLS_PER_SECOND);
    }
    kill(child, SIGKILL);
    return false;
}

static char *read_and_close(FILE *file)
{
    char *text = command_need_memory(calloc(1, KEPT_OUTPUT + 1));
    rewind(file);
    text[fread(text, 1, KEPT_OUTPUT, file)] = '\0';
    fclose(file);
    return text;
}

// The driver may print what it likes: only umguard's own lines break the silence.
static bool meets(const struct trial *trial, int status, const struct check *check)
{
    bool right = WIFEXITED(status) && strcmp(check->out, SPECIMEN_SUCCEEDED) == 0;
    switch (trial->expectation) {
    case EXPECT_SILENCE:
        return right && WEXITSTATUS(status) == 0 && !strstr(check->err, "umguard:");
    case EXPECT_REPORT:
        return right && WEXITSTATUS(status) == REPORTED_STATUS &&
               strstr(check->err, trial->pinned ? "cuMemcpyDtoHAsync" : SPECIMEN_KERNEL) &&
               strstr(check->err, trial->pinned ? "SUMMARY: umguard: pinned-read" : "SUMMARY: umguard: illegal-read");
    case EXPECT_CRASH:
        return WIFSIGNALED(status) && (WTERMSIG(status) == SIGSEGV || WTERMSIG(status) == SIGBUS) &&
               strcmp(check->out, SPECIMEN_LAUNCHED) == 0;
    }
    return false;
}

static struct check run_trial(const struct bench *bench, const struct trial *trial, const char *gate)
{
    FILE *out = tmpfile();
    FILE *errors = tmpfile();
    if (!out || !errors)
        err(STATUS_FAILED, "cannot create a temporary file");
    fflush(stdout);
    pid_t child = fork();
    if (child < 0)
        err(STATUS_FAILED, "cannot start a process");
    if (child == 0) {
        dup2(fileno(out), STDOUT_FILENO);
        dup2(fileno(errors), STDERR_FILENO);
        become_specimen(bench, trial, gate);
    }

    int status = 0;
    bool ended = ends_in_time(child, bench->time_limit, &status);
    struct check check = {.gate = gate,
                          .name = trial->name,
                          .claim = trial->claim,
                          .out = read_and_close(out),
                          .err = read_and_close(errors)};
    check.passed = ended && meets(trial, status, &check);
    if (!ended)
        check.ending = command_format("was killed after %g s", bench->time_limit);
    else if (WIFSIGNALED(status))
        check.ending = command_format("died of signal %d, %s", WTERMSIG(status), strsignal(WTERMSIG(status)));
    else
        check.ending = command_format("exited with status %d", WEXITSTATUS(status));
    return check;
}

static void run_gate(struct self_test *test, const struct bench *bench, enum gate_kind gate)
{
    for (size_t i = 0; i < sizeof guarded_trials / sizeof *guarded_trials; i++)
        test->checks[test->count++] = run_trial(bench, &guarded_trials[i], gate_name(gate));
}

void self_test_run(struct self_test *test, const struct survey *survey, enum gate_kind gate, double time_limit)
{
    *test = (struct self_test){0};
    const struct device *device = survey_deciding_device(survey);
    if (!device)
        return;
    test->device = (int)(device - survey->devices);
    struct bench bench = {.command = parts_find_command(),
                          .library = parts_find_library(),
                          .device = command_format("%d", test->device),
                          .time_limit = time_limit};
    signal(SIGCHLD, SIG_DFL);

    test->checks[test->count++] = run_trial(&bench, &bare_run, "none");
    if (device->level == LEVEL_LIMITED)
        test->checks[test->count++] = run_trial(&bench, &bare_crash, "none");
    if (gate != GATE_PINNED && gate != GATE_NONE)
        run_gate(test, &bench, gate);
    if (!survey_obeys_mprotect(survey))
        run_gate(test, &bench, GATE_PINNED);
    for (size_t i = 0; !survey_obeys_mprotect(survey) && i < sizeof download_trials / sizeof *download_trials; i++)
        test->checks[test->count++] = run_trial(&bench, &download_trials[i], gate_name(gate));

    test->passed = gate != GATE_NONE;
    for (size_t i = 0; i < test->count; i++)
        test->passed = test->passed && test->checks[i].passed;
    free(bench.command);
    free(bench.library);
    free(bench.device);
}

void self_test_free(struct self_test *test)
{
    for (size_t i = 0; i < test->count; i++) {
        free(test->checks[i].ending);
        free(test->checks[i].out);
        free(test->checks[i].err);
    }
}
