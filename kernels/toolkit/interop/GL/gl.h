// A stand-in: see interop.h.
#pragma once

#define GL_VERSION 0x1F02 // on Arm, cuda_gl_interop.h wants this header included first, and tests for it so

typedef unsigned GLenum, GLuint;
