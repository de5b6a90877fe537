// The entry points for EGL, and for OpenGL's buffers. None has a per-thread form.
#include "tools/sim/runtime/frame.h"

cudaError_t cudaGLSetGLDevice(int device)
{
    return cudaSetDevice(device);
}

cudaError_t cudaGraphicsGLRegisterBuffer(cudaGraphicsResource_t *resource, GLuint buffer, unsigned flags)
{
    FORWARD(cuGraphicsGLRegisterBuffer, (CUgraphicsResource *)resource, buffer, flags);
}

cudaError_t cudaGraphicsEGLRegisterImage(cudaGraphicsResource_t *resource, EGLImageKHR image, unsigned flags)
{
    FORWARD(cuGraphicsEGLRegisterImage, (CUgraphicsResource *)resource, image, flags);
}

cudaError_t cudaGraphicsUnregisterResource(cudaGraphicsResource_t resource)
{
    FORWARD(cuGraphicsUnregisterResource, (CUgraphicsResource)resource);
}

cudaError_t cudaGraphicsResourceSetMapFlags(cudaGraphicsResource_t resource, unsigned flags)
{
    FORWARD(cuGraphicsResourceSetMapFlags, (CUgraphicsResource)resource, flags);
}

cudaError_t cudaGraphicsMapResources(int count, cudaGraphicsResource_t *resources, cudaStream_t stream)
{
    REQUIRE(count > 0);
    FORWARD(cuGraphicsMapResources, (unsigned)count, (CUgraphicsResource *)resources, stream);
}

cudaError_t cudaGraphicsUnmapResources(int count, cudaGraphicsResource_t *resources, cudaStream_t stream)
{
    REQUIRE(count > 0);
    FORWARD(cuGraphicsUnmapResources, (unsigned)count, (CUgraphicsResource *)resources, stream);
}

cudaError_t cudaGraphicsResourceGetMappedPointer(void **address, size_t *size, cudaGraphicsResource_t resource)
{
    size_t unwanted;
    FORWARD(cuGraphicsResourceGetMappedPointer, (CUdeviceptr *)address, size ? size : &unwanted,
            (CUgraphicsResource)resource);
}

cudaError_t cudaGraphicsResourceGetMappedEglFrame(cudaEglFrame *frame, cudaGraphicsResource_t resource, unsigned index,
                                                  unsigned level)
{
    TRY(runtime_enter());
    REQUIRE(frame);
    CUeglFrame mapped = {0};
    TRY(DRIVER(cuGraphicsResourceGetMappedEglFrame, &mapped, (CUgraphicsResource)resource, index, level));
    frame_from_driver(frame, &mapped);
    return cudaSuccess;
}

cudaError_t cudaEventCreateFromEGLSync(cudaEvent_t *event, EGLSyncKHR sync, unsigned flags)
{
    FORWARD(cuEventCreateFromEGLSync, event, sync, flags);
}

cudaError_t cudaEGLStreamConsumerConnect(cudaEglStreamConnection *connection, EGLStreamKHR frames)
{
    FORWARD(cuEGLStreamConsumerConnect, connection, frames);
}

cudaError_t cudaEGLStreamConsumerConnectWithFlags(cudaEglStreamConnection *connection, EGLStreamKHR frames,
                                                  unsigned flags)
{
    FORWARD(cuEGLStreamConsumerConnectWithFlags, connection, frames, flags);
}

cudaError_t cudaEGLStreamConsumerDisconnect(cudaEglStreamConnection *connection)
{
    FORWARD(cuEGLStreamConsumerDisconnect, connection);
}

cudaError_t cudaEGLStreamConsumerAcquireFrame(cudaEglStreamConnection *connection, cudaGraphicsResource_t *resource,
                                              cudaStream_t *stream, unsigned timeout)
{
    FORWARD(cuEGLStreamConsumerAcquireFrame, connection, (CUgraphicsResource *)resource, stream, timeout);
}

cudaError_t cudaEGLStreamConsumerReleaseFrame(cudaEglStreamConnection *connection, cudaGraphicsResource_t resource,
                                              cudaStream_t *stream)
{
    FORWARD(cuEGLStreamConsumerReleaseFrame, connection, (CUgraphicsResource)resource, stream);
}

cudaError_t cudaEGLStreamProducerConnect(cudaEglStreamConnection *connection, EGLStreamKHR frames, EGLint width,
                                         EGLint height)
{
    FORWARD(cuEGLStreamProducerConnect, connection, frames, width, height);
}

cudaError_t cudaEGLStreamProducerDisconnect(cudaEglStreamConnection *connection)
{
    FORWARD(cuEGLStreamProducerDisconnect, connection);
}

cudaError_t cudaEGLStreamProducerPresentFrame(cudaEglStreamConnection *connection, cudaEglFrame frame,
                                              cudaStream_t *stream)
{
    CUeglFrame presented;
    TRY(frame_to_driver(&presented, &frame));
    FORWARD(cuEGLStreamProducerPresentFrame, connection, presented, stream);
}

cudaError_t cudaEGLStreamProducerReturnFrame(cudaEglStreamConnection *connection, cudaEglFrame *frame,
                                             cudaStream_t *stream)
{
    TRY(runtime_enter());
    REQUIRE(frame);
    CUeglFrame returned = {0};
    TRY(DRIVER(cuEGLStreamProducerReturnFrame, connection, &returned, stream));
    frame_from_driver(frame, &returned);
    return cudaSuccess;
}
