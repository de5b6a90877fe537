// A launch into a stream that is already active changes no page, so it needs no lock. It only writes a line in its
// thread's *lane*. Whoever takes the guard's lock next closes every lane, and folds those launches into the model.
//
// So a lane is open only for as long as nothing but launches has happened, and what a locked launch has found out about
// its stream and its arguments still holds.
#pragma once

#include "shim/guard/work.h"

// These two are called without the lock, in a frame. The first returns false if the launch needs the lock. The second
// does if the lane was closed meanwhile: the work is then in flight, as after guard_begin_work.
bool lane_begin(struct flight *flight);
bool lane_end(const struct flight *flight);

// The rest need the lock.

// After lane_end has returned false.
void lane_hand_over(struct flight *flight);

// Before and after a launch that takes the lock: folds in the launches that are ordered before it.
void lanes_make_way(const struct stream *stream);

// Lets this thread repeat such a launch without the lock.
void lane_open(struct stream *stream, const struct submission *submission);

void lanes_close(void);

// At a thread's end, after lanes_close.
void lane_free(void);
