// Whose code a frame is, judged from its names. Keeps no state, and may run in a signal handler.
#pragma once

#include "shim/stack/symbols.h"

enum origin {
    ORIGIN_PROGRAM,
    ORIGIN_LIBRARY,      // installed packages, MPI, Thrust, Kokkos: shown, and blamed only if no frame is the program's
    ORIGIN_SYSTEM,       // libc and the languages' libraries: shown, but not blamed
    ORIGIN_CUDA_LIBRARY, // cuBLAS, cuDNN and the like: shown, but not blamed
    ORIGIN_RUNTIME,      // the CUDA runtime and driver
    ORIGIN_STUB,         // what nvcc writes for <<<>>>
    ORIGIN_WRAPPER,      // umguard, and libc's fortify wrappers
};

enum origin origin_of(const struct frame *frame);

// Whether the module, which may be NULL, is an OpenMP runtime.
bool origin_is_openmp(const char *module);

// Whether it is a native frame of a Python interpreter or of its built-in modules.
bool origin_is_interpreter(const struct frame *frame);

// Whether it is the part of an interpreter that runs Python code.
bool origin_is_python_loop(const struct frame *frame);
