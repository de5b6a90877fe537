// The files in this folder are compiled once for each major version of the runtime, always with CUDA 13's headers.
// RELEASE is that version's last CUDART_VERSION. `tools/ports old-cuda` holds the result against the older headers.
#pragma once

#include "tools/sim/runtime/translate.h"

#define MAJOR (RELEASE / 1000)

// CUDA 12 gave a call's new form a suffix. CUDA 13 dropped the old form, and gave its name to the new one.
#if MAJOR < 13
#define BEFORE_13(suffix) suffix
#else
#define BEFORE_13(suffix) ""
#endif
