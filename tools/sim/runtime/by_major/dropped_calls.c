// The entry points that CUDA 13 no longer has.
#include "tools/sim/runtime/by_major/major.h"
#include "tools/sim/unsupported.h"

#if MAJOR <= 12
UNDECLARED(cudaError_t, cudaThreadSynchronize, (void))
{
    return cudaDeviceSynchronize();
}

UNDECLARED(cudaError_t, cudaThreadExit, (void))
{
    return cudaDeviceReset();
}

UNSUPPORTED(runtime, cudaLaunchCooperativeKernelMultiDevice)
UNSUPPORTED(runtime, cudaSetDoubleForDevice)
UNSUPPORTED(runtime, cudaSetDoubleForHost)
UNSUPPORTED(runtime, cudaThreadGetCacheConfig)
UNSUPPORTED(runtime, cudaThreadGetLimit)
UNSUPPORTED(runtime, cudaThreadSetCacheConfig)
UNSUPPORTED(runtime, cudaThreadSetLimit)
#endif

#if MAJOR == 11 || MAJOR == 12
UNSUPPORTED(runtime, cudaSignalExternalSemaphoresAsync_v2)
UNSUPPORTED(runtime, cudaSignalExternalSemaphoresAsync_v2_ptsz)
UNSUPPORTED(runtime, cudaWaitExternalSemaphoresAsync_v2)
UNSUPPORTED(runtime, cudaWaitExternalSemaphoresAsync_v2_ptsz)
#endif

#if MAJOR == 12
UNSUPPORTED(runtime, cudaGraphAddNode_v2)
UNSUPPORTED(runtime, cudaGraphGetEdges_v2)
UNSUPPORTED(runtime, cudaGraphNodeGetDependencies_v2)
UNSUPPORTED(runtime, cudaGraphNodeGetDependentNodes_v2)
UNSUPPORTED(runtime, cudaGraphRemoveDependencies_v2)
UNSUPPORTED(runtime, cudaStreamUpdateCaptureDependencies_v2)
UNSUPPORTED(runtime, cudaStreamUpdateCaptureDependencies_v2_ptsz)
#endif

#if MAJOR == 11
UNSUPPORTED(runtime, cudaGetTextureObjectTextureDesc_v2)
#endif

#if MAJOR <= 11
UNDECLARED(cudaError_t, cudaProfilerInitialize, (const char *settings_path, const char *output_path, int format))
{
    FORWARD(set_up_profiler, settings_path, output_path, format);
}

// ---- Texture and surface references ----
// Only GPU code can read through a reference, and none runs. So a binding is checked, and need not be kept.

UNDECLARED(void, __cudaRegisterTexture, (void))
{
}

UNDECLARED(void, __cudaRegisterSurface, (void))
{
}

#define FORMAT const struct cudaChannelFormatDesc *format

static cudaError_t enter_texture(const void *reference)
{
    TRY(runtime_enter());
    return runtime_note(reference ? cudaSuccess : cudaErrorInvalidTexture);
}

// The simulated driver's textures can start at any address, so a fetch needs no offset.
UNDECLARED(cudaError_t, cudaGetTextureAlignmentOffset, (size_t * offset, const void *reference))
{
    TRY(enter_texture(reference));
    REQUIRE(offset);
    *offset = 0;
    return cudaSuccess;
}

UNDECLARED(cudaError_t, cudaBindTexture,
           (size_t * offset, const void *reference, const void *address, FORMAT, UNUSED size_t size))
{
    TRY(enter_texture(reference));
    REQUIRE(address && format);
    return offset ? cudaGetTextureAlignmentOffset(offset, reference) : cudaSuccess;
}

UNDECLARED(cudaError_t, cudaBindTexture2D,
           (size_t * offset, const void *reference, const void *address, FORMAT, size_t width, size_t height,
            size_t pitch))
{
    REQUIRE(width && height && pitch >= width);
    return cudaBindTexture(offset, reference, address, format, pitch * height);
}

UNDECLARED(cudaError_t, cudaBindTextureToArray, (const void *reference, cudaArray_const_t array, FORMAT))
{
    TRY(enter_texture(reference));
    REQUIRE(format);
    size_t element_size, width;
    return translate_array(array, &element_size, &width);
}

UNDECLARED(cudaError_t, cudaBindSurfaceToArray, (const void *reference, cudaArray_const_t array, FORMAT))
{
    TRY(reference ? cudaSuccess : cudaErrorInvalidSurface);
    return cudaBindTextureToArray(reference, array, format);
}

UNDECLARED(cudaError_t, cudaUnbindTexture, (const void *reference))
{
    return enter_texture(reference);
}

// The host's variable is the reference itself.
UNDECLARED(cudaError_t, cudaGetTextureReference, (const void **reference, const void *variable))
{
    TRY(enter_texture(variable));
    REQUIRE(reference);
    *reference = variable;
    return cudaSuccess;
}

UNDECLARED(cudaError_t, cudaGetSurfaceReference, (const void **reference, const void *variable))
{
    TRY(variable ? cudaSuccess : cudaErrorInvalidSurface);
    return cudaGetTextureReference(reference, variable);
}

UNSUPPORTED(runtime, cudaBindTextureToMipmappedArray)
#endif
