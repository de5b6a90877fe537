// A stand-in: see interop.h.
#pragma once

#include <stdint.h>

typedef int32_t EGLint;
