// An EGL frame in the runtime's terms and in the driver's. The runtime describes every plane; the driver describes the
// first, and the others follow from the colour format.
#pragma once

#include <runtime_interop.h>

#include "tools/sim/runtime/runtime.h"

cudaError_t frame_to_driver(CUeglFrame *to, const cudaEglFrame *from);
void frame_from_driver(cudaEglFrame *to, const CUeglFrame *from);
