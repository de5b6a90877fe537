// The answers of umguard.h. Called without any lock.
#pragma once

#include "shim/guard/observe.h"

#define UMGUARD_LIBRARY
#include "shim/include/umguard.h"

struct answer {
    uintptr_t address;
    struct umguard_info info;
    struct finding finding; // what umguard would report of a touch now
};

// Fills in the answer. False if the address is not in a managed allocation that the guard knows.
bool where_managed(struct answer *answer);

void where_print(struct answer *answer);
