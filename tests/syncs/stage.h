// What the programs of scenes share. A scene is a small program, and each sync in it ends in a comment with its right
// verdict:
//
//   needed REASON [+N]   N lines from here is the access that depends on it
//   unsure REASON [+N]   the same, where umguard cannot tell
//   , stream legacy|-N   a sync of that stream, or of the one that is used N lines from here, would do
//   , clock              a timing may depend on it
#pragma once

#include <semaphore.h>

#include "tests/syncs/gpu.h"

enum { SIZE = 64 << 10 };

#define MIX(stream, to) LAUNCH(gpu_mix, stream, to, to)
#define READ(pointer) ((void)*(volatile uint64_t *)(pointer))

extern uint64_t *managed, *pinned, *device;
extern CUstream left, right; // neither is ordered with any other
extern sem_t ready;

struct scene {
    const char *name;
    void (*play)(void);
};

// clang-format off
#define SCENE(name) {#name, name}
// clang-format on

// Starts the GPU, and makes all of the above.
void stage_set(void);

// Plays the scene that the arguments name, and returns the exit status. The list ends in a scene with no name.
int stage_play(const struct scene *scenes, int argc, char **argv);
