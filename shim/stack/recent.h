// The stack of a hooked call, fast enough for every launch. A loop makes its calls from the same stacks again and
// again. So this module remembers in which words each stack had its return addresses, and compares those words instead
// of unwinding. Its table is lock-free, and recent_stack may run in a signal handler.
#pragma once

#include "shim/stack/stack.h"

// The result of trace_capture and stack_keep, where `caller` is a hook's return address.
const struct stack *recent_stack(uintptr_t caller);
