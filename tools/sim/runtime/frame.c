#include "tools/sim/runtime/frame.h"

#include "tools/sim/runtime/translate.h"

#define FORMAT(name) cudaEglColorFormat##name

// The formats whose colour planes have half as many columns and rows as the first plane, or half as many columns.
static const cudaEglColorFormat formats_420[] = {FORMAT(YUV420Planar),
                                                 FORMAT(YUV420SemiPlanar),
                                                 FORMAT(YVU420SemiPlanar),
                                                 FORMAT(Y10V10U10_420SemiPlanar),
                                                 FORMAT(Y12V12U12_420SemiPlanar),
                                                 FORMAT(YUV420Planar_ER),
                                                 FORMAT(YUV420SemiPlanar_ER),
                                                 FORMAT(YVU420Planar_ER),
                                                 FORMAT(YVU420SemiPlanar_ER),
                                                 FORMAT(YVU420Planar),
                                                 FORMAT(YUV420SemiPlanar_2020),
                                                 FORMAT(YVU420SemiPlanar_2020),
                                                 FORMAT(YUV420Planar_2020),
                                                 FORMAT(YVU420Planar_2020),
                                                 FORMAT(YUV420SemiPlanar_709),
                                                 FORMAT(YVU420SemiPlanar_709),
                                                 FORMAT(YUV420Planar_709),
                                                 FORMAT(YVU420Planar_709),
                                                 FORMAT(Y10V10U10_420SemiPlanar_709),
                                                 FORMAT(Y10V10U10_420SemiPlanar_2020),
                                                 FORMAT(Y10V10U10_420SemiPlanar_ER),
                                                 FORMAT(Y10V10U10_420SemiPlanar_709_ER),
                                                 FORMAT(Y12V12U12_420SemiPlanar_ER),
                                                 FORMAT(Y12V12U12_420SemiPlanar_709_ER)};
static const cudaEglColorFormat formats_422[] = {FORMAT(YUV422Planar),
                                                 FORMAT(YUV422SemiPlanar),
                                                 FORMAT(YVU422SemiPlanar),
                                                 FORMAT(YUV422Planar_ER),
                                                 FORMAT(YUV422SemiPlanar_ER),
                                                 FORMAT(YVU422Planar_ER),
                                                 FORMAT(YVU422SemiPlanar_ER),
                                                 FORMAT(YVU422Planar),
                                                 FORMAT(Y10V10U10_422SemiPlanar_2020),
                                                 FORMAT(Y10V10U10_422SemiPlanar),
                                                 FORMAT(Y10V10U10_422SemiPlanar_709)};

static bool is_among(cudaEglColorFormat format, const cudaEglColorFormat *formats, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (formats[i] == format)
            return true;
    return false;
}

// With two planes, the second holds both colour components.
static cudaEglPlaneDesc colour_plane(cudaEglPlaneDesc plane, const CUeglFrame *frame)
{
    cudaEglColorFormat format = (cudaEglColorFormat)frame->eglColorFormat;
    bool half_rows = is_among(format, formats_420, sizeof formats_420 / sizeof *formats_420);
    bool half_columns = half_rows || is_among(format, formats_422, sizeof formats_422 / sizeof *formats_422);
    plane.numChannels = frame->planeCount == 2 ? 2 : 1;
    plane.width /= half_columns ? 2 : 1;
    plane.height /= half_rows ? 2 : 1;
    plane.pitch = plane.pitch * plane.numChannels / (half_columns ? 2 : 1);
    return plane;
}

void frame_from_driver(cudaEglFrame *to, const CUeglFrame *from)
{
    *to = (cudaEglFrame){.planeCount = from->planeCount,
                         .frameType = (cudaEglFrameType)from->frameType,
                         .eglColorFormat = (cudaEglColorFormat)from->eglColorFormat};
    cudaEglPlaneDesc first = {.width = from->width,
                              .height = from->height,
                              .depth = from->depth,
                              .pitch = from->pitch,
                              .numChannels = from->numChannels};
    for (unsigned i = 0; i < from->planeCount && i < CUDA_EGL_MAX_PLANES; i++) {
        cudaEglPlaneDesc plane = i ? colour_plane(first, from) : first;
        plane.channelDesc = translate_format_back(from->cuFormat, plane.numChannels);
        to->planeDesc[i] = plane;
        if (to->frameType == cudaEglFrameTypeArray)
            to->frame.pArray[i] = (cudaArray_t)from->frame.pArray[i];
        else
            to->frame.pPitch[i] =
                (struct cudaPitchedPtr){from->frame.pPitch[i], plane.pitch, plane.width, plane.height};
    }
}

cudaError_t frame_to_driver(CUeglFrame *to, const cudaEglFrame *from)
{
    REQUIRE(from->planeCount <= CUDA_EGL_MAX_PLANES);
    const cudaEglPlaneDesc *first = &from->planeDesc[0];
    *to = (CUeglFrame){.width = first->width,
                       .height = first->height,
                       .depth = first->depth,
                       .pitch = first->pitch,
                       .planeCount = from->planeCount,
                       .numChannels = first->numChannels,
                       .frameType = (CUeglFrameType)from->frameType,
                       .eglColorFormat = (CUeglColorFormat)from->eglColorFormat};
    for (unsigned i = 0; i < from->planeCount; i++) {
        if (from->frameType == cudaEglFrameTypeArray)
            to->frame.pArray[i] = (CUarray)from->frame.pArray[i];
        else
            to->frame.pPitch[i] = from->frame.pPitch[i].ptr;
    }
    unsigned channels;
    return translate_format(&first->channelDesc, &to->cuFormat, &channels);
}
