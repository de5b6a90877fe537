// The entry points that came after CUDA 13.0, on the simulated driver. With the argument "per-thread", their twins.
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

#include "tests/support/programs/gpu.h"

enum { NEWEST = 13050, FABRIC_POINTER = 1, SPIN_WAIT = 1 };

// The toolkit in use may not declare them. Each takes at most five integers or pointers.
typedef CUresult any_call(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

static any_call *find(const char *name)
{
    __typeof__(&cuGetProcAddress) look_up = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
    bool per_thread = strcmp(program_argument(), "per-thread") == 0;
    void *found = NULL;
    look_up(name, &found, NEWEST, per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0, NULL);
    REQUIRE(found);
    return (any_call *)found;
}

#define AT(pointer) ((uintptr_t)(pointer))

static CUstream stream;
static word *target, *source;

static void start(void)
{
    gpu_start();
    stream = gpu_stream();
    target = gpu_managed(256);
    source = gpu_managed(256);
    *target = 0;
    *source = 7;
}

static void read_early(void)
{
    gpu_missing_sync();
    say("target %u", *target);
    gpu_sync();
}

static void copy(void)
{
    start();
    CUmemcpyAttributes attributes = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    REQUIRE(!find("cuMemcpyWithAttributesAsync")(AT(target), AT(source), sizeof *target, AT(&attributes), AT(stream)));
    read_early();
}

static void copy_3d(void)
{
    start();
    CUDA_MEMCPY3D_BATCH_OP box = {{CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = AT(source)},
                                  {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = AT(target)},
                                  .extent = {sizeof *target, 1, 1},
                                  .srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    REQUIRE(!find("cuMemcpy3DWithAttributesAsync")(AT(&box), 0, AT(stream), 0, 0));
    read_early();
}

static void fabric_copy(void)
{
    start();
    uint64_t batch[] = {FABRIC_POINTER, AT(source), 0, FABRIC_POINTER, AT(target), 0, sizeof *target, 0};
    REQUIRE(!find("cuFabricCpyBatchAsync")(1, AT(batch), 0, AT(stream), 0));
    read_early();
}

static void read_in_callback(void *unused)
{
    (void)unused;
    say("in the callback %u", *target);
}

// The callback's touch is legal only to a guard that knows that it comes after the kernel.
static void host_function(void)
{
    start();
    gpu_add(stream, target, SLOW_US);
    REQUIRE(!find("cuLaunchHostFunc")(AT(stream), AT(read_in_callback), 0, SPIN_WAIT, 0));
    REQUIRE(find("cuLaunchHostFunc")(AT(stream), AT(read_in_callback), 0, SPIN_WAIT + 1, 0) ==
            CUDA_ERROR_INVALID_VALUE);
    gpu_sync();
    gpu_add(stream, target, SLOW_US);
    read_early();
}

static void recapture(void)
{
    start();
    CUgraph graph;
    CUgraphExec executable;
    CUDA(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    gpu_add(stream, source, SLOW_US);
    CUDA(cuStreamEndCapture(stream, &graph));
    REQUIRE(!find("cuStreamBeginRecaptureToGraph")(AT(stream), CU_STREAM_CAPTURE_MODE_GLOBAL, AT(graph), 0, 0));
    gpu_add(stream, target, SLOW_US);
    *target = 1; // legal, since nothing runs
    CUDA(cuStreamEndCapture(stream, &graph));
    CUDA(cuGraphInstantiateWithFlags(&executable, graph, 0));
    CUDA(cuGraphLaunch(executable, stream));
    read_early();
}

static void graphics_capture(void)
{
    gpu_start();
    CUcontext context;
    CUctxCreateParams settings = {.cigParams = &(CUctxCigParam){0}};
    REQUIRE(!find("cuCtxCreate")(AT(&context), AT(&settings), 0, 0, 0));
    stream = gpu_stream();
    target = gpu_managed(256);
    any_call *fill = find("cuMemsetD32Async");
    REQUIRE(!find("cuStreamBeginCaptureToCig")(AT(stream), AT(&settings), 0, 0, 0));
    REQUIRE(!fill(AT(target), 2, 1, AT(stream), 0));
    *target = 1; // legal, since nothing runs
    REQUIRE(!find("cuStreamEndCaptureToCig")(AT(stream), 0, 0, 0, 0));
    REQUIRE(!fill(AT(target), 3, 1, AT(stream), 0));
    read_early();
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {CASE(copy),          CASE(copy_3d),   CASE(fabric_copy),
                                                CASE(host_function), CASE(recapture), CASE(graphics_capture)};
    return program_run(cases, COUNT(cases), argc, argv);
}
