// Streams that wait for a value in memory.
#include <stdio.h>

#include "tests/sim/scenario.h"

enum writer { HOST, KERNEL, COPY, STREAM };

static void write_one(enum writer writer, int *flag, CUstream stream)
{
    CUdeviceptr one;
    OK(cuMemAlloc(&one, 4));
    OK(cuMemsetD32Async(one, 1, 1, stream));
    if (writer == HOST)
        set_flag(flag);
    if (writer == KERNEL)
        increment(stream, flag);
    if (writer == COPY)
        OK(cuMemcpyAsync(at(flag), one, 4, stream));
    if (writer == STREAM)
        OK(cuStreamWriteValue32(stream, at(flag), 1, 0));
}

// A query gets on with whatever can run.
static void expect_held(CUstream stream)
{
    for (int i = 0; i < 10; i++)
        EQUAL(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
}

SCENARIO(a_wait_ends_whoever_writes_the_value)
{
    static int registered;
    OK(cuMemHostRegister(&registered, sizeof registered, 0));
    int *flags[] = {pinned(4), &registered}, *counter = pinned(4);
    CUstream waiting = stream_with(0), writing = stream_with(0);
    for (enum writer writer = HOST; writer <= STREAM; writer++) {
        for (size_t i = 0; i < 2; i++) {
            *flags[i] = *counter = 0;
            OK(cuStreamWaitValue32(waiting, at(flags[i]), 1, CU_STREAM_WAIT_VALUE_EQ));
            increment(waiting, counter);
            expect_held(waiting);
            EQUAL(*counter, 0);
            write_one(writer, flags[i], writing);
            OK(cuStreamSynchronize(waiting));
            EQUAL(*counter, 1);
            OK(cuCtxSynchronize());
        }
    }
}

SCENARIO(waits_compare_as_their_flags_say)
{
    static const struct {
        unsigned flag;
        int64_t wanted, holds, releases;
    } cases[] = {
        {CU_STREAM_WAIT_VALUE_GEQ, 5, 4, 6}, {CU_STREAM_WAIT_VALUE_GEQ, -2, -3, 1}, {CU_STREAM_WAIT_VALUE_EQ, 5, 6, 5},
        {CU_STREAM_WAIT_VALUE_AND, 6, 9, 2}, {CU_STREAM_WAIT_VALUE_NOR, -4, 3, 2},
    };
    _Atomic uint64_t *wide = pinned(8);
    atomic_uint *narrow = pinned(4);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        *narrow = (unsigned)cases[i].holds;
        OK(cuStreamWaitValue32(NULL, at(narrow), (unsigned)cases[i].wanted, cases[i].flag));
        expect_held(NULL);
        *narrow = (unsigned)cases[i].releases;
        OK(cuStreamQuery(NULL));
        *wide = (uint64_t)cases[i].holds;
        OK(cuStreamWaitValue64(NULL, at(wide), (uint64_t)cases[i].wanted, cases[i].flag));
        expect_held(NULL);
        *wide = (uint64_t)cases[i].releases;
        OK(cuStreamQuery(NULL));
    }
    OK(cuStreamWriteValue64(NULL, at(wide), 1ULL << 40, 0));
    OK(cuCtxSynchronize());
    EQUAL(*wide, 1ULL << 40);
    EQUAL(cuStreamWaitValue64(NULL, at(wide) + 4, 0, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuStreamWriteValue32(NULL, at(cases), 0, 0), CUDA_ERROR_INVALID_VALUE);
}

SCENARIO(every_form_of_a_write_is_there)
{
    int *flag = pinned(4);
    const char *const forms[] = {"", "_ptsz", "_v2", "_v2_ptsz"};
    for (unsigned i = 0; i < 4; i++) {
        char name[64];
        snprintf(name, sizeof name, "cuStreamWriteValue32%s", forms[i]);
        __typeof__(cuStreamWriteValue32) *write = control(name);
        OK(write(NULL, at(flag), i + 1, 0));
        OK(cuCtxSynchronize());
        EQUAL(*flag, i + 1);
    }
}

SCENARIO(a_graph_waits_for_a_value)
{
    int *flags = pinned(8);
    CUstream stream = stream_with(0);
    CUgraph graph;
    CUgraphExec executable;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuStreamWaitValue32(stream, at(flags), 1, CU_STREAM_WAIT_VALUE_GEQ));
    OK(cuStreamWriteValue32(stream, at(flags + 1), 7, 0));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, stream));
    expect_held(stream);
    set_flag(flags);
    OK(cuStreamSynchronize(stream));
    EQUAL(flags[1], 7);
}
