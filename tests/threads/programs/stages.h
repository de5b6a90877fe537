// What the programs share whose threads take turns: a managed word, and a stage that one thread waits for another to
// reach.
#pragma once

#include <stdatomic.h>

#include "tests/support/programs/gpu.h"

// How long a case that depends on chance keeps trying.
#define TRYING_SECONDS 0.4

static word *managed;
static atomic_int stage;

static inline void start(void)
{
    gpu_start();
    managed = gpu_managed(256);
    *managed = 0;
}

static inline void await_stage(int awaited)
{
    while (stage < awaited)
        sleep_ms(1);
}
