// Copies and fills: which side reaches each operand, what is refused, and how far the call waits.
#pragma once

#include "tools/sim/driver/order.h"

// Every copy is described as a 3D one. `async` is the form of the call, not a promise that it returns at once.
CUresult transfer_copy(struct stream *stream, const CUDA_MEMCPY3D *request, bool async);
CUresult transfer_fill(struct stream *stream, const CUDA_MEMSET_NODE_PARAMS *request, bool async);

// An asynchronous copy with attributes. In stream order it reads even a pageable source only when it runs.
CUresult transfer_copy_ordered(struct stream *stream, const CUDA_MEMCPY3D *request, CUmemcpySrcAccessOrder order);

// Gives the error that transfer_copy would.
CUresult transfer_check_copy(const struct stream *stream, const CUDA_MEMCPY3D *request);

// Readies the copy or fill of a graph node for a launch in the stream.
CUresult transfer_bind_node(struct task *task, const struct stream *stream);

// These run without the lock.
void transfer_run_copy(const struct copy_task *copy);
void transfer_run_fill(const struct fill_task *fill);
