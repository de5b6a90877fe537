// The runtime's descriptions of formats, copies and launches, in the driver's terms.
#pragma once

#include "tools/sim/runtime/runtime.h"

// Each of a copy's ends is an array, or else pitched memory. All of x is in bytes.
struct copy_end {
    cudaArray_const_t array;
    const void *start;
    size_t pitch, rows;
    struct cudaPos at;
};

cudaError_t translate_format(const struct cudaChannelFormatDesc *description, CUarray_format *format,
                             unsigned *channels);
struct cudaChannelFormatDesc translate_format_back(CUarray_format format, unsigned channels);
cudaError_t translate_array(cudaArray_const_t array, size_t *element_size, size_t *width);
cudaError_t translate_copy(CUDA_MEMCPY3D *copy, struct copy_end to, struct copy_end from, struct cudaExtent bytes,
                           enum cudaMemcpyKind kind);
cudaError_t translate_copy_3d(CUDA_MEMCPY3D *copy, const struct cudaMemcpy3DParms *request);

// Also enters the thread's context.
cudaError_t translate_launch(CUDA_KERNEL_NODE_PARAMS *launch, const struct cudaKernelNodeParams *request);

static inline CUmemLocation translate_location(struct cudaMemLocation location)
{
    return (CUmemLocation){(CUmemLocationType)location.type, location.id};
}

// For drivers that predate CUmemLocation.
static inline CUdevice translate_location_to_device(struct cudaMemLocation location)
{
    return location.type == cudaMemLocationTypeDevice ? location.id : CU_DEVICE_CPU;
}
