// A stand-in: see interop.h.
#pragma once

#include <stdint.h>

typedef uint32_t VdpDevice, VdpOutputSurface, VdpVideoSurface;
typedef int VdpGetProcAddress(VdpDevice device, uint32_t id, void **function);
