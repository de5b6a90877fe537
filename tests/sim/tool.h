// Lets a scenario act as a tool that uses the Sanitizer API.
#pragma once

#include "shim/driver/sanitizer_abi.h"
#include "tests/sim/scenario.h"

extern struct sanitizer_calls {
#define MEMBER(member, symbol, parameters) san_result(*member) parameters; // NOLINT(bugprone-macro-parentheses)
    SANITIZER_CALLS(MEMBER)
#undef MEMBER
    san_result (*leave)(void *subscriber);
} sanitizer;

// Fills in `sanitizer`. A call that the library lacks is NULL.
void tool_load(void);

// Also loads the library, and enables every callback that is simulated. Returns the subscriber.
void *tool_subscribe(san_callback *callback);

void tool_patch(CUcontext owner, CUmodule patched);

// NULL unless the callback is for a launch or for a node.
const struct san_launch *tool_launch_of(int domain, const void *details);

CUlibrary library(void);
CUfunction library_kernel(CUlibrary owner, const char *name);
