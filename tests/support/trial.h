// Runs a case of a program from a suite's programs/ on each setup, and judges it against the same case without umguard.
#pragma once

#include <criterion/criterion.h>
#include <signal.h>
#include <string.h>

#include "tests/support/process.h"

enum { ERROR_STATUS = 66 };

enum where {
    EVERYWHERE,
    ON_SIMULATOR,
    ON_FULL_DEVICES, // where umguard owns the gate: keys and pinned
    ON_SIMULATED_FULL_DEVICE,
    ON_LIMITED_DEVICES,
};

struct trial {
    const char *const *argv;
    const char *const *env; // at most four settings
    const char *options;    // besides the gate and the mode
    enum where where;
    unsigned timeout;
    bool unspecified; // the correct program makes one such touch, which report mode counts on a full device
    // How the correct program ends without umguard.
    int status;
    int signal;
};

// The command for a program of this suite, which skips the test if the build lacked the means to make it.
#define PROGRAM(name, ...) ARGS(built(name), __VA_ARGS__)
const char *built(const char *name);

// Skips the test if no setup suits the trial.
#define EACH_SETUP(setup, trial) \
    for (const struct setup *setup = setup_first(trial); (setup)->device; (setup) = setup_next(trial, setup))
const struct setup *setup_first(const struct trial *trial);
const struct setup *setup_next(const struct trial *trial, const struct setup *setup);

struct run {
    int status;
    int signal;
    const char *out;
    const char *err;
    const char *story; // all of the above, with the command, for a failed expectation
};

// `mode` is NULL for a run without umguard.
struct run run_buggy(const struct trial *trial, const struct setup *setup, const char *mode);
struct run run_correct(const struct trial *trial, const struct setup *setup, const char *mode);
// The correct program without umguard, which must end as the trial says.
struct run run_reference(const struct trial *trial, const struct setup *setup);

#define EXPECT(run, condition) cr_expect(condition, "expected %s\n%s", #condition, (run).story)

bool contains(const char *text, const char *part);
// The number that follows `label`, which must be there.
double number_after(const char *text, const char *label);
size_t errors_in(struct run run);

// The same output and the same end, but that a report turns status 0 into ERROR_STATUS.
void expect_like(struct run run, struct run reference, bool reported);
void expect_silent(struct run run);
// The correct program in report mode.
void expect_left_alone(const struct trial *trial, const struct setup *setup, struct run reference);
// The same on each setup.
void expect_correct(const struct trial *trial);

// On each setup, the correct program is left alone, and the buggy one behaves as the correct one does: in silence in
// sync mode, and after a report in report mode.
void expect_cured(const struct trial *trial);
// The same on one setup. Returns the run in report mode.
struct run expect_cured_on(const struct trial *trial, const struct setup *setup);

// On each setup, the correct program is unchanged in this mode, and umguard says nothing.
void expect_harmless(const struct trial *trial, const char *mode);
// The buggy program prints this, and exits with 0.
struct run expect_output(const struct trial *trial, const struct setup *setup, const char *mode, const char *out);

// The case `name` of the program `program`, with any further members of the trial.
#define CASE_IN(program, name, ...) (&(struct trial){.argv = PROGRAM(#program, #name), __VA_ARGS__})

// Tests that are named after the program and its case.
#define TEST_CURED(program, name, ...)                     \
    Test(program, name)                                    \
    {                                                      \
        expect_cured(CASE_IN(program, name, __VA_ARGS__)); \
    }
#define TEST_CORRECT(program, name, ...)                     \
    Test(program, name)                                      \
    {                                                        \
        expect_correct(CASE_IN(program, name, __VA_ARGS__)); \
    }
