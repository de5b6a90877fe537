// Uses the runtime's calls that differ between major versions, and those for EGL, OpenGL and the profiler. It is built
// with CUDA 13's headers here, and with those of 11 and 12 by tools/ports.
#include <interop.h>
#include <runtime_interop.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define OK(call) CHECK((call) == cudaSuccess)

cudaError_t cudaProfilerStart(void), cudaProfilerStop(void);

// Any value but zero stands for an object of EGL's.
#define EGL_OBJECT ((void *)1)

static int has_concurrent_access(void)
{
    int version;
    OK(cudaRuntimeGetVersion(&version));
    CHECK(version / 1000 == CUDART_VERSION / 1000);

    struct cudaDeviceProp properties;
    int concurrent;
    OK(cudaGetDeviceProperties(&properties, 0));
    OK(cudaDeviceGetAttribute(&concurrent, cudaDevAttrConcurrentManagedAccess, 0));
    CHECK(strstr(properties.name, "Simulated") && properties.warpSize == 32 && properties.managedMemory == 1);
    CHECK(properties.concurrentManagedAccess == concurrent);
    CHECK(properties.maxBlocksPerMultiProcessor == 16);
    return concurrent;
}

static void give_hints(int *managed)
{
#if CUDART_VERSION >= 13000
    struct cudaMemLocation device = {.type = cudaMemLocationTypeDevice}, host = {.type = cudaMemLocationTypeHost};
    OK(cudaMemPrefetchAsync(managed, sizeof *managed, device, 0, NULL));
#else
    int host = cudaCpuDeviceId;
    OK(cudaMemPrefetchAsync(managed, sizeof *managed, 0, NULL));
#endif
    int preferred;
    OK(cudaMemAdvise(managed, sizeof *managed, cudaMemAdviseSetPreferredLocation, host));
    OK(cudaMemRangeGetAttribute(&preferred, sizeof preferred, cudaMemRangeAttributePreferredLocation, managed,
                                sizeof *managed));
    CHECK(preferred == cudaCpuDeviceId);
}

static cudaGraph_t capture_fills(cudaStream_t stream, int *target, int byte, int count)
{
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < count; i++)
        OK(cudaMemsetAsync(target, byte, sizeof *target, stream));
    enum cudaStreamCaptureStatus status;
    size_t frontier_size = 0;
#if CUDART_VERSION >= 13000
    OK(cudaStreamGetCaptureInfo(stream, &status, NULL, NULL, NULL, NULL, &frontier_size));
#elif CUDART_VERSION >= 12000
    OK(cudaStreamGetCaptureInfo(stream, &status, NULL, NULL, NULL, &frontier_size));
#else
    OK(cudaStreamGetCaptureInfo_v2(stream, &status, NULL, NULL, NULL, &frontier_size));
#endif
    CHECK(status == cudaStreamCaptureStatusActive && frontier_size == 1);
    cudaGraph_t graph;
    OK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static enum cudaGraphExecUpdateResult update(cudaGraphExec_t executable, cudaGraph_t graph)
{
    enum cudaGraphExecUpdateResult result;
#if CUDART_VERSION >= 12000
    cudaGraphExecUpdateResultInfo outcome;
    cudaError_t error = cudaGraphExecUpdate(executable, graph, &outcome);
    result = outcome.result;
#else
    cudaGraphNode_t culprit;
    cudaError_t error = cudaGraphExecUpdate(executable, graph, &culprit, &result);
#endif
    CHECK(error == (result ? cudaErrorGraphExecUpdateFailure : cudaSuccess));
    return result;
}

static void run_graphs(cudaStream_t stream, int *managed)
{
    cudaGraph_t graph = capture_fills(stream, managed, 1, 1);
    cudaGraphExec_t executable;
#if CUDART_VERSION >= 12000
    OK(cudaGraphInstantiate(&executable, graph, 0));
#else
    OK(cudaGraphInstantiate(&executable, graph, NULL, NULL, 0));
#endif
    CHECK(update(executable, capture_fills(stream, managed, 2, 1)) == cudaGraphExecUpdateSuccess);
    CHECK(update(executable, capture_fills(stream, managed, 3, 2)) == cudaGraphExecUpdateErrorTopologyChanged);
    OK(cudaGraphLaunch(executable, stream));
    OK(cudaStreamSynchronize(stream));
    CHECK(*managed == 0x02020202);

    // The second fill comes first only if the edge was added.
    cudaGraphNode_t nodes[2];
    OK(cudaGraphCreate(&graph, 0));
    for (unsigned i = 0; i < 2; i++)
        OK(cudaGraphAddMemsetNode(&nodes[i], graph, NULL, 0, &(struct cudaMemsetParams){managed, 0, 10 + i, 4, 1, 1}));
#if CUDART_VERSION >= 13000
    OK(cudaGraphAddDependencies(graph, &nodes[1], &nodes[0], NULL, 1));
#else
    OK(cudaGraphAddDependencies(graph, &nodes[1], &nodes[0], 1));
#endif
    OK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cudaGraphLaunch(executable, stream));
    OK(cudaStreamSynchronize(stream));
    CHECK(*managed == 10);
}

#if CUDART_VERSION >= 12080
static void copy_batch(cudaStream_t stream, int *managed)
{
    int value = 77;
    size_t size = sizeof value, first = 0;
    struct cudaMemcpyAttributes attributes = {.srcAccessOrder = cudaMemcpySrcAccessOrderAny};
#if CUDART_VERSION >= 13000
    OK(cudaMemcpyBatchAsync(&(void *){managed}, &(const void *){&value}, &size, 1, &attributes, &first, 1, stream));
#else
    size_t culprit;
    OK(cudaMemcpyBatchAsync(&(void *){managed}, &(void *){&value}, &size, 1, &attributes, &first, 1, &culprit, stream));
#endif
    OK(cudaStreamSynchronize(stream));
    CHECK(*managed == 77);
}
#endif

static void look_up_the_driver(void)
{
    CUresult (*count_devices)(int *);
#if CUDART_VERSION >= 12000
    enum cudaDriverEntryPointQueryResult found;
    OK(cudaGetDriverEntryPoint("cuNothing", (void **)&count_devices, cudaEnableDefault, &found));
    CHECK(found == cudaDriverEntryPointSymbolNotFound && !count_devices);
    OK(cudaGetDriverEntryPoint("cuDeviceGetCount", (void **)&count_devices, cudaEnableDefault, &found));
#else
    CHECK(cudaGetDriverEntryPoint("cuNothing", (void **)&count_devices, cudaEnableDefault) == cudaErrorSymbolNotFound);
    OK(cudaGetDriverEntryPoint("cuDeviceGetCount", (void **)&count_devices, cudaEnableDefault));
#endif
    int count = 0;
    CHECK(count_devices(&count) == CUDA_SUCCESS && count == 1);
}

static void make_textures(void *memory)
{
    struct cudaChannelFormatDesc format = cudaCreateChannelDesc(32, 0, 0, 0, cudaChannelFormatKindSigned);
    struct cudaResourceDesc resource = {cudaResourceTypeLinear, .res.linear = {memory, format, sizeof(int)}};
    cudaTextureObject_t texture;
#if CUDART_VERSION == 11080
    OK(cudaCreateTextureObject_v2(&texture, &resource, &(struct cudaTextureDesc_v2){0}, NULL));
    OK(cudaDestroyTextureObject(texture));
#endif
    OK(cudaCreateTextureObject(&texture, &resource, &(struct cudaTextureDesc){0}, NULL));
    OK(cudaDestroyTextureObject(texture));
#if CUDART_VERSION < 12000
    static struct textureReference reference;
    size_t offset = 1;
    OK(cudaBindTexture(&offset, &reference, memory, &format, sizeof(int)));
    CHECK(offset == 0 && cudaUnbindTexture(NULL) == cudaErrorInvalidTexture);
    OK(cudaUnbindTexture(&reference));
#endif
}

static void use_frame(cudaGraphicsResource_t resource)
{
    cudaEglFrame frame;
    OK(cudaGraphicsResourceGetMappedEglFrame(&frame, resource, 0, 0));
    const cudaEglPlaneDesc *plane = &frame.planeDesc[0];
    CHECK(frame.planeCount == 1 && frame.frameType == cudaEglFrameTypePitch);
    CHECK(frame.eglColorFormat == cudaEglColorFormatABGR && plane->width == 64 && plane->height == 64);
    CHECK(plane->channelDesc.w == 8 && plane->channelDesc.f == cudaChannelFormatKindUnsigned);
    struct cudaPitchedPtr pixels = frame.frame.pPitch[0];
    char last = 0;
    OK(cudaMemset2D(pixels.ptr, pixels.pitch, 5, 256, plane->height));
    OK(cudaMemcpy(&last, (char *)pixels.ptr + 64 * pixels.pitch - 1, 1, cudaMemcpyDeviceToHost));
    CHECK(last == 5);
}

static void consume_frames(cudaStream_t stream)
{
    cudaGraphicsResource_t resource;
    OK(cudaGraphicsEGLRegisterImage(&resource, EGL_OBJECT, cudaGraphicsRegisterFlagsNone));
    use_frame(resource);
    OK(cudaGraphicsUnregisterResource(resource));

    cudaEglStreamConnection connection;
    OK(cudaEGLStreamConsumerConnectWithFlags(&connection, EGL_OBJECT, cudaEglResourceLocationVidmem));
    OK(cudaEGLStreamConsumerDisconnect(&connection));
    OK(cudaEGLStreamConsumerConnect(&connection, EGL_OBJECT));
    OK(cudaEGLStreamConsumerAcquireFrame(&connection, &resource, &stream, 0));
    use_frame(resource);
    OK(cudaEGLStreamConsumerReleaseFrame(&connection, resource, &stream));
    OK(cudaEGLStreamConsumerDisconnect(&connection));

    cudaEvent_t event;
    OK(cudaEventCreateFromEGLSync(&event, EGL_OBJECT, cudaEventDefault));
    OK(cudaEventQuery(event));
}

// A camera's format, in which the second plane has half the rows and columns, and both colour components.
static void produce_frames(cudaStream_t stream)
{
    char *memory;
    OK(cudaMalloc((void **)&memory, 32 * 12));
    cudaEglFrame returned,
        presented = {.frame.pPitch = {{memory, 32, 16, 8}, {memory + 32 * 8, 32, 8, 4}},
                     .planeDesc = {{16, 8, 0, 32, 1, {8, 0, 0, 0, cudaChannelFormatKindUnsigned}, {0}},
                                   {8, 4, 0, 32, 2, {8, 8, 0, 0, cudaChannelFormatKindUnsigned}, {0}}},
                     .planeCount = 2,
                     .frameType = cudaEglFrameTypePitch,
                     .eglColorFormat = cudaEglColorFormatYUV420SemiPlanar};
    cudaEglStreamConnection connection;
    OK(cudaEGLStreamProducerConnect(&connection, EGL_OBJECT, 16, 8));
    OK(cudaEGLStreamProducerPresentFrame(&connection, presented, &stream));
    OK(cudaEGLStreamProducerReturnFrame(&connection, &returned, &stream));
    CHECK(!memcmp(returned.frame.pPitch, presented.frame.pPitch, sizeof presented.frame.pPitch));
    CHECK(!memcmp(returned.planeDesc, presented.planeDesc, sizeof presented.planeDesc));
    CHECK(cudaEGLStreamProducerReturnFrame(&connection, &returned, &stream) == cudaErrorLaunchTimeout);
    OK(cudaEGLStreamProducerDisconnect(&connection));
}

static void map_buffer(cudaStream_t stream)
{
    cudaGraphicsResource_t resource;
    void *address;
    size_t size;
    OK(cudaGraphicsGLRegisterBuffer(&resource, 1, cudaGraphicsRegisterFlagsNone));
    OK(cudaGraphicsResourceSetMapFlags(resource, cudaGraphicsMapFlagsWriteDiscard));
    CHECK(cudaGraphicsResourceGetMappedPointer(&address, &size, resource) == cudaErrorNotMapped);
    OK(cudaGraphicsMapResources(1, &resource, stream));
    OK(cudaGraphicsResourceGetMappedPointer(&address, &size, resource));
    OK(cudaMemsetAsync(address, 0, size, stream));
    OK(cudaGraphicsUnmapResources(1, &resource, stream));
    OK(cudaGraphicsUnregisterResource(resource));
}

int main(void)
{
    OK(cudaProfilerStart());
    int *managed;
    cudaStream_t stream;
    OK(cudaMallocManaged((void **)&managed, sizeof *managed, cudaMemAttachGlobal));
    OK(cudaStreamCreate(&stream));
    if (has_concurrent_access())
        give_hints(managed);
    run_graphs(stream, managed);
#if CUDART_VERSION >= 12080
    copy_batch(stream, managed);
#endif
    look_up_the_driver();
    make_textures(managed);
    consume_frames(stream);
    produce_frames(stream);
    map_buffer(stream);
    OK(cudaDeviceSynchronize());
    OK(cudaProfilerStop());
}
