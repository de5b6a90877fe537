// The player's two kernels: PTX for a GPU, and the same in C for the simulated driver.
#pragma once

#include "objects.h"
#include "tools/sim/sim.h"

void kernels_load(struct context *context);

// One of the simulated driver's controls, or NULL with a real driver.
void *kernels_find_control(const char *name);

// A further kernel, which only the simulated driver has. Each of its parameters, two at most, is a word.
CUfunction kernels_simulate(const char *name, umguard_sim_body *body, size_t parameter_count);
