// The whole driver API: cuda.h, and the toolkit's headers for EGL, OpenGL and VDPAU. Those take a few types from the
// headers of these APIs. The folders beside this file stand in for them, so that no build needs a graphics package.
#include <cudaEGLTypedefs.h>
#include <cudaGLTypedefs.h>
#include <cudaTypedefs.h>
#include <cudaVDPAUTypedefs.h>
