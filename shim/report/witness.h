// The *witness* is how `umguard run` learns about all the processes under it, even one that crashes or whose status a
// shell drops. It is shared memory, to which each process adds its counts as it goes. So it needs no disk, no
// descriptor and no lock.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "shim/report/gaps.h"

// Holds "ID.TOKEN" in hexadecimal for each `umguard run` around the process, innermost first and split by colons.
#define WITNESS_VARIABLE "UMGUARD_WITNESS"

// The counters from 0 are those of enum gap.
enum counter {
    COUNTER_LAUNCHES = GAP_COUNT,
    COUNTER_COPIES,
    COUNTER_ALLOCATIONS,
    COUNTER_ERRORS,
    COUNTER_FAILURES, // errors that should fail the run
    COUNTER_WARNINGS,
    COUNTER_SUPPRESSED,

    // These count processes.
    COUNTER_CALLED,   // that have called the driver
    COUNTER_STARTED,  // that have got a context from it
    COUNTER_GATELESS, // in which nothing can close any memory that is watched
    COUNTER_LOST,     // that have warned of lost coverage
    COUNTER_REFUSALS, // that have ended because kernels=1 cannot run
    COUNTER_COUNT,
};

enum { WITNESS_ROWS = 64, WITNESS_SITES = 1024, WITNESS_TEXT = 240 };

struct witness {
    // A process adds to the row that its pid picks, so that processes seldom contend.
    struct {
        _Alignas(128) atomic_ulong counts[COUNTER_COUNT];
    } rows[WITNESS_ROWS];

    uint64_t token; // tells it from other memory that has the same id, as on another machine

    // Where each gap first was. The process that takes one writes it.
    struct {
        atomic_bool taken;
        char text[WITNESS_TEXT];
    } places[GAP_COUNT];

    // A hash table of the sites that have had errors. The process that sets the id writes the summary.
    struct witness_site {
        _Atomic uint64_t id;
        atomic_ulong count;
        char summary[WITNESS_TEXT];
    } sites[WITNESS_SITES];
};
