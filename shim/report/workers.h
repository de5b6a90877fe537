// One missing sync before work that several threads share should be one site. So a worker thread's touch is counted as
// its caller's, if the caller touches too:
// - PyTorch and BLAS split a call between a Python thread and workers, which have no Python frames. The two must touch
//   from the same library, and against the same work and allocation.
// - An OpenMP region is started by the thread that queued the work. One sync must cure both touches.
// This module owns a lock-free table of the callers' touches. It may run in a signal handler.
#pragma once

#include "shim/report/finding.h"
#include "shim/report/tally.h"

// Whether the touch is in an OpenMP region, and the work was queued outside any. Reads no symbols.
bool workers_follow_launch(const struct finding *finding);

// Keeps the outcome for the workers, if the touch is a caller's.
void workers_note_caller(const struct finding *finding, struct site_outcome outcome);

// Call it after each cure: the memory is open again, so the next touch belongs to another call.
void workers_note_cure(void);

// If the touch may be a worker's, waits for the caller's touch and returns its outcome. Else the outcome is empty.
struct site_outcome workers_await_caller(const struct finding *finding);

// Runs a function that delays a report. The time that it takes does not count against a worker's wait.
void workers_run_delay(void (*delay)(void *), void *argument);

void workers_after_fork(void);
