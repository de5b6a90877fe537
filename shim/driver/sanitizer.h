// NVIDIA's Sanitizer API, which only kernels=1 loads. It is not umguard's to ship, so it is searched for.
#pragma once

#include <stdbool.h>

#include "shim/base/text.h"
#include "shim/driver/sanitizer_abi.h"

#define SANITIZER_REMEDY                                                                                            \
    "Install NVIDIA's Sanitizer API 13.5 or later, with 'pip install -U nvidia-cuda-sanitizer-api' or a CUDA Toolkit, " \
    "or name its file with sanitizer_path"

struct sanitizer {
#define MEMBER(member, symbol, parameters) san_result(*member) parameters;
    SANITIZER_CALLS(MEMBER)
#undef MEMBER
};

// Loads the library for good. `path` is the user's choice of a file or a folder, or "". On failure it appends the cause
// and the remedy to `problem`. It takes the loader's lock.
bool sanitizer_load(struct sanitizer *calls, const char *path, struct text *problem);
