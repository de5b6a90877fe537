// Random programs for the player, each fixed by its seed: threads, streams, events, attachments, callbacks and graphs.
// The generator knows nothing of verdicts. It knows only enough about order to vouch that a program has no race that
// a missing sync does not explain.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { PROGRAM_STEPS = 64 };

struct program_step {
    const char *text;
    bool in_capture; // no sync may follow it
    bool hidden;     // it gives a kernel memory that is attached where the kernel may not use it
    bool dropped;
};

// What a program may have besides the plain moves.
enum extra {
    EXTRA_LOCKS = 1, // callbacks take a lock, which the host holds around some touches
    EXTRA_LINKS = 2, // kernels reach memory through pointers in managed memory and in an uploaded table
    EXTRA_JUMPS = 4, // a signal's handler jumps out of launches, copies and syncs
    EXTRA_RUNS = 8,  // hundreds of launches follow each other
};

struct program {
    unsigned extras;
    struct program_step steps[PROGRAM_STEPS];
    int count;
    // Once each touch waits for the work that locks its memory, every read has one possible value.
    bool race_free;
    // It leans on a call that may or may not wait. A limited device traps no touch after one, so none is cured.
    bool doubtful;
};

struct program program_generate(uint64_t seed);
struct program program_generate_plain(uint64_t seed); // with no extras

// The trace, with each step's index as its verdict. `synced` puts a sync of the context after every step.
const char *program_text(const struct program *program, bool synced);
