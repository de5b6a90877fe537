// Mistakes that make no load or store of the program's own fault.
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tests/support/programs/gpu.h"

// ---- A kernel is given memory that its stream cannot see. The correct program attaches it first. ----

static word *attached_to_host(void)
{
    gpu_start();
    word *memory = gpu_managed_for_host(64);
    memset((void *)memory, 0, 64);
    if (gpu_with_sync())
        MUST(cuStreamAttachMemAsync(NULL, (CUdeviceptr)memory, 0, CU_MEM_ATTACH_GLOBAL));
    return memory;
}

static void say_result(word *result)
{
    gpu_sync();
    say("result %u", *result);
}

static void host_memory(void)
{
    word *result = attached_to_host();
    gpu_add(NULL, result, 0);
    say_result(result);
}

static void another_streams_memory(void)
{
    gpu_start();
    word *result = gpu_managed(64);
    CUstream stream = gpu_stream();
    *result = 0;
    gpu_attach(result, gpu_with_sync() ? stream : gpu_stream());
    gpu_add(stream, result, SLOW_US);
    say_result(result);
}

static void host_memory_again_after_its_stream(void)
{
    gpu_start();
    word *result = gpu_managed_for_host(64);
    CUstream stream = gpu_stream();
    *result = 0;
    gpu_attach(result, stream);
    if (!gpu_with_sync()) {
        MUST(cuStreamDestroy(stream));
        stream = gpu_stream();
    }
    gpu_sync();
    gpu_add(stream, result, 0);
    say_result(result);
}

static int set_last_argument(const struct umguard_sim_launch *launch)
{
    **(word **)launch->arguments[1] = 1;
    return 0;
}

static void run_named(const char *symbol, word *first, word *second)
{
    gpu_run(NULL, symbol, set_last_argument, 2, (size_t[]){8, 8}, (void *[]){&first, &second});
}

static void pointer_into_host_memory(void)
{
    word *result = attached_to_host() + 3;
    run_named("_Z4markmPj", NULL, result); // mark(unsigned long, unsigned *)
    say_result(result);
}

static void host_memory_in_a_graph(void)
{
    word *result = attached_to_host();
    CUstream stream = gpu_stream();
    CUgraph graph;
    CUgraphExec executable;
    gpu_sync();
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    gpu_add(stream, result, 0);
    MUST(cuStreamEndCapture(stream, &graph));
    MUST(cuGraphInstantiate(&executable, graph, 0));
    MUST(cuGraphLaunch(executable, stream));
    say_result(result);
}

static void numbers_that_look_like_pointers(void)
{
    gpu_start();
    word *hidden = gpu_managed_for_host(64), *result = gpu_pinned_word();
    run_named("_Z4markmPj", hidden, result);
    run_named("mark", hidden + 3, result);
    say_result(result);
}

// ---- The operating system makes the touch ----

static word *result_in_flight(void)
{
    gpu_start();
    word *result = gpu_managed(64);
    *result = 0;
    gpu_add(NULL, result, SLOW_US);
    gpu_missing_sync();
    return result;
}

static int pipe_with_three_bytes(void)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0 && write(ends[1], "abc", 3) == 3);
    return ends[0];
}

static void by_ioctl(void)
{
    word *result = result_in_flight();
    say("ioctl %d", ioctl(pipe_with_three_bytes(), FIONREAD, result));
    say_result(result);
}

static void by_numbered_ioctl(void)
{
    word *result = result_in_flight();
    say("ioctl %ld", syscall(SYS_ioctl, pipe_with_three_bytes(), FIONREAD, result));
    say_result(result);
}

// The argument says which end is managed.
static void between_vectors(__typeof__(process_vm_readv) *call)
{
    word *result = result_in_flight();
    unsigned plain = 7;
    struct iovec ends[] = {{&plain, sizeof plain}, {(void *)result, sizeof plain}};
    bool local = strcmp(program_argument(), "local") == 0;
    say("moved %zd", call(getpid(), &ends[local], 1, &ends[!local], 1, 0));
    say("plain %u", plain);
    say_result(result);
}

static void by_process_vm_readv(void)
{
    between_vectors(process_vm_readv);
}

static void by_process_vm_writev(void)
{
    between_vectors(process_vm_writev);
}

// ---- Touches that the manuals leave open ----

static void after_doubtful_syncs(void)
{
    static const char pageable[64];
    gpu_start();
    word *result = gpu_managed(64);
    CUdeviceptr sink = gpu_device(64);
    *result = 0;
    for (int i = 0; i < 3; i++) {
        CUdeviceptr spare = gpu_device(64);
        gpu_add(NULL, result, 0);
        MUST(cuMemFree(spare));
        if (i == 2)
            MUST(cuMemcpyHtoDAsync(sink, pageable, sizeof pageable, NULL));
        gpu_missing_sync();
        say("result %u", *result);
    }
}

// Such a copy may wait for the stream, and need not.
static void after_a_pageable_upload(void)
{
    static const char pageable[64];
    gpu_start();
    word *result = gpu_managed(64);
    CUdeviceptr sink = gpu_device(64);
    *result = 0;
    gpu_add(NULL, result, SLOW_US);
    MUST(cuMemcpyHtoDAsync(sink, pageable, sizeof pageable, NULL));
    gpu_missing_sync();
    say("result %u", *result);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(host_memory),
        CASE(another_streams_memory),
        CASE(host_memory_again_after_its_stream),
        CASE(pointer_into_host_memory),
        CASE(host_memory_in_a_graph),
        CASE(numbers_that_look_like_pointers),
        CASE(by_ioctl),
        CASE(by_numbered_ioctl),
        CASE(by_process_vm_readv),
        CASE(by_process_vm_writev),
        CASE(after_doubtful_syncs),
        CASE(after_a_pageable_upload),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
