// What the program gets from EGL and OpenGL. Neither is there, so each image or buffer is new device memory.
#pragma once

#include "tools/sim/driver/base.h"

// The state of the resources changes at once. It is the caller who gives the call its place in a stream.
CUresult graphics_set_mapped(unsigned count, const CUgraphicsResource *handles, bool mapped);
