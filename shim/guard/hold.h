// While a touch waits, a *hold* keeps back other threads' launches that would lock its memory again, so that the GPU
// drains and the touch gets its turn. A launch is held only for a while, because the awaited kernel may need it.
// As in records.h, a function needs the guard's lock unless its name begins with guard_.
#pragma once

#include "shim/guard/records.h"

// Starts or changes the calling thread's hold: on one stream, or with 0 on all that lock managed memory.
// `behind_callback`: some of the awaited work is.
void hold_begin(stream_id only, bool behind_callback);

// The hold lingers, so that the touch can be made. `waited` is how long the cure took, or 0 if it failed.
void hold_end(uint64_t waited);

// In the place of hold_end, for a cure that will go on once a signal has been handled.
void hold_interrupt(void);

// For how long some touch has been waiting for work behind a callback. 0 if none is.
uint64_t holds_behind_callback(void);

// One launch's place in the queue. Start it zeroed.
struct turn {
    uint64_t number;
    uint64_t delay;
    uint32_t round;
};

// Whether the launch must call guard_sleep_in_turn, and then ask again.
bool holds_delay(const struct stream *stream, struct turn *turn);
void guard_sleep_in_turn(const struct turn *turn);
