#include "tools/sim/driver/graphics.h"

#include <interop.h>
#include <stdlib.h>

#include "tools/sim/driver/capture.h"
#include "tools/sim/driver/schedule.h"
#include "tools/sim/driver/stream.h"

enum { FRAME_WIDTH = 64, FRAME_HEIGHT = 64, FRAME_CHANNELS = 4, FRAME_PITCH = FRAME_WIDTH * FRAME_CHANNELS };

struct resource {
    struct context *context;
    struct allocation *memory;
    bool mapped;
};

// One end of an EGL stream. The other end is always ready.
struct connection {
    CUgraphicsResource acquired; // a consumer gets this one for every frame
    CUeglFrame presented;        // a producer's latest, with no planes once it is returned
};

static void destroy_resource(void *object)
{
    struct resource *resource = object;
    memory_free(resource->memory);
    free(resource);
}

static const struct handle_kind resource_kind = {destroy_resource};
static const struct handle_kind connection_kind = {free};

// ---- Resources ----

static CUresult add_resource(CUgraphicsResource *handle, bool mapped)
{
    struct resource resource = {.mapped = mapped};
    TRY(context_enter(&resource.context));
    REQUIRE(handle);
    TRY(memory_allocate((struct allocation){PAGES_DEVICE, .size = FRAME_PITCH * FRAME_HEIGHT,
                                            .device = resource.context->device, .internal = true},
                        &resource.memory));
    *handle = handle_create(&resource_kind, base_duplicate(&resource, sizeof resource), resource.context);
    return CUDA_SUCCESS;
}

// Work may still use the memory, so this waits. It is not a sync.
static CUresult end_resource(CUgraphicsResource handle)
{
    FIND(resource, resource, handle);
    context_wait(resource->context, false);
    return handle_destroy(&resource_kind, handle);
}

CUresult cuGraphicsEGLRegisterImage(CUgraphicsResource *handle, EGLImageKHR image, unsigned flags)
{
    ENTER();
    REQUIRE(image && flags <= CU_GRAPHICS_MAP_RESOURCE_FLAGS_WRITE_DISCARD);
    return add_resource(handle, true);
}

CUresult cuGraphicsGLRegisterBuffer(CUgraphicsResource *handle, GLuint buffer, unsigned flags)
{
    ENTER();
    REQUIRE(buffer && flags <= CU_GRAPHICS_REGISTER_FLAGS_WRITE_DISCARD);
    return add_resource(handle, false);
}

CUresult cuGraphicsUnregisterResource(CUgraphicsResource handle)
{
    ENTER();
    return end_resource(handle);
}

CUresult graphics_set_mapped(unsigned count, const CUgraphicsResource *handles, bool mapped)
{
    REQUIRE(count && handles);
    for (unsigned i = 0; i < count; i++) {
        FIND(resource, resource, handles[i]);
        if (resource->mapped == mapped)
            return mapped ? CUDA_ERROR_ALREADY_MAPPED : CUDA_ERROR_NOT_MAPPED;
        resource->mapped = mapped;
    }
    return CUDA_SUCCESS;
}

// The flags are a promise about the program's use, which changes nothing here.
CUresult cuGraphicsResourceSetMapFlags(CUgraphicsResource handle, unsigned flags)
{
    ENTER();
    FIND(resource, resource, handle);
    REQUIRE(flags <= CU_GRAPHICS_MAP_RESOURCE_FLAGS_WRITE_DISCARD);
    return resource->mapped ? CUDA_ERROR_ALREADY_MAPPED : CUDA_SUCCESS;
}

CUresult cuGraphicsResourceGetMappedPointer(CUdeviceptr *address, size_t *size, CUgraphicsResource handle)
{
    ENTER();
    FIND(resource, resource, handle);
    REQUIRE(address && size);
    if (!resource->mapped)
        return CUDA_ERROR_NOT_MAPPED;
    *address = (CUdeviceptr)resource->memory->start;
    *size = resource->memory->size;
    return CUDA_SUCCESS;
}

CUresult cuGraphicsResourceGetMappedEglFrame(CUeglFrame *frame, CUgraphicsResource handle, unsigned index,
                                             unsigned level)
{
    CUdeviceptr address;
    size_t size;
    TRY(cuGraphicsResourceGetMappedPointer(&address, &size, handle));
    REQUIRE(frame && !index && !level);
    *frame = (CUeglFrame){.frame.pPitch = {(void *)address},
                          .width = FRAME_WIDTH,
                          .height = FRAME_HEIGHT,
                          .pitch = FRAME_PITCH,
                          .planeCount = 1,
                          .numChannels = FRAME_CHANNELS,
                          .frameType = CU_EGL_FRAME_TYPE_PITCH,
                          .eglColorFormat = CU_EGL_COLOR_FORMAT_ABGR,
                          .cuFormat = CU_AD_FORMAT_UNSIGNED_INT8};
    return CUDA_SUCCESS;
}

// The event is complete from the start.
CUresult cuEventCreateFromEGLSync(CUevent *event, EGLSyncKHR sync, unsigned flags)
{
    REQUIRE(sync && flags <= CU_EVENT_BLOCKING_SYNC);
    return cuEventCreate(event, flags | CU_EVENT_DISABLE_TIMING);
}

// ---- EGL streams ----

static CUresult add_connection(CUeglStreamConnection *handle, EGLStreamKHR frames, bool consumes)
{
    ENTER();
    struct context *context;
    TRY(context_enter(&context));
    REQUIRE(handle && frames);
    struct connection connection = {0};
    if (consumes)
        TRY(add_resource(&connection.acquired, true));
    *handle = handle_create(&connection_kind, base_duplicate(&connection, sizeof connection), context);
    return CUDA_SUCCESS;
}

CUresult cuEGLStreamConsumerConnect(CUeglStreamConnection *handle, EGLStreamKHR frames)
{
    return add_connection(handle, frames, true);
}

CUresult cuEGLStreamConsumerConnectWithFlags(CUeglStreamConnection *handle, EGLStreamKHR frames, unsigned flags)
{
    REQUIRE(flags <= CU_EGL_RESOURCE_LOCATION_VIDMEM);
    return add_connection(handle, frames, true);
}

CUresult cuEGLStreamProducerConnect(CUeglStreamConnection *handle, EGLStreamKHR frames, EGLint width, EGLint height)
{
    REQUIRE(width > 0 && height > 0);
    return add_connection(handle, frames, false);
}

CUresult cuEGLStreamConsumerDisconnect(CUeglStreamConnection *handle)
{
    ENTER();
    FIND(connection, connection, handle ? *handle : NULL);
    if (connection->acquired)
        TRY(end_resource(connection->acquired));
    return handle_destroy(&connection_kind, *handle);
}

CUresult cuEGLStreamProducerDisconnect(CUeglStreamConnection *handle)
{
    return cuEGLStreamConsumerDisconnect(handle);
}

// Opens an entry point that passes a frame, in the default stream if it names none.
#define ENTER_FRAME(name, handle, stream_handle)                     \
    ENTER_STREAM(stream, (stream_handle) ? *(stream_handle) : NULL); \
    FIND(connection, name, (handle) ? *(handle) : NULL);             \
    TRY(capture_refuse(stream));                                     \
    schedule_add(stream, &(struct task){TASK_EMPTY}, NULL)

CUresult cuEGLStreamConsumerAcquireFrame(CUeglStreamConnection *handle, CUgraphicsResource *resource,
                                         CUstream *stream_handle, unsigned timeout)
{
    (void)timeout;
    ENTER_FRAME(connection, handle, stream_handle);
    REQUIRE(resource && connection->acquired);
    *resource = connection->acquired;
    return CUDA_SUCCESS;
}

CUresult cuEGLStreamConsumerReleaseFrame(CUeglStreamConnection *handle, CUgraphicsResource resource,
                                         CUstream *stream_handle)
{
    ENTER_FRAME(connection, handle, stream_handle);
    REQUIRE(resource && resource == connection->acquired);
    return CUDA_SUCCESS;
}

CUresult cuEGLStreamProducerPresentFrame(CUeglStreamConnection *handle, CUeglFrame frame, CUstream *stream_handle)
{
    ENTER_FRAME(connection, handle, stream_handle);
    REQUIRE(frame.planeCount && !connection->acquired);
    connection->presented = frame;
    return CUDA_SUCCESS;
}

CUresult cuEGLStreamProducerReturnFrame(CUeglStreamConnection *handle, CUeglFrame *frame, CUstream *stream_handle)
{
    ENTER_FRAME(connection, handle, stream_handle);
    REQUIRE(frame);
    if (!connection->presented.planeCount)
        return CUDA_ERROR_LAUNCH_TIMEOUT;
    *frame = connection->presented;
    connection->presented.planeCount = 0;
    return CUDA_SUCCESS;
}
