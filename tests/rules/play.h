// Runs a trace in the player (see player/player.h), and splits its log into what happened at each step.
#pragma once

#include <stdbool.h>

#include "tests/support/process.h"

struct play {
    const char *trace;
    const char *player;     // a program in the build's tests/rules/; NULL for "player"
    const char *device;     // as in struct process
    const char *options;    // likewise
    const char *const *env; // likewise
};

struct logged_step {
    int number;
    bool inside;         // a callback, logged as it ran
    const char *text;    // the step without its verdict
    const char *verdict; // what followed "->", or ""
    const char *result;  // the value read or "error N", or NULL
    const char *output;  // all else that stderr got during the step: what umguard said
};

struct log {
    struct outcome outcome;
    struct logged_step *steps; // in the order in which they ran; a trace that finishes has a last step "end"
    size_t count;
    const struct logged_step *ended_in; // the last, unless callbacks ran and returned while that one waited
    const char **names; // "NAME HANDLE" for each stream and event, and "@N ID" for each thread, as they were made
    size_t name_count;
    const char *description; // how to run it again, and all that it printed
};

struct log play_run(const struct play *play);

// The last step that began.
const struct logged_step *log_last(const struct log *log);
bool log_finished(const struct log *log);

// For a trace whose verdicts are its steps' indices: " INDEX=VALUE" for each value read. They are in the order of the
// text, since callbacks in different streams may run in either order.
const char *log_values(const struct log *log);

// The signal that a simulated limited device kills with.
int device_signal(const char *device);

// Plays it in the simulation's order for that seed. Its description is added to `evidence`, and printed if `verbose`.
struct log play_seeded(struct play play, unsigned long seed, bool verbose, const char **evidence);
