// Runs the directed cases of programs/, which need the simulated driver.
#pragma once

#include "tests/command/command.h"
#include "tests/support/trial.h"

// Work runs only if something waits for it, so a missing wait always gives the old value.
#define LAZY_CASE(program, name, ...) \
    CASE_IN(program, name, .env = ARGS("UMGUARD_SIM_SEED=lazy"), .where = ON_SIMULATOR, __VA_ARGS__)

#define SEVENS "value 7070707\ndone\n"
#define ZEROS "value 0\ndone\n"

// On each setup, the correct program is left alone, and the buggy one gets one report of this kind, with this title.
// Returns the last such run.
struct run expect_reported(const struct trial *trial, const char *kind, const char *title);

// The first of the buggy program's JSON records, which are left in scratch_path("records").
json_t *first_record(const struct trial *trial);
// Takes paths into the record, each followed by its value.
void expect_fields(json_t *record, const char *const *pairs);

// The gaps that the correct program has under `umguard run`, as JSON.
const char *gaps_of(const struct trial *trial);

#define TEST_REPORTED(program, name, kind, title, ...)                       \
    Test(program, name)                                                      \
    {                                                                        \
        expect_reported(LAZY_CASE(program, name, __VA_ARGS__), kind, title); \
    }
#define TEST_SILENT(program, name, ...)                        \
    Test(program, name)                                        \
    {                                                          \
        expect_correct(LAZY_CASE(program, name, __VA_ARGS__)); \
    }
