#include "gpu.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct driver driver;
CUfunction gpu_add_kernel;

static void *library;
static CUcontext context;
static CUmodule module;
static CUfunction await_kernel;

// Each kernel runs as one thread, and every loop in it ends by the clock.
static const char ptx[] = ".version 6.3\n"
                          ".target sm_30\n"
                          ".address_size 64\n"
                          ".visible .entry add_one(.param .u64 counter, .param .u64 nanoseconds) {\n"
                          "  .reg .u64 %counter, %end, %now;\n"
                          "  .reg .u32 %value;\n"
                          "  .reg .pred %early;\n"
                          "  ld.param.u64 %counter, [counter];\n"
                          "  ld.param.u64 %end, [nanoseconds];\n"
                          "  mov.u64 %now, %globaltimer;\n"
                          "  add.u64 %end, %end, %now;\n"
                          "WAIT:\n"
                          "  mov.u64 %now, %globaltimer;\n"
                          "  setp.lt.u64 %early, %now, %end;\n"
                          "  @%early bra WAIT;\n"
                          "  ld.volatile.u32 %value, [%counter];\n"
                          "  add.u32 %value, %value, 1;\n"
                          "  st.volatile.u32 [%counter], %value;\n"
                          "  ret;\n"
                          "}\n"
                          ".visible .entry await_flag(.param .u64 flag, .param .u64 seen, .param .u64 nanoseconds) {\n"
                          "  .reg .u64 %flag, %seen, %end, %now;\n"
                          "  .reg .u32 %value;\n"
                          "  .reg .pred %set, %early;\n"
                          "  ld.param.u64 %flag, [flag];\n"
                          "  ld.param.u64 %seen, [seen];\n"
                          "  ld.param.u64 %end, [nanoseconds];\n"
                          "  mov.u64 %now, %globaltimer;\n"
                          "  add.u64 %end, %end, %now;\n"
                          "POLL:\n"
                          "  ld.volatile.u32 %value, [%flag];\n"
                          "  setp.ne.u32 %set, %value, 0;\n"
                          "  @%set bra DONE;\n"
                          "  mov.u64 %now, %globaltimer;\n"
                          "  setp.lt.u64 %early, %now, %end;\n"
                          "  @%early bra POLL;\n"
                          "DONE:\n"
                          "  st.volatile.u32 [%seen], %value;\n"
                          "  ret;\n"
                          "}\n";

// The same kernels, for the simulated driver.
static int add_one(const struct umguard_sim_launch *launch)
{
    unsigned long long nanoseconds = *(unsigned long long *)launch->arguments[1];
    if (nanoseconds)
        usleep((useconds_t)(nanoseconds / 1000));
    ++**(word **)launch->arguments[0];
    return 0;
}

static int await_flag(const struct umguard_sim_launch *launch)
{
    word *flag = *(word **)launch->arguments[0];
    double end = seconds_now() + (double)*(unsigned long long *)launch->arguments[2] * 1e-9;
    while (!*flag && seconds_now() < end)
        sleep_ms(1);
    **(word **)launch->arguments[1] = *flag;
    return 0;
}

static int go_astray(const struct umguard_sim_launch *launch)
{
    (void)launch;
    usleep(SLOW_US);
    return CUDA_ERROR_ILLEGAL_ADDRESS;
}

static umguard_sim_register_kernel_fn *simulated_registry(void)
{
    return (umguard_sim_register_kernel_fn *)dlsym(library, "umguard_sim_register_kernel");
}

void gpu_require(CUresult result, const char *file, int line, const char *call)
{
    if (result != CUDA_SUCCESS) {
        say("CUDA error %d", result);
        program_fail(file, line, call);
    }
}

void gpu_start(void)
{
    library = dlopen("libcuda.so.1", RTLD_NOW);
    REQUIRE(library);
#define STRING(name) #name
#define FIND(name) REQUIRE(driver.name = (__typeof__(driver.name))dlsym(library, STRING(name)));
    DRIVER_CALLS(FIND)

    umguard_sim_register_kernel_fn *register_kernel = simulated_registry();
    if (register_kernel) {
        static const size_t sizes[] = {8, 8, 8};
        register_kernel("add_one", add_one, sizes, 2, NULL);
        register_kernel("await_flag", await_flag, sizes, 3, NULL);
        register_kernel("go_astray", go_astray, sizes, 0, NULL);
    }
    CUDA(cuInit(0));
    CUDA(cuDevicePrimaryCtxRetain(&context, 0));
    gpu_join();
    CUDA(cuModuleLoadData(&module, ptx));
    CUDA(cuModuleGetFunction(&gpu_add_kernel, module, "add_one"));
    CUDA(cuModuleGetFunction(&await_kernel, module, "await_flag"));
}

void gpu_join(void)
{
    CUDA(cuCtxSetCurrent(context));
}

static word *allocate(size_t size, CUmemAttach_flags attachment)
{
    CUdeviceptr address;
    CUDA(cuMemAllocManaged(&address, size, attachment));
    return (word *)address;
}

word *gpu_managed(size_t size)
{
    return allocate(size, CU_MEM_ATTACH_GLOBAL);
}

word *gpu_managed_for_host(size_t size)
{
    return allocate(size, CU_MEM_ATTACH_HOST);
}

void *gpu_pinned(size_t size)
{
    void *memory;
    CUDA(cuMemHostAlloc(&memory, size, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
    return memset(memory, 0, size);
}

word *gpu_pinned_word(void)
{
    return gpu_pinned(sizeof(word));
}

CUdeviceptr gpu_device(size_t size)
{
    CUdeviceptr address;
    CUDA(cuMemAlloc(&address, size));
    return address;
}

void gpu_free(word *memory)
{
    CUDA(cuMemFree((CUdeviceptr)memory));
}

CUstream gpu_stream(void)
{
    CUstream stream;
    CUDA(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

CUevent gpu_event(void)
{
    CUevent event;
    CUDA(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    return event;
}

void gpu_attach(word *memory, CUstream stream)
{
    CUDA(cuStreamAttachMemAsync(stream, (CUdeviceptr)memory, 0, CU_MEM_ATTACH_SINGLE));
    CUDA(cuStreamSynchronize(stream));
}

static void launch(CUfunction kernel, CUstream stream, void **arguments)
{
    CUDA(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL));
}

void gpu_add(CUstream stream, word *counter, unsigned microseconds)
{
    unsigned long long nanoseconds = microseconds * 1000ULL;
    launch(gpu_add_kernel, stream, (void *[]){&counter, &nanoseconds});
}

void gpu_await(CUstream stream, word *flag, word *seen, unsigned limit_ms)
{
    unsigned long long nanoseconds = limit_ms * 1000000ULL * limit_factor();
    launch(await_kernel, stream, (void *[]){&flag, &seen, &nanoseconds});
}

void gpu_fail(CUstream stream)
{
    REQUIRE(simulated_registry());
    CUfunction kernel;
    CUDA(cuModuleGetFunction(&kernel, module, "go_astray"));
    launch(kernel, stream, NULL);
}

void *gpu_control(const char *name)
{
    void *control = dlsym(library, name);
    REQUIRE(control);
    return control;
}

void gpu_run(CUstream stream, const char *name, umguard_sim_body *body, size_t count, const size_t *sizes,
             void **arguments)
{
    REQUIRE(simulated_registry());
    simulated_registry()(name, body, sizes, count, NULL);
    CUfunction kernel;
    CUDA(cuModuleGetFunction(&kernel, module, name));
    launch(kernel, stream, arguments);
}

void gpu_delay(CUstream stream)
{
    static CUdeviceptr counter;
    counter = counter ? counter : gpu_device(sizeof(word));
    gpu_add(stream, (word *)counter, SLOW_US);
}

static word *hold_flag, *hold_seen;

void gpu_hold(CUstream stream, word *given)
{
    enum { LIMIT_MS = 20000 };
    // umguard leaves a small registered block open, so the release neither waits for the kernel nor is reported.
    hold_flag = calloc(2, sizeof *hold_flag);
    CUDA(cuMemHostRegister((void *)hold_flag, 2 * sizeof *hold_flag, CU_MEMHOSTREGISTER_DEVICEMAP));
    hold_seen = given ? given : hold_flag + 1;
    gpu_await(stream, hold_flag, hold_seen, LIMIT_MS);
}

void gpu_release(void)
{
    *hold_flag = 1;
    gpu_sync();
    say("released %u", *hold_seen);
}

void gpu_sync(void)
{
    CUDA(cuCtxSynchronize());
}

bool gpu_with_sync(void)
{
    return getenv("WITH_SYNC") != NULL;
}

void gpu_missing_sync(void)
{
    if (gpu_with_sync())
        gpu_sync();
}

void gpu_touch_early(word *counter)
{
    gpu_add(NULL, counter, SLOW_US);
    gpu_missing_sync();
    say("counter %u", *counter);
    gpu_sync();
}

word *gpu_start_and_touch(void)
{
    gpu_start();
    word *counter = gpu_managed(256);
    *counter = 0;
    gpu_touch_early(counter);
    return counter;
}
