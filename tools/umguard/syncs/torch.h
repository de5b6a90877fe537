// What is known of PyTorch's allocators. When a block is freed, they record an event in each stream that has copied it.
// They hand it out again only once those are complete, and take another block until then. So neither their queries nor
// a new tensor's first writes count on any sync.
#pragma once

#include "tools/umguard/syncs/syncs.h"

// Each takes a stack, which may be NULL.
bool torch_allocator_polls(const json_t *stack);
bool torch_fills_new_tensor(const json_t *stack);
