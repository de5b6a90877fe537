// Runs a script in programs/player.c, and reads what umguard has reported.
#pragma once

#include "script.h"
#include "tests/support/process.h"

enum { MOST_REPORTS = 512 };

struct report {
    enum { BETWEEN_STREAMS, WITHIN_BATCH, WITHIN_GRAPH } reason;
    int earlier, later; // sites
    int during;         // the step that was being taken
    int offset;         // of the first byte, in its allocation
};

struct playback {
    struct outcome outcome;
    const char *fault; // what is wrong with a record in itself, such as a Fix that names other streams; or NULL
    bool hidden_order; // the gap was counted
    int count;
    struct report reports[MOST_REPORTS];
    const char *description;
};

// The seed chooses the device, the gate and the simulation's schedule.
void play_script(struct playback *playback, const struct script *script, unsigned long seed, const char *options);

bool playback_has_values(const struct playback *playback, const struct memories *memories);
