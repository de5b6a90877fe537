"""Reads CuPy's managed memory through a NumPy view while a kernel is still to write it."""

import ctypes
import os

import cupy
import numpy

cupy.cuda.set_allocator(cupy.cuda.MemoryPool(cupy.cuda.malloc_managed).malloc)

fill_late = cupy.RawKernel(
    r"""
    extern "C" __global__ void fill_late(int *values)
    {
        long long start = clock64();
        while (clock64() - start < 100000000)
            continue;
        values[threadIdx.x] = threadIdx.x + 1;
    }
    """,
    "fill_late",
)

values = cupy.zeros(256, dtype=cupy.int32)
view = numpy.ctypeslib.as_array((ctypes.c_int32 * values.size).from_address(values.data.ptr))
cupy.cuda.Device().synchronize()

fill_late((1,), (values.size,), (values,))
if "WITH_SYNC" in os.environ:
    cupy.cuda.Device().synchronize()
print("sum", int(view.sum()))
