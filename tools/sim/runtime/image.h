// The kernels and variables that nvcc's generated code registers, loaded into the driver on first use. One lock of its
// own protects them.
#pragma once

#include "tools/sim/runtime/runtime.h"

// These two also enter the thread's context. `kernel` is a __global__ function's host address, or a cudaKernel_t.
cudaError_t image_function(const void *kernel, CUfunction *function);
cudaError_t image_variable(const void *symbol, char **address, size_t *size);

// As image_function, for the driver's calls that cannot take a library's kernel in place of a function.
cudaError_t image_context_function(const void *kernel, CUfunction *function);

// Of those that a kernel which image_function has found was compiled for, the one that suits the device.
int image_architecture(const void *kernel, int device_architecture);

// Modules die with their context, but the program goes on using their variables: they are loaded again when it is back.
void image_forget(CUcontext context);
cudaError_t image_restore(CUcontext context);
