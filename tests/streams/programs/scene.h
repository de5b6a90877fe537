// What the directed cases share: two streams, a block of device memory, and kernels for the simulated driver that say
// which bytes they use.
#pragma once

#include "tests/support/programs/gpu.h"

enum { SIZE = 256 };

// The streams are non-blocking. The blocks have SIZE bytes, and start as zeros.
extern CUstream first, second;
extern CUdeviceptr block, other_block;

// Makes those, and runs a case. A case that returns has "done" printed after it.
int scene_run(const struct program_case *cases, size_t count, int argc, char **argv);

// Makes the second stream wait for all that the first has been given.
void wait_for_first(void);
// The same, if gpu_with_sync.
void missing_wait(void);

// Downloads a word in the stream, and syncs only that.
unsigned fetch(CUstream stream, CUdeviceptr address);

// Each launches a kernel, whose name is the function's with "_kernel". The first writes sevens.
void write_bytes(CUstream stream, CUdeviceptr start, size_t size);
void read_bytes(CUstream stream, CUdeviceptr start, size_t size);
void add_atomically(CUstream stream, CUdeviceptr counter);
void await_flag(CUstream stream, CUdeviceptr flag);
