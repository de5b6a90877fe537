// Rations the checks that cost too much to make every time, so that they take a set share of the run. Plain data: the
// caller provides the locking, and all of it may run in a signal handler.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { BUDGET_SITES = 1024 };

// Times are in nanoseconds.
struct budget {
    double share; // of the time since `start`; infinite if nothing is rationed
    uint64_t start, spent;
    uint64_t typical_cost;
    uint64_t random;
    uint32_t checks[BUDGET_SITES], most_checks; // granted so far, by the hash of their site
};

void budget_start(struct budget *budget, double percent, uint64_t now);

// Whether to make a check now. `site` is any word that stands for its place in the program.
bool budget_grants(struct budget *budget, uintptr_t site, uint64_t now);

// Whether the time in which every check is made has been spent.
bool budget_in_force(const struct budget *budget);

void budget_charge(struct budget *budget, uint64_t cost);
