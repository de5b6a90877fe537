// A stand-in: see interop.h.
#pragma once

typedef void *EGLImageKHR, *EGLStreamKHR, *EGLSyncKHR;
