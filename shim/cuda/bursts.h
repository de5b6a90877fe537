// A patched kernel runs many times slower, so kernels=1 looks in *bursts*. During one, every module is patched and all
// work goes into a history: see guard/history.h. A burst lasts while the launches are wanted: those from a new site or
// one that has had an error, and others as the budget allows.
//
// Patching waits for the GPU, and footprints can be read only when their kernels are done. So both happen in a *pause*,
// in which no thread queues work and all earlier work has finished. The model is not told of that, so a pause hides no
// missing sync. Called without the guard's lock.
#pragma once

#include "shim/cuda/streams.h"
#include "shim/driver/sanitizer.h"

// The first burst begins with the program.
void bursts_start(const struct sanitizer *calls);

// Before the work takes off. It may begin or end a burst.
void bursts_before_work(const struct stream_ref *stream, struct submission *submission);

// These do nothing outside a burst. The first judges the history if that takes no wait. The second is for the end of a
// test, a context or the process, and waits for a while.
void bursts_after_sync(void);
void bursts_judge_now(void);
