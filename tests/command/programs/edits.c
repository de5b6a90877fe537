// Programs with several sites. SYNCS in the environment, such as " before:12 after:30 ", puts a sync on that side of
// those lines, as a user would by the list of edits.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/programs/gpu.h"

static void sync_if_asked(const char *side, int line)
{
    char edit[32];
    snprintf(edit, sizeof edit, " %s:%d ", side, line);
    const char *syncs = getenv("SYNCS");
    if (syncs && strstr(syncs, edit))
        MUST(cuCtxSynchronize());
}

#define LINE(call) (sync_if_asked("before", __LINE__), (void)(call), sync_if_asked("after", __LINE__))
#define LAUNCH(stream)                                                                                             \
    LINE(cuLaunchKernel(gpu_add_kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&level, &(unsigned long long){0}}, \
                        NULL))

static word *level;

static void start(void)
{
    gpu_start();
    level = gpu_managed(64);
}

static void smooth(void)
{
    LAUNCH(NULL); // the shared launch
}

static void norm(void)
{
    LINE(*level); // the shared touch
}

static void one_launcher(void)
{
    start();
    LINE(smooth());
    LINE(level[0]);
    LINE(smooth());
    LINE(level[1] = 2);
    LINE(smooth());
    LINE(norm());
}

static void one_toucher(void)
{
    start();
    LAUNCH(NULL);
    LINE(norm());
    LAUNCH(NULL);
    LINE(norm());
    LINE(smooth());
    LINE(norm());
}

static void cycle(int depth)
{
    LINE(smooth());
    LINE(level[depth]);
    if (depth)
        LINE(cycle(depth - 1));
    LAUNCH(NULL);
    LINE(norm());
    LAUNCH(NULL);
    LINE(norm());
    LINE(smooth());
    LINE(level[8] = 1);
}

static void two_helpers(void)
{
    start();
    LINE(cycle(3));
}

static void download(void *target, CUdeviceptr source)
{
    LINE(cuMemcpyDtoHAsync(target, source, 4, NULL));
}

// Each cure also waits for the second download. A sync in `download` would not.
static void later_copy(void)
{
    gpu_start();
    word *first = gpu_pinned_word(), *second = gpu_pinned_word();
    CUdeviceptr source = gpu_device(4);
    LINE(download((void *)first, source));
    LINE(cuMemcpyDtoHAsync((void *)second, source, 4, NULL));
    LINE(*first);
    LINE(*second);
    LINE(download((void *)first, source));
    LINE(cuMemcpyDtoHAsync((void *)second, source, 4, NULL));
    LINE(*first);
    LINE(*second);
}

static void two_streams(void)
{
    gpu_start();
    word *first = gpu_pinned_word(), *second = gpu_pinned_word();
    CUdeviceptr source = gpu_device(4);
    CUstream one = gpu_stream(), other = gpu_stream();
    LINE(cuMemcpyDtoHAsync((void *)first, source, 4, one));
    LINE(cuMemcpyDtoHAsync((void *)second, source, 4, other));
    LINE(*first);
    LINE(*second);
}

static word *fetch(void)
{
    word *result = gpu_pinned_word();
    CUdeviceptr source = gpu_device(4);
    download((void *)result, source);
    gpu_add(NULL, (word *)source, 0);
    return result;
}

// The touch's line queues the work too, and by then a launch has no stack.
static void one_line(void)
{
    gpu_start();
    word *counter = (word *)gpu_device(4);
    for (int i = 0; i < 2000; i++)
        gpu_add(NULL, counter, 0);
    LINE(*fetch());
}

static void many_streams(void)
{
    start();
    for (int i = 0; i < 3; i++) {
        CUstream stream = gpu_stream();
        LAUNCH(stream);
        LINE(*level);
    }
}

static void peek(void *unused)
{
    (void)unused;
    (void)*level;
}

static void in_a_callback(void)
{
    start();
    LAUNCH(gpu_stream());
    CUstream stream = gpu_stream();
    MUST(cuLaunchHostFunc(stream, peek, NULL));
    MUST(cuStreamSynchronize(stream));
    LINE(level[1] = 1);
}

// The kernel that is active was not given the allocation.
static void touch_beside(bool same_stream)
{
    start();
    CUstream own, other = gpu_stream();
    MUST(cuStreamCreate(&own, CU_STREAM_DEFAULT)); // the stream
    LAUNCH(own);
    gpu_sync();
    gpu_delay(same_stream ? own : other);
    LINE(*level);
}

static void its_stream_is_busy(void)
{
    touch_beside(true);
}

static void another_stream_is_busy(void)
{
    touch_beside(false);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(one_launcher),       CASE(one_toucher),
        CASE(two_helpers),        CASE(later_copy),
        CASE(many_streams),       CASE(two_streams),
        CASE(one_line),           CASE(in_a_callback),
        CASE(its_stream_is_busy), CASE(another_stream_is_busy),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
