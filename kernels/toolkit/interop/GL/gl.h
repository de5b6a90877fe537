// A stand-in: see interop.h.
#pragma once

typedef unsigned GLenum, GLuint;
