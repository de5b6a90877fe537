// Which pages are open to the host, and that the device reaches them all.
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/sim/scenario.h"

static void run_stream(CUstream stream)
{
    umguard_sim_run_stream_fn *run = control("umguard_sim_run_stream");
    OK(run(stream));
}

SCENARIO(activity_is_logical)
{
    int *used = managed(4, CU_MEM_ATTACH_GLOBAL), *bystander = managed(4 << 20, CU_MEM_ATTACH_GLOBAL);
    int *host = managed(4, CU_MEM_ATTACH_HOST);
    CUstream first = stream_with(0), second = stream_with(CU_STREAM_NON_BLOCKING);
    increment(first, used);
    increment(second, used);
    run_stream(first);
    run_stream(second);
    CLOSED(used);
    CLOSED(bystander);
    OPEN(host);
    CUdeviceptr late;
    OK(cuMemAllocManaged(&late, 4, CU_MEM_ATTACH_GLOBAL));
    CLOSED((void *)late);

    int ends[2];
    CHECK(pipe(ends) == 0);
    EQUAL(write(ends[1], used, 4) < 0 ? errno : 0, fault_signal ? EFAULT : 0);

    OK(cuStreamSynchronize(NULL));
    CLOSED(used);
    OK(cuStreamQuery(second));
    OPEN((void *)late);
    EQUAL(*used, 2);
}

SCENARIO(syncs_follow_edges_only)
{
    int *data = managed(4, CU_MEM_ATTACH_GLOBAL);
    CUstream stream = stream_with(0), other = stream_with(CU_STREAM_NON_BLOCKING);
    CUevent event = new_event();
    increment(NULL, data);
    OK(cuStreamSynchronize(stream));
    CLOSED(data);
    OK(cuEventRecord(event, stream));
    OK(cuStreamWaitEvent(other, event, 0));
    OK(cuStreamDestroy(stream));
    OK(cuEventDestroy(event));
    OK(cuStreamSynchronize(other));
    EQUAL(*data, 1);
}

SCENARIO(attachments)
{
    int *single = managed(4, CU_MEM_ATTACH_GLOBAL), *neighbour = managed(4, CU_MEM_ATTACH_GLOBAL);
    CUstream own = stream_with(0), other = stream_with(0);
    EQUAL(cuStreamAttachMemAsync(NULL, at(single), 0, CU_MEM_ATTACH_SINGLE), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuStreamAttachMemAsync(own, at(single), 3, CU_MEM_ATTACH_SINGLE), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuStreamAttachMemAsync(own, at(single) + 1, 0, CU_MEM_ATTACH_SINGLE), CUDA_ERROR_INVALID_VALUE);
    OK(cuStreamAttachMemAsync(own, at(single), 4, CU_MEM_ATTACH_SINGLE));
    increment(other, NULL);
    OPEN(single); // unspecified, since the attach has had no sync
    increment(own, single);
    CLOSED(single);
    OK(cuStreamSynchronize(own));
    OPEN(single);
    CLOSED(neighbour);

    increment(own, single);
    OK(cuStreamAttachMemAsync(own, at(single), 0, CU_MEM_ATTACH_HOST));
    CLOSED(single);
    OK(cuStreamAttachMemAsync(own, at(single), 0, CU_MEM_ATTACH_SINGLE));
    OK(cuStreamSynchronize(own));
    OPEN(single);
    OK(cuStreamDestroy(own));
    CLOSED(single);
}

SCENARIO(attaches_follow_the_legacy_stream)
{
    int *data = managed(4, CU_MEM_ATTACH_HOST);
    increment(NULL, NULL);
    OK(cuStreamAttachMemAsync(NULL, at(data), 0, CU_MEM_ATTACH_GLOBAL));
    OK(cuStreamAttachMemAsync(NULL, at(data), 0, CU_MEM_ATTACH_HOST));
    OPEN(data); // the only work met the first attachment
    OK(cuStreamAttachMemAsync(NULL, at(data), 0, CU_MEM_ATTACH_GLOBAL));
    increment(stream_with(CU_STREAM_NON_BLOCKING), NULL);
    OPEN(data);
    increment(stream_with(0), data);
    CLOSED(data);
}

SCENARIO(a_final_callback_drains_a_destroyed_stream)
{
    int *data = managed(4, CU_MEM_ATTACH_GLOBAL);
    atomic_int *flags = pinned(2 * sizeof *flags);
    CUstream stream = stream_with(0);
    OK(cuStreamAttachMemAsync(stream, at(data), 0, CU_MEM_ATTACH_SINGLE));
    spin(stream, &flags[0]);
    OK(cuLaunchHostFunc(stream, set_flag, &flags[1]));
    OK(cuStreamDestroy(stream));
    flags[0] = 1;
    while (!flags[1])
        usleep(100);
    OPEN(data);
    increment(stream_with(CU_STREAM_NON_BLOCKING), NULL);
    while (!touch(data)) // it is Global again once the callback has returned
        usleep(100);
}

static void expect_open(void *data)
{
    OPEN(data);
    EQUAL(cuStreamQuery(NULL), CUDA_ERROR_NOT_PERMITTED);
    *(int *)data *= 10;
}

SCENARIO(callbacks_hold_later_work)
{
    int *data = managed(4, CU_MEM_ATTACH_GLOBAL);
    CUstream stream = stream_with(0), follower = stream_with(0);
    CUevent event = new_event();
    atomic_int *go = pinned(sizeof *go);
    spin(stream, go);
    increment(stream, data);
    OK(cuLaunchHostFunc(stream, expect_open, data));
    OK(cuEventRecord(event, stream));
    OK(cuStreamWaitEvent(follower, event, 0));
    increment(follower, data);
    CLOSED(data);
    *go = 1;
    OK(cuStreamSynchronize(stream));
    CLOSED(data);
    OK(cuStreamSynchronize(follower));
    EQUAL(*data, 11);
}

struct nested {
    int filler;
    int *direct;
    int **indirect;
};

static int follow_pointers(const struct umguard_sim_launch *launch)
{
    const struct nested *nested = launch->arguments[0];
    *nested->direct += nested->filler;
    *(int *)launch->reach(*nested->indirect) += 100;
    return 0;
}

SCENARIO(the_device_reaches_closed_pages)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    int *own = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int *far = own + page / sizeof *own;
    *own = 1;
    OK(cuMemHostRegister(own, 2 * page, 0));
    EQUAL(cuMemHostRegister(far, page, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    struct nested nested = {10, own, managed(sizeof(int *), CU_MEM_ATTACH_GLOBAL)};
    *nested.indirect = far;
    CHECK(mprotect(own, 2 * page, PROT_NONE) == 0);

    size_t size = sizeof nested;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &nested, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    OK(cuLaunchKernel(kernel("follow", follow_pointers, size), 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra));
    nested.filler = 0;
    OK(cuMemsetD32Async(at(own + 1), 7, 1, NULL));
    OK(cuMemHostUnregister(own));
    CHECK(own[0] == 11 && own[1] == 7 && *far == 100);
}

SCENARIO(layout)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    umguard_sim_register_variable_fn *declare = control("umguard_sim_register_variable");
    declare("x", 4, &(int){5}, true);
    declare("y", 4, NULL, true);
    CUmodule loaded = module();
    CUdeviceptr x, y, device;
    OK(cuModuleGetGlobal(&x, NULL, loaded, "x"));
    OK(cuModuleGetGlobal(&y, NULL, loaded, "y"));
    EQUAL(cuModuleGetGlobal(&device, NULL, loaded, "z"), CUDA_ERROR_NOT_FOUND);
    CHECK(*(int *)x == 5 && *(int *)y == 0);
    EQUAL(x / page == y / page, !fault_signal);
    EQUAL(cuMemFree(x), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemAlloc(&device, 4));
    EQUAL(touch((void *)device), SIGSEGV);

    char *data = managed(4 * page, CU_MEM_ATTACH_GLOBAL);
    EQUAL(at(data) % page == 0, fault_signal != 0);
    increment(NULL, NULL);
    OK(cuCtxSynchronize());
    pid_t child = fork();
    if (!child)
        _exit(msync(data - at(data) % page, page, MS_ASYNC) == 0 || cuCtxSynchronize() != CUDA_ERROR_NOT_INITIALIZED);
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    OK(cuMemFree(at(data)));
    EQUAL(touch(data + page), SIGSEGV);
    EQUAL(cuMemFree(at(data)), CUDA_ERROR_INVALID_VALUE);
}

SCENARIO(frees_and_pools)
{
    CUmemPoolProps properties = {CU_MEM_ALLOCATION_TYPE_MANAGED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemoryPool pool;
    EQUAL(cuMemGetDefaultMemPool(&pool, &properties.location, properties.allocType),
          fault_signal ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS);
    OK(cuMemPoolCreate(&pool, &properties));
    CUdeviceptr data, pooled, plain;
    OK(cuMemAllocFromPoolAsync(&data, 4, pool, NULL));
    OK(cuMemAllocAsync(&pooled, 4, NULL));
    OK(cuMemAlloc(&plain, 4));
    increment(NULL, NULL);
    OK(cuMemFree(pooled));
    CLOSED((void *)data);
    OK(cuMemFree(plain));
    OPEN((void *)data);
    OK(cuMemFreeAsync(data, NULL));
    EQUAL(cuMemGetAddressRange(NULL, NULL, data), CUDA_ERROR_NOT_FOUND);
}

SCENARIO(a_stream_reuses_what_it_has_freed)
{
    CUstream stream = stream_with(0), other = stream_with(0);
    for (size_t size = 100; size < 1 << 24; size *= 300) {
        atomic_int *flag = pinned(4);
        CUdeviceptr first, again;
        OK(cuMemAllocAsync(&first, size, stream));
        OK(cuStreamWaitValue32(stream, at(flag), 1, CU_STREAM_WAIT_VALUE_EQ)); // the free stays queued
        OK(cuMemFreeAsync(first, stream));
        OK(cuMemAllocAsync(&again, size, other));
        CHECK(again != first);
        OK(cuMemAllocAsync(&again, size, stream));
        EQUAL(again, first);
        *flag = 1;
        OK(cuCtxSynchronize());
        OK(cuMemFreeAsync(again, stream)); // this one is done at once
        OK(cuMemAllocAsync(&again, size, stream));
        EQUAL(again, first);
    }
}
