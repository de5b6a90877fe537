// PyTorch and BLAS split a call between the calling thread and a pool of worker threads, which have no Python frames.
// If the caller also touches, from the same library and against the same work and allocation, a worker's touch is
// counted as the caller's. This module owns a lock-free table of the callers' touches. It may run in a signal handler.
#pragma once

#include "shim/report/finding.h"
#include "shim/report/tally.h"

// Keeps the outcome for the workers, if the touch is a Python thread's.
void workers_note_caller(const struct finding *finding, struct site_outcome outcome);

// Call it after each cure: the memory is open again, so the next touch belongs to another call.
void workers_note_cure(void);

// If the touch may be a worker's, waits for the caller's touch and returns its outcome. Else the outcome is empty.
struct site_outcome workers_await_caller(const struct finding *finding);

// Runs a function that delays a report. The time that it takes does not count against a worker's wait.
void workers_run_delay(void (*delay)(void *), void *argument);

void workers_after_fork(void);
