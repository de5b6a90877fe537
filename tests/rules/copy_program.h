// Random programs that copy to and from pinned blocks which share pages, and touch bytes in and beside those copies.
// The oracle judges each touch. No two copies race, so once every touch waits as it must, each value is fixed.
//
// Some programs also jump out of calls, make long runs of launches, or learn of copies from a kernel's flag. None has
// callbacks: the start of one is a sync, and the schedule decides when that is.
#pragma once

#include <stdbool.h>

#include "player/bytes.h"

enum { COPY_PROGRAM_STEPS = 96 };
enum effect { EFFECT_NONE, EFFECT_UPLOAD, EFFECT_DOWNLOAD, EFFECT_LOAD, EFFECT_STORE, EFFECT_READ_SINK };

struct copy_step {
    const char *text;
    enum effect effect;
    int block;
    struct layout layout; // of a touch too
    size_t operand;       // the device's offset, or the byte that is stored
    bool illegal;
    bool beside; // legal, but not for the bytes just before or after it
};

struct copy_program {
    struct copy_step steps[COPY_PROGRAM_STEPS];
    int count;
};

// Which illegal touches stay in a trace: one of these, or the index of the only one.
enum { KEEP_NONE = -1, KEEP_ALL = -2 };

void copy_program_generate(struct copy_program *program, uint64_t seed);

// The trace, with each step's index as its verdict.
const char *copy_program_text(const struct copy_program *program, int keep);

// What log_values gives if each step is over before the next begins.
const char *copy_program_values(const struct copy_program *program, int keep);
