// What the programs that copy pinned memory share: one stream, and slow copies in it.
#pragma once

#include "tests/support/programs/gpu.h"

enum { DEVICE_SIZE = 1 << 20, ARRIVED = 7, PAGE = 4096 };
typedef volatile unsigned char byte;

static CUstream stream;
static CUdeviceptr source, sink;

static inline void start(void)
{
    gpu_start();
    stream = gpu_stream();
    source = gpu_device(DEVICE_SIZE);
    sink = gpu_device(DEVICE_SIZE);
    MUST(cuMemsetD8(source, ARRIVED, DEVICE_SIZE));
    MUST(cuMemsetD8(sink, 0, DEVICE_SIZE));
    gpu_sync();
}

static inline void download(byte *target, size_t size)
{
    gpu_delay(stream);
    MUST(cuMemcpyDtoHAsync((void *)target, source, size, stream));
}

static inline void upload(byte *bytes, size_t size)
{
    gpu_delay(stream);
    MUST(cuMemcpyHtoDAsync(sink, (void *)bytes, size, stream));
}

static inline void say_uploaded(size_t offset)
{
    unsigned char value;
    gpu_sync();
    MUST(cuMemcpyDtoH(&value, sink + offset, 1));
    say("uploaded %d", value);
}

// Not inlined, so that a report names it.
__attribute__((noinline, unused)) static void read_early(byte *target)
{
    gpu_missing_sync();
    say("read %d", *target);
    gpu_sync();
}

static inline void overwrite_early(byte *bytes, size_t offset)
{
    gpu_missing_sync();
    bytes[offset] = 9;
    say_uploaded(offset);
}

static inline void begin_capture(void)
{
    gpu_delay(stream);
    gpu_sync();
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static inline CUgraphExec end_capture(void)
{
    CUgraph graph;
    CUgraphExec executable;
    MUST(cuStreamEndCapture(stream, &graph));
    MUST(cuGraphInstantiate(&executable, graph, 0));
    return executable;
}
