#include "scene.h"

#include <string.h>

CUstream first, second;
CUdeviceptr block, other_block;

int scene_run(const struct program_case *cases, size_t count, int argc, char **argv)
{
    gpu_start();
    first = gpu_stream();
    second = gpu_stream();
    MUST(cuMemAlloc(&block, SIZE)); // the allocation
    other_block = gpu_device(SIZE);
    MUST(cuMemsetD8(block, 0, SIZE));
    MUST(cuMemsetD8(other_block, 0, SIZE));
    gpu_sync();
    int status = program_run(cases, count, argc, argv);
    say("done");
    return status;
}

void wait_for_first(void)
{
    CUevent event = gpu_event();
    MUST(cuEventRecord(event, first));
    MUST(cuStreamWaitEvent(second, event, 0));
    MUST(cuEventDestroy(event));
}

void missing_wait(void)
{
    if (gpu_with_sync())
        wait_for_first();
}

unsigned fetch(CUstream stream, CUdeviceptr address)
{
    word *result = gpu_pinned_word();
    MUST(cuMemcpyDtoHAsync((void *)result, address, sizeof *result, stream));
    MUST(cuStreamSynchronize(stream));
    return *result;
}

static void *start_of(const struct umguard_sim_launch *launch)
{
    return *(void **)launch->arguments[0];
}

static size_t size_of(const struct umguard_sim_launch *launch)
{
    return *(size_t *)launch->arguments[1];
}

static int write_body(const struct umguard_sim_launch *launch)
{
    launch->access(start_of(launch), size_of(launch), true);
    memset(start_of(launch), 7, size_of(launch));
    return 0;
}

static int read_body(const struct umguard_sim_launch *launch)
{
    launch->access(start_of(launch), size_of(launch), false);
    return 0;
}

static int add_body(const struct umguard_sim_launch *launch)
{
    launch->atomic_access(start_of(launch), sizeof(word), true);
    __atomic_fetch_add((word *)start_of(launch), 1, __ATOMIC_SEQ_CST);
    return 0;
}

static int await_body(const struct umguard_sim_launch *launch)
{
    launch->atomic_access(start_of(launch), sizeof(word), false);
    while (!*(word *)start_of(launch))
        sleep_ms(1);
    return 0;
}

static void launch(CUstream stream, const char *name, umguard_sim_body *body, CUdeviceptr start, size_t size)
{
    gpu_run(stream, name, body, 2, (size_t[]){sizeof start, sizeof size}, (void *[]){&start, &size});
}

void write_bytes(CUstream stream, CUdeviceptr start, size_t size)
{
    launch(stream, "write_bytes_kernel", write_body, start, size);
}

void read_bytes(CUstream stream, CUdeviceptr start, size_t size)
{
    launch(stream, "read_bytes_kernel", read_body, start, size);
}

void add_atomically(CUstream stream, CUdeviceptr counter)
{
    launch(stream, "add_atomically_kernel", add_body, counter, 0);
}

void await_flag(CUstream stream, CUdeviceptr flag)
{
    launch(stream, "await_flag_kernel", await_body, flag, 0);
}
