#include "trial.h"

#include <stdlib.h>
#include <unistd.h>

const char *built(const char *name)
{
    const char *path = build_path(format("tests/%s/%s", SUITE, name));
    if (strstr(LEFT_OUT, format(" %s ", basename(path))))
        cr_skip_test("%s needs a compiler, a library or a sanitizer that this build lacks", name);
    return path;
}

static bool suits(const struct trial *trial, const struct setup *setup)
{
    bool needs_simulator = trial->where == ON_SIMULATOR || trial->where == ON_SIMULATED_FULL_DEVICE;
    bool needs_full = trial->where == ON_FULL_DEVICES || trial->where == ON_SIMULATED_FULL_DEVICE;
    if (trial->where == ON_LIMITED_DEVICES)
        return setup->limited;
    return !(needs_simulator && testing_on_gpu()) && !(needs_full && setup->limited);
}

static const struct setup *setup_from(const struct trial *trial, const struct setup *setup)
{
    while (setup->device && !suits(trial, setup))
        setup++;
    return setup;
}

const struct setup *setup_first(const struct trial *trial)
{
    // The first setup is keys, and a trial that has no use for it skips nothing without it.
    const struct setup *first = trial->where == ON_LIMITED_DEVICES ? test_setup(1) : test_setups();
    const struct setup *setup = setup_from(trial, first);
    if (!setup->device)
        cr_skip_test("%s", testing_in_guest() ? "the guest runs only the keys gate" : "needs the simulated driver");
    return setup;
}

const struct setup *setup_next(const struct trial *trial, const struct setup *setup)
{
    return setup_from(trial, setup + 1);
}

static struct run run_trial(const struct trial *trial, const struct setup *setup, const char *mode, bool correct)
{
    const char *env[6] = {0};
    size_t count = 0;
    for (; trial->env && trial->env[count]; count++)
        env[count] = trial->env[count];
    env[count] = correct ? "WITH_SYNC=1" : NULL;
    const char *options =
        mode ? format("gate=%s mode=%s %s", setup->gate, mode, trial->options ? trial->options : "") : NULL;
    struct outcome outcome = process_run(&(struct process){
        .argv = trial->argv, .device = setup->device, .options = options, .env = env, .timeout = trial->timeout});

    const char *command = correct ? "WITH_SYNC=1" : "";
    for (const char *const *argument = trial->argv; *argument; argument++)
        command = format("%s %s", command, *argument);
    const char *story =
        format("%s\non %s, %s: status %d, signal %d\nstdout:\n%.3000s\nstderr:\n%.3000s", command, setup->device,
               options ? options : "without umguard", outcome.status, outcome.signal, outcome.out, outcome.err);
    return (struct run){outcome.status, outcome.signal, outcome.out, outcome.err, story};
}

struct run run_buggy(const struct trial *trial, const struct setup *setup, const char *mode)
{
    return run_trial(trial, setup, mode, false);
}

struct run run_correct(const struct trial *trial, const struct setup *setup, const char *mode)
{
    return run_trial(trial, setup, mode, true);
}

struct run run_reference(const struct trial *trial, const struct setup *setup)
{
    struct run run = run_correct(trial, setup, NULL);
    cr_assert(run.signal == trial->signal && (run.signal || run.status == trial->status) && *run.out,
              "the reference run went wrong\n%s", run.story);
    return run;
}

bool contains(const char *text, const char *part)
{
    return strstr(text, part) != NULL;
}

double number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    cr_assert(found, "no \"%s\" in:\n%s", label, text);
    return strtod(found + strlen(label), NULL);
}

size_t errors_in(struct run run)
{
    return count_of(run.err, "SUMMARY: umguard: illegal-") + count_of(run.err, "SUMMARY: umguard: pinned-");
}

void expect_like(struct run run, struct run reference, bool reported)
{
    int status = reported && reference.status == 0 ? ERROR_STATUS : reference.status;
    cr_expect(run.status == status && run.signal == reference.signal && strcmp(run.out, reference.out) == 0,
              "%s\nexpected status %d, signal %d, stdout:\n%s", run.story, status, reference.signal, reference.out);
}

void expect_silent(struct run run)
{
    EXPECT(run, !contains(run.err, "umguard:"));
}

void expect_left_alone(const struct trial *trial, const struct setup *setup, struct run reference)
{
    struct run correct = run_correct(trial, setup, "report");
    expect_like(correct, reference, false);
    if (trial->unspecified && !setup->limited)
        EXPECT(correct, count_of(correct.err, "umguard:") == 1 && contains(correct.err, "1 touch may be illegal"));
    else
        expect_silent(correct);
}

struct run expect_cured_on(const struct trial *trial, const struct setup *setup)
{
    struct run reference = run_reference(trial, setup);
    expect_left_alone(trial, setup, reference);

    struct run cured = run_buggy(trial, setup, "sync");
    expect_like(cured, reference, false);
    expect_silent(cured);

    struct run reported = run_buggy(trial, setup, "report");
    expect_like(reported, reference, true);
    EXPECT(reported, errors_in(reported) > 0);
    return reported;
}

void expect_cured(const struct trial *trial)
{
    EACH_SETUP(setup, trial)
        expect_cured_on(trial, setup);
}

void expect_correct(const struct trial *trial)
{
    EACH_SETUP(setup, trial)
        expect_left_alone(trial, setup, run_reference(trial, setup));
}

void expect_harmless(const struct trial *trial, const char *mode)
{
    EACH_SETUP(setup, trial) {
        struct run run = run_correct(trial, setup, mode);
        expect_like(run, run_reference(trial, setup), false);
        expect_silent(run);
    }
}

struct run expect_output(const struct trial *trial, const struct setup *setup, const char *mode, const char *out)
{
    struct run run = run_buggy(trial, setup, mode);
    expect_like(run, (struct run){.out = out}, false);
    return run;
}
