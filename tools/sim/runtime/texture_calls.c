// The entry points for texture objects. Their descriptions have grown from release to release, so these read only the
// start of each, which all releases share.
#include <string.h>

#include "tools/sim/runtime/translate.h"

#define RESOURCE_KIND(name) __typeof__(((struct cudaResourceDesc *)NULL)->res.name) name

// The start of cudaResourceDesc.
struct resource {
    enum cudaResourceType resType;
    union {
        RESOURCE_KIND(array);
        RESOURCE_KIND(linear);
        RESOURCE_KIND(pitch2D);
    } res;
};

// The start of cudaTextureDesc.
struct sampling {
    enum cudaTextureAddressMode addressMode[3];
    enum cudaTextureFilterMode filterMode;
    enum cudaTextureReadMode readMode;
    int sRGB;
    float borderColor[4];
    int normalizedCoords;
};

static cudaError_t translate_resource(CUDA_RESOURCE_DESC *to, const struct resource *from)
{
    *to = (CUDA_RESOURCE_DESC){.resType = (CUresourcetype)from->resType};
    if (from->resType == cudaResourceTypeLinear) {
        to->res.linear.devPtr = (CUdeviceptr)from->res.linear.devPtr;
        to->res.linear.sizeInBytes = from->res.linear.sizeInBytes;
        return translate_format(&from->res.linear.desc, &to->res.linear.format, &to->res.linear.numChannels);
    }
    if (from->resType == cudaResourceTypePitch2D) {
        to->res.pitch2D.devPtr = (CUdeviceptr)from->res.pitch2D.devPtr;
        to->res.pitch2D.width = from->res.pitch2D.width;
        to->res.pitch2D.height = from->res.pitch2D.height;
        to->res.pitch2D.pitchInBytes = from->res.pitch2D.pitchInBytes;
        return translate_format(&from->res.pitch2D.desc, &to->res.pitch2D.format, &to->res.pitch2D.numChannels);
    }
    to->res.array.hArray = (CUarray)from->res.array.array;
    return cudaSuccess;
}

EXPORT_AS("cudaCreateTextureObject", create_texture,
          (cudaTextureObject_t * texture, const struct resource *resource, const struct sampling *sampling,
           const void *view))
{
    REQUIRE(resource && sampling);
    CUDA_RESOURCE_DESC driver_resource;
    TRY(translate_resource(&driver_resource, resource));
    CUDA_TEXTURE_DESC driver_sampling = {.filterMode = (CUfilter_mode)sampling->filterMode};
    for (int axis = 0; axis < 3; axis++)
        driver_sampling.addressMode[axis] = (CUaddress_mode)sampling->addressMode[axis];
    if (sampling->readMode == cudaReadModeElementType)
        driver_sampling.flags |= CU_TRSF_READ_AS_INTEGER;
    if (sampling->normalizedCoords)
        driver_sampling.flags |= CU_TRSF_NORMALIZED_COORDINATES;
    CUDA_RESOURCE_VIEW_DESC driver_view = {0};
    if (view)
        memcpy(&driver_view, view, offsetof(CUDA_RESOURCE_VIEW_DESC, reserved));
    FORWARD(cuTexObjectCreate, texture, &driver_resource, &driver_sampling, view ? &driver_view : NULL);
}

cudaError_t cudaDestroyTextureObject(cudaTextureObject_t texture)
{
    FORWARD(cuTexObjectDestroy, texture);
}
