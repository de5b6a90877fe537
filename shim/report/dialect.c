#include "shim/report/dialect.h"

#include <string.h>

#include "shim/base/system.h"
#include "shim/stack/names.h"

// Any Python program can reach the driver this way.
#define DRIVER "ctypes.CDLL(\"libcuda.so.1\")."

static const struct dialect native = {
    .device = "cudaDeviceSynchronize()",
    .stream = "cudaStreamSynchronize()",
    .legacy_stream = "cudaStreamSynchronize(cudaStreamLegacy)",
    .per_thread_stream = "cudaStreamSynchronize(cudaStreamPerThread)",
    .event = "cudaEventSynchronize()",
    .wait = "cudaEventRecord() and cudaStreamWaitEvent()",
    .pinned = "cudaHostAlloc()",
    .attach = "cudaStreamAttachMemAsync()",
};

static const struct dialect plain_python = {
    .device = DRIVER "cuCtxSynchronize()",
    .stream = DRIVER "cuStreamSynchronize()",
    .legacy_stream = DRIVER "cuStreamSynchronize(None)",
    .per_thread_stream = DRIVER "cuStreamSynchronize(ctypes.c_void_p(2))",
    .event = DRIVER "cuEventSynchronize()",
    .wait = DRIVER "cuEventRecord() and cuStreamWaitEvent()",
    .pinned = DRIVER "cuMemHostAlloc()",
};

static const struct dialect packages[] = {
    {
        .package = "torch/*",
        .device = "torch.cuda.synchronize()",
        .stream = "torch.cuda.Stream.synchronize()",
        .legacy_stream = "torch.cuda.default_stream().synchronize()",
        .per_thread_stream = "torch.cuda.ExternalStream(2).synchronize()",
        .event = "torch.cuda.Event.synchronize()",
        .wait = "torch.cuda.Stream.wait_stream()",
        .pinned = "torch.empty(..., pin_memory=True)",
        .keep = "torch.Tensor.record_stream()",
        .pool = "PyTorch",
        .pools_streams = true,
    },
    {
        .package = "cupy*/*",
        .device = "cupy.cuda.Device().synchronize()",
        .stream = "cupy.cuda.Stream.synchronize()",
        .legacy_stream = "cupy.cuda.Stream.null.synchronize()",
        .per_thread_stream = "cupy.cuda.Stream.ptds.synchronize()",
        .event = "cupy.cuda.Event.synchronize()",
        .wait = "cupy.cuda.Stream.record() and wait_event()",
        .pinned = "cupyx.empty_pinned()",
        .pool = "CuPy",
    },
    {
        .package = "numba/cuda/*",
        .device = "numba.cuda.synchronize()",
        .stream = "synchronize()",
        .legacy_stream = "numba.cuda.legacy_default_stream().synchronize()",
        .per_thread_stream = "numba.cuda.per_thread_default_stream().synchronize()",
        .event = "synchronize()",
        .wait = "the record() and wait() of a numba.cuda.event()",
        .pinned = "numba.cuda.mapped_array()",
    },
};

const struct dialect *dialect_called(struct frames frames)
{
    for (const struct frame *frame = frames_location(frames); frame && frame-- > frames.frame;) {
        const char *path = frame->python ? frame->file : frame->module;
        // The environment's own folder may be named for a package.
        if (path && strstr(path, "-packages/"))
            path = strstr(path, "-packages/");
        for (size_t i = 0; path && i < COUNT(packages); i++)
            if (glob_matches_path(packages[i].package, path))
                return &packages[i];
    }
    return NULL;
}

const struct dialect *dialect_of(const struct diagnosis *diagnosis, bool python)
{
    const struct frames stacks[] = {diagnosis->work, diagnosis->allocation, diagnosis->touch};
    const struct dialect *found = python ? NULL : &native;
    for (size_t i = 0; !found && i < COUNT(stacks); i++)
        found = dialect_called(stacks[i]);
    return found ? found : &plain_python;
}

void dialect_print_attach(struct text *text, const struct dialect *dialect, enum attachment attachment)
{
    static const struct {
        const char *name;
        int value;
    } flags[] = {[ATTACH_GLOBAL] = {"Global", 1}, [ATTACH_HOST] = {"Host", 2}, [ATTACH_SINGLE] = {"Single", 4}};
    if (dialect->attach)
        text_print(text, "%s with cudaMemAttach%s", dialect->attach, flags[attachment].name);
    else
        text_print(text, DRIVER "cuStreamAttachMemAsync() with flag %d (%s)", flags[attachment].value,
                   flags[attachment].name);
}
