// The turn is a lock with a time limit, held while a thread reads symbols or prints a report. It makes sure that debug
// information is read only once, and that no thread exits or aborts in the middle of another's report. It protects no
// data, so a thread whose wait runs out goes ahead. It does not nest. All of this may run in a signal handler.
#pragma once

#include <stdbool.h>

#include "shim/base/shield.h"
#include "shim/stack/frames.h"

// Enough to read a large program's debug information.
enum { TURN_PATIENCE_MS = 10000 };

struct shield turn_take(void);
void turn_give(const struct shield *shield);
bool turn_is_taken(void);
void turn_after_fork(void);

// Like frames_of, but takes the turn if the symbols have yet to be read.
struct frames turn_frames_of(const struct stack *stack);
