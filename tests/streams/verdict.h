// Compares what umguard has reported of a script with the oracle, pair by pair.
#pragma once

#include "playback.h"

struct verdict {
    const char *fault; // NULL if the two agree
    int excused;       // races that were rightly left to the gap hidden-order
    bool has_values;   // the cures left nothing to chance, so the values were compared
};

struct verdict verdict_on(const struct script *script, const struct playback *playback, bool kernels_seen);
