// A stream's waits for a value in memory, and its writes of one. Neither is work, and a wait is no edge: the program
// learns nothing from it about the stream that wrote the value.
#pragma once

#include "tools/sim/driver/base.h"

struct context;
struct stream;

struct value_task {
    CUdeviceptr address;
    size_t size; // 4 or 8
    uint64_t value;
    unsigned flags;
};

CUresult value_queue_wait(struct stream *stream, struct value_task wait);
CUresult value_queue_write(struct stream *stream, struct value_task write);

// Whether the wait is over. It also ends when the context has failed, and fails the context if the memory is gone.
bool value_wait_is_over(const struct value_task *wait, struct context *context);

// Runs without the lock.
CUresult value_run_write(const struct value_task *write);
