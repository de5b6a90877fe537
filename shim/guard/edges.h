// An *edge* is a page that is closed for the sake of some of its bytes, while the program may use the others: the first
// or last page of a copy, one with a gap between its rows, or one that __managed__ variables share.
//
// A legal touch of an edge must get in without hiding an illegal one:
// - A curing mode waits for the work, with a bound. It never single-steps, since a step opens the page to every thread,
//   and another thread could read a stale value meanwhile.
// - Report mode single-steps, a few times for each copy.
// After that the edge is left open until the copy ends.
//
// The kernel cannot wait or step. So the edges of an allocation are always open once it, or another process, may hold a
// pointer into it: see kept.c.
//
// Unless it says otherwise, a function is called with the guard's lock held. All may run in a signal handler.
#pragma once

#include "shim/guard/buffers.h"
#include "shim/guard/wait.h"

// The pages on which the claim leaves no byte to the program. Its other pages are edges.
struct extent edges_pages_covered(const struct claim_record *claim);

// Closes the pages of a claim that is new or renewed: those that it covers wholly, and its edges if they may close.
void edges_close(struct claim_record *claim);

// Samples those ends of a claim that are open.
void edges_sample(const struct claim_record *claim);

// From now on no edge of the buffer is closed.
void edges_open_for_good(struct buffer_record *buffer);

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
