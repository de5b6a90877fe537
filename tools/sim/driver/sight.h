// What one kernel sees of managed memory. On a limited device, an allocation that it is given but whose attachment
// keeps it from the kernel's stream reads as zeros, and what is written there is lost. The kernel gets a view of the
// whole chunk, so a pointer to one block's end still works when it is also the start of a hidden neighbour.
#pragma once

#include "tools/sim/driver/pages.h"

struct stream;

struct sight {
    const void **hidden;
    size_t hidden_count;
    struct pages_view *views; // only while the kernel runs
    size_t view_count;
};

// At the launch, for each word of the arguments.
void sight_note(struct sight *sight, const void *word, const struct stream *stream);

// Just before the kernel runs.
void sight_open(struct sight *sight);

// As pages_reach and pages_program_address, for this kernel.
void *sight_reach(const struct sight *sight, const void *address);
const void *sight_program_address(const struct sight *sight, const void *reached);

void sight_clear(struct sight *sight);
