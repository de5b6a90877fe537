// A query that happens to succeed is a sync, and so would hide a race from a program that asked only in passing, as
// PyTorch's pinned allocator does. A slower GPU would have said "not ready". So for a short while the modes that report
// say that too, where success would complete a copy that is being checked. A program that really waits asks again.
//
// Called without the guard's lock.
#pragma once

#include "shim/guard/records.h"

void luck_start(void);

// After the driver has said that the place is complete: whether the program should be told that it is not. `recorded`
// is when the event was recorded, or 0 for a stream.
bool guard_denies_luck(struct mark mark, uint64_t recorded);

// The program may have learnt that a place is complete, in a way that is no sync. It may now use the copies before it,
// and no later answer may contradict that.
void guard_note_known_place(struct mark mark);
