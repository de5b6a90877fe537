// What is known of PyTorch's allocators. They hand a block out again only once an event behind its last copy is
// complete, and take another block if it is not. So neither their queries nor a new tensor's first writes count on any
// sync.
#pragma once

#include "tools/umguard/syncs/syncs.h"

// Each takes a stack, which may be NULL.
bool torch_allocator_polls(const json_t *stack);
bool torch_fills_new_tensor(const json_t *stack);
