// When a copy uses pageable memory. Under the lazy schedule, a copy runs only if a call waits for it.
#include "tests/sim/scenario.h"

static int fetch(CUdeviceptr device)
{
    int value;
    OK(cuCtxSynchronize());
    OK(cuMemcpyDtoH(&value, device, sizeof value));
    return value;
}

#define ROW(target, source)                                                                            \
    .srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = (source), .dstMemoryType = CU_MEMORYTYPE_HOST, \
    .dstHost = (target), .WidthInBytes = 4, .Height = 1

SCENARIO(only_ats_downloads_late)
{
    int late, results[5] = {0};
    CUdeviceptr device;
    CUstream stream = stream_with(0);
    OK(cuDeviceGetAttribute(&late, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES, 0));
    OK(cuMemAlloc(&device, 4));
    OK(cuMemsetD32Async(device, 7, 1, stream));
    OK(cuMemcpyDtoHAsync(&results[0], device, 4, stream));
    OK(cuMemcpyAsync(at(&results[1]), device, 4, stream));
    OK(cuMemcpy2DAsync(&(CUDA_MEMCPY2D){ROW(&results[2], device)}, stream));
    OK(cuMemcpy3DAsync(&(CUDA_MEMCPY3D){ROW(&results[3], device), .Depth = 1}, stream));
    for (int i = 0; i < 4; i++)
        EQUAL(results[i], late ? 0 : 7);
    OK(cuMemcpyDtoH(&results[4], device, 4));
    for (int i = 0; i < 5; i++)
        EQUAL(results[i], 7);
}

SCENARIO(a_batch_in_stream_order_reads_late)
{
    int source = 1;
    CUdeviceptr device;
    CUstream stream = stream_with(0);
    OK(cuMemAlloc(&device, 12));
    CUmemcpyAttributes attributes[] = {{.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_ANY},
                                       {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM}};
    CUdeviceptr targets[] = {device, device + 4}, sources[] = {at(&source), at(&source)};
    OK(cuMemcpyBatchAsync(targets, sources, (size_t[]){4, 4}, 2, attributes, (size_t[]){0, 1}, 2, stream));
    CUDA_MEMCPY3D_BATCH_OP box = {{CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = at(&source)},
                                  {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = device + 8},
                                  .extent = {4, 1, 1},
                                  .srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    OK(cuMemcpy3DBatchAsync(1, &box, 0, stream));
    source = 2;
    CHECK(fetch(device) == 1 && fetch(device + 4) == 2 && fetch(device + 8) == 2);

    box.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL;
    OK(cuMemcpy3DBatchAsync(1, &box, 0, stream));
    source = 3;
    EQUAL(fetch(device + 8), 2);
}

SCENARIO(a_graph_reads_its_source_at_each_launch)
{
    int source = 0;
    CUdeviceptr device;
    CUstream stream = stream_with(0);
    CUgraph graph;
    CUgraphExec executable;
    OK(cuMemAlloc(&device, 4));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemcpyHtoDAsync(device, &source, 4, stream));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    for (source = 1; source <= 2; source++) {
        OK(cuGraphLaunch(executable, stream));
        EQUAL(fetch(device), source);
    }
}
