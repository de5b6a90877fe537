// Usage: handovers NAME. Scenes, as in stage.h, that hand a frame or memory to or from another API. They run on the
// simulated driver alone, which takes any value for an object of EGL or OpenGL.
#include <interop.h>
#include <stdlib.h>

#include "tests/syncs/stage.h"

#define EGL_OBJECT ((void *)1)

enum { FRAMES = 3, GL_BUFFER = 1 };

static uint64_t *pixels_of(CUgraphicsResource resource)
{
    CUeglFrame frame;
    MUST(cuGraphicsResourceGetMappedEglFrame(&frame, resource, 0, 0));
    return frame.frame.pPitch[0];
}

static uint64_t *bytes_of(CUgraphicsResource resource)
{
    CUdeviceptr address;
    size_t size;
    MUST(cuGraphicsResourceGetMappedPointer(&address, &size, resource));
    return (uint64_t *)address;
}

// As the runtime finds the driver's functions, in a program that is built for per-thread default streams.
static void *look_up(const char *name, int version)
{
    void *function;
    MUST(cuGetProcAddress(name, &function, version, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, NULL));
    if (!function)
        abort();
    return function;
}

#define LOOK_UP(name, version) ((PFN_##name##_v##version)look_up(#name, version))

static void image_for_each_frame(void)
{
    for (int i = 0; i < FRAMES; i++) {
        CUgraphicsResource image;
        MUST(cuGraphicsEGLRegisterImage(&image, EGL_OBJECT, 0));
        MUST(cuCtxSynchronize()); // removable
        MIX(0, pixels_of(image));
        MUST(cuCtxSynchronize()); // unsure shared -3
        MUST(cuGraphicsUnregisterResource(image));
    }
    MUST(cuCtxSynchronize()); // removable
}

// No call shows when a frame goes on to the encoder.
static void image_registered_once(void)
{
    CUgraphicsResource image;
    MUST(cuGraphicsEGLRegisterImage(&image, EGL_OBJECT, 0));
    for (int i = 0; i < FRAMES; i++) {
        MIX(left, pixels_of(image));
        MUST(cuStreamSynchronize(left)); // unsure shared -3
    }
    MUST(cuCtxSynchronize()); // removable
}

static void image_through_the_runtime(void)
{
    CUgraphicsResource image;
    CUeglFrame frame;
    MUST(LOOK_UP(cuGraphicsEGLRegisterImage, 7000)(&image, EGL_OBJECT, 0));
    MUST(LOOK_UP(cuGraphicsResourceGetMappedEglFrame, 7000)(&frame, image, 0, 0));
    for (int i = 0; i < FRAMES; i++) {
        MIX(left, frame.frame.pPitch[0]);
        MUST(cuStreamSynchronize(left)); // unsure shared -4
    }
    MUST(cuCtxSynchronize()); // removable
}

static void event_from_egl(void)
{
    CUevent drawn;
    MUST(cuEventCreateFromEGLSync(&drawn, EGL_OBJECT, 0));
    MUST(cuEventSynchronize(drawn)); // unsure shared -1
    MUST(cuStreamWaitEvent(left, drawn, 0));
    MUST(cuStreamSynchronize(left)); // unsure shared -3
    MUST(cuStreamSynchronize(left)); // removable
}

static void buffer_in_one_stream(void)
{
    CUgraphicsResource buffer;
    MUST(cuGraphicsGLRegisterBuffer(&buffer, GL_BUFFER, 0));
    for (int i = 0; i < FRAMES; i++) {
        MUST(cuGraphicsMapResources(1, &buffer, left));
        MUST(cuStreamSynchronize(left)); // removable
        MIX(left, bytes_of(buffer));
        MUST(cuStreamSynchronize(left)); // removable
        MUST(cuGraphicsUnmapResources(1, &buffer, left));
        MUST(cuStreamSynchronize(left)); // removable
    }
    MUST(cuStreamSynchronize(left)); // needed free +1
    MUST(cuGraphicsUnregisterResource(buffer));
}

static void buffer_in_two_streams(void)
{
    CUgraphicsResource buffer;
    MUST(cuGraphicsGLRegisterBuffer(&buffer, GL_BUFFER, 0));
    MUST(cuGraphicsMapResources(1, &buffer, left));
    MUST(cuStreamSynchronize(left)); // needed order +1
    MIX(right, bytes_of(buffer));
    MUST(cuStreamSynchronize(right)); // needed order +1
    MUST(cuGraphicsUnmapResources(1, &buffer, left));
}

// The legacy stream would wait for the blocking one, but the per-thread stream does not.
static void buffer_in_the_per_thread_stream(void)
{
    CUgraphicsResource buffer;
    CUstream blocking = gpu_stream(CU_STREAM_DEFAULT);
    PFN_cuGraphicsUnmapResources_v7000_ptsz unmap = look_up("cuGraphicsUnmapResources", 7000);
    MUST(cuGraphicsGLRegisterBuffer(&buffer, GL_BUFFER, 0));
    MUST(cuGraphicsMapResources(1, &buffer, blocking));
    MIX(blocking, bytes_of(buffer));
    MUST(cuStreamSynchronize(blocking)); // needed order +1
    MUST(unmap(1, &buffer, 0));
}

static void consumer_in_one_stream(void)
{
    CUeglStreamConnection camera;
    MUST(cuEGLStreamConsumerConnect(&camera, EGL_OBJECT));
    for (int i = 0; i < FRAMES; i++) {
        CUgraphicsResource frame;
        MUST(cuEGLStreamConsumerAcquireFrame(&camera, &frame, NULL, CUDA_EGL_INFINITE_TIMEOUT));
        MIX(0, pixels_of(frame));
        MUST(cuCtxSynchronize()); // removable
        MUST(cuEGLStreamConsumerReleaseFrame(&camera, frame, NULL));
    }
    MUST(cuStreamSynchronize(0)); // needed free +1
    MUST(cuEGLStreamConsumerDisconnect(&camera));
}

static void consumer_in_two_streams(void)
{
    CUeglStreamConnection camera;
    CUgraphicsResource frame;
    MUST(cuEGLStreamConsumerConnect(&camera, EGL_OBJECT));
    MUST(cuEGLStreamConsumerAcquireFrame(&camera, &frame, &left, CUDA_EGL_INFINITE_TIMEOUT));
    MUST(cuStreamSynchronize(left)); // needed order +1
    MIX(right, pixels_of(frame));
    MUST(cuStreamSynchronize(right)); // needed order +1
    MUST(cuEGLStreamConsumerReleaseFrame(&camera, frame, &left));
}

// The frame is passed by value, so the comparison shows that the hook hands all of it on.
static void producer(void)
{
    CUeglStreamConnection display;
    CUeglFrame frame = {.frame.pPitch = {device}, .planeCount = 1, .cuFormat = CU_AD_FORMAT_FLOAT}, returned;
    MUST(cuEGLStreamProducerConnect(&display, EGL_OBJECT, 1, 1));
    MIX(left, device);
    MUST(cuStreamSynchronize(left)); // removable
    MUST(cuEGLStreamProducerPresentFrame(&display, frame, &left));
    MUST(cuEGLStreamProducerReturnFrame(&display, &returned, &left));
    MUST(cuStreamSynchronize(left)); // unsure signal -1
    if (returned.frame.pPitch[0] != device || returned.cuFormat != frame.cuFormat)
        abort();
    MIX(right, device);
    MUST(cuStreamSynchronize(right)); // needed order +1
    MUST(cuEGLStreamProducerPresentFrame(&display, frame, &left));
    MUST(cuStreamSynchronize(left)); // needed free +1
    MUST(cuEGLStreamProducerDisconnect(&display));
}

// The simulated driver refuses these calls, which umguard has heard of by then.
static void ends_of_foreign_objects(void)
{
    MIX(left, device);
    MUST(cuStreamSynchronize(left)); // needed free +1
    LOOK_UP(cuGLUnregisterBufferObject, 2000)(GL_BUFFER);
    MIX(left, device);
    MUST(cuStreamSynchronize(left)); // needed free +1
    LOOK_UP(cuDestroyExternalSemaphore, 10000)(NULL);
    MIX(left, device);
    MUST(cuStreamSynchronize(left)); // needed free +1
    LOOK_UP(cuDestroyExternalMemory, 10000)(NULL);
    MIX(left, device);
    MUST(cuStreamSynchronize(left)); // needed free +1
    cuIpcCloseMemHandle(0);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        SCENE(image_for_each_frame),
        SCENE(image_registered_once),
        SCENE(image_through_the_runtime),
        SCENE(event_from_egl),
        SCENE(buffer_in_one_stream),
        SCENE(buffer_in_two_streams),
        SCENE(buffer_in_the_per_thread_stream),
        SCENE(consumer_in_one_stream),
        SCENE(consumer_in_two_streams),
        SCENE(producer),
        SCENE(ends_of_foreign_objects),
        {0},
    };
    gpu_start();
    device = gpu_device(sizeof *device);
    left = gpu_stream(CU_STREAM_NON_BLOCKING);
    right = gpu_stream(CU_STREAM_NON_BLOCKING);
    return stage_play(scenes, argc, argv);
}
