// Running the command, and judging what it did.
#pragma once

#include <criterion/criterion.h>
#include <jansson.h>
#include <string.h>

#include "tests/support/process.h"

#define UMGUARD build_path("umguard")
#define PUPPET build_path("tests/command/puppet")
#define TOUCHER build_path("tests/command/toucher")

#define RUN(...) process_run(&(struct process){.argv = ARGS(__VA_ARGS__)})
#define RUN_ON(device_, ...) process_run(&(struct process){.argv = ARGS(__VA_ARGS__), .device = (device_)})
#define RUN_WITH(env_, ...) process_run(&(struct process){.argv = ARGS(__VA_ARGS__), .env = (env_)})

#define EXPECT_STATUS(outcome, wanted)                                                                         \
    cr_assert_eq((outcome).status, wanted, "status %d, signal %d, wanted status %d\nstdout:\n%s\nstderr:\n%s", \
                 (outcome).status, (outcome).signal, wanted, (outcome).out, (outcome).err)
#define EXPECT_IN(text, part) cr_assert(strstr(text, part), "'%s' is not in:\n%s", part, text)
#define EXPECT_NOT_IN(text, part) cr_assert(!strstr(text, part), "'%s' is in:\n%s", part, text)

// A full device: the real GPU if the tests were asked to use it.
const char *full_device(void);

// Skips the test, saying why.
void need_program(const char *name);

// Runs a shell script, which must succeed, with the further arguments as $1 and so on.
#define SHELL(script, ...) succeed(ARGS("sh", "-ec", script, "sh", __VA_ARGS__))
char *succeed(const char *const *argv);

// Returns the file's path, in the test's scratch folder.
const char *scratch_file(const char *name, const char *content);

// "NAME:LINE" for the line of programs/NAME whose comment begins with `mark`.
const char *marked_place(const char *name, const char *mark);

json_t *parse_json(const char *text);

// The value at a path such as "devices.0.level", as text: a string as it is, anything else as JSON.
const char *json_at(json_t *value, const char *path);
