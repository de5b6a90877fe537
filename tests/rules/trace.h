// A test that is one trace, in the player's language (player/player.h), with the verdict of each step after "->":
//
//   legal         or no verdict: umguard says nothing, even with strict=1
//   illegal       kills the bare program on a limited device; reported, and cured unless it is in a callback
//   unspecified   harmless on the simulated limited devices; elsewhere waited for, and reported with strict=1
//   freed         a use after free: reported, and a crash everywhere
//   refused       a limited device returns an error; elsewhere a warning, or an error with strict=1
//   refused-hint  the same, but mode=sync makes it succeed on a limited device
//
// A site is reported once, and all of the player's reads are one site. So a trace has one touch that is not legal,
// and a second refusal of the same call is marked "again".
//
// Every trace starts with the GPU idle and a Global allocation g that holds 0. It runs under each device and gate:
// bare, in report mode with and without strict=1, and in sync mode.
#pragma once

#include <criterion/criterion.h>

#include "tests/support/process.h"

struct trace {
    const char *steps;
    const char *const *says;  // found in the report, where there is one
    const char *const *omits; // not found in it
    const char *const *env;   // settings for the simulated driver
    bool per_thread;          // played by a build in which the null handle is the per-thread stream
    bool full_device;         // a limited one cannot run it
    bool simulated;           // it has steps that only the simulated driver can play
    bool variables;
    bool second_gpu;
    bool managed_pool;
    bool batch_hint;
};

void trace_check(const struct trace *trace);

#define TRACE(suite, name, ...)                             \
    Test(suite, name)                                       \
    {                                                       \
        trace_check(&(struct trace){.steps = __VA_ARGS__}); \
    }
