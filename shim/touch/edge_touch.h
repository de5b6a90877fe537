// A legal touch of an edge (see guard/edges.h) must get in without hiding an illegal one:
// - A curing mode waits for the work, with a bound. It never single-steps, since a step opens the page to every thread,
//   and another thread could read a stale value meanwhile.
// - Report mode single-steps, a few times for each copy.
// After that the edge is left open until the copy ends.
//
// Unless it says otherwise, a function is called with the guard's lock held. All may run in a signal handler.
#pragma once

#include "shim/touch/wait.h"

// The work may itself be waiting for the touch, so a legal touch waits no longer than this.
#define EDGE_PATIENCE SECOND

// Lets in a legal touch that has faulted on a locked span, or rules that it waits first. After OUTCOME_STEP the page is
// open until edges_end_step.
enum outcome edges_pass(const struct fault *fault, const struct span *span, struct ruling *ruling);

// The same for a system call, which keeps its pages open while it lasts.
void edges_delay_call(struct ruling *ruling);

// After such a wait, if the work is still not done. False if the page cannot be opened.
bool edges_end_wait(const struct touch *page, uint64_t waited);

// Without the lock.
void edges_end_step(void);
