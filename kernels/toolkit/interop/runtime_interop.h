// The whole runtime API, as interop.h is for the driver's.
#include <GL/gl.h>
#include <cuda_egl_interop.h>
#include <cuda_gl_interop.h>
#include <cuda_runtime_api.h>
#include <cuda_vdpau_interop.h>
