// Usage: threads NAME. Programs with a second thread, or with a library that works as cuDNN and PyTorch do. stage.h
// says what the comments on their syncs mean.
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include "tests/syncs/stage.h"

static void *read_when_ready(void *unused)
{
    sem_wait(&ready);
    READ(managed);
    return unused;
}

static void another_thread_reads(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, read_when_ready, NULL);
    MIX(left, managed);
    MUST(cuStreamSynchronize(left)); // removable
    MIX(left, managed);
    MUST(cuStreamSynchronize(left)); // unsure thread -11
    sem_post(&ready);
    pthread_join(thread, NULL);
}

static void *launch_when_ready(void *unused)
{
    gpu_start();
    sem_wait(&ready);
    MIX(right, device);
    return unused;
}

static void another_thread_launches(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, launch_when_ready, NULL);
    MIX(left, device);
    MUST(cuStreamSynchronize(left)); // unsure thread -9
    sem_post(&ready);
    pthread_join(thread, NULL);
    MUST(cuCtxSynchronize()); // needed exit
}

static sem_t done;

static void *launch_on_request(void *stream)
{
    gpu_start();
    for (;; sem_post(&done)) {
        sem_wait(&ready);
        MIX(stream, device);
    }
    return NULL;
}

static void start_launcher(CUstream stream)
{
    pthread_t thread;
    sem_init(&done, 0, 0);
    pthread_create(&thread, NULL, launch_on_request, stream);
}

static void launch_there(void)
{
    sem_post(&ready);
    sem_wait(&done);
}

// As PyTorch's backward() does.
static void another_thread_shares_the_stream(void)
{
    uint64_t value;
    start_launcher(0);
    for (int i = 0; i < 5; i++) {
        MIX(0, device);
        MUST(cuCtxSynchronize()); // removable
        launch_there();
        MUST(cuCtxSynchronize()); // removable
    }
    MUST(cuMemcpyDtoH(&value, ADDRESS(device), sizeof value));
}

// As a training loop that calls item() now and then.
static void scalars_are_read_beside_another_thread(void)
{
    uint64_t *scalar = gpu_pinned(sizeof *scalar);
    start_launcher(0);
    for (int i = 0; i < 9; i++) {
        launch_there();
        MUST(cuCtxSynchronize()); // removable
        if (i % 4)
            continue;
        MUST(cuMemcpyDtoHAsync(scalar, ADDRESS(device), sizeof *scalar, 0));
        MUST(cuStreamSynchronize(0)); // needed pinned +1
        READ(scalar);
    }
}

// The first sync has covered the other thread's work, but in another run it may come too early.
static void only_the_latest_sync_is_sure(void)
{
    uint64_t value;
    start_launcher(0);
    launch_there();
    MUST(cuMemcpyDtoH(&value, ADDRESS(device), sizeof value));
    MUST(cuCtxSynchronize()); // needed exit
}

static void *launch_and_post(void *unused)
{
    gpu_start();
    MIX(left, managed);
    sem_post(&ready);
    return unused;
}

static void sync_after_the_join_stays(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, launch_and_post, NULL);
    sem_wait(&ready);
    MUST(cuCtxSynchronize()); // removable
    pthread_join(thread, NULL);
    MUST(cuCtxSynchronize()); // needed managed +1, stream -12
    READ(managed);
}

static void call_library(const char *name, uint64_t *memory)
{
    int (*call)(uint64_t *) = dlsym(dlopen("$ORIGIN/libcudnn_mock.so", RTLD_NOW), name);
    MUST(call(memory));
}

// The library's own stream, which it fills once, is never ordered with the program's.
static void stream_of_a_cuda_library(void)
{
    uint64_t value;
    call_library("cudnnCreate", gpu_device(SIZE));
    MUST(cuCtxSynchronize()); // removable
    MIX(0, device);
    MUST(cuMemcpyDtoH(&value, ADDRESS(device), sizeof value));
    MUST(cuMemFree(ADDRESS(device)));
}

static void library_works_in_its_own_stream(void)
{
    call_library("cudnnCreate", gpu_device(SIZE));
    MIX(0, device);
    MUST(cuStreamSynchronize(0)); // needed order -18
    call_library("cudnnTransform", device);
}

static void *read_pinned_when_ready(void *unused)
{
    sem_wait(&ready);
    READ(pinned);
    return unused;
}

// The reader may have been told after the first sync, and be slow.
static void another_thread_reads_after_any_kernel(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, read_pinned_when_ready, NULL);
    MIX(left, device);
    MUST(cuStreamSynchronize(left)); // unsure thread -10
    MIX(left, device);
    MUST(cuStreamSynchronize(left)); // unsure thread -12
    sem_post(&ready);
    pthread_join(thread, NULL);
}

// The download leaves bytes that the kernel may have written, for a thread whose touch is hidden.
static void part_of_a_small_buffer_is_read(void)
{
    uint64_t *pair = gpu_pinned(2 * sizeof *pair);
    start_launcher(0);
    MIX(0, device);
    MUST(cuCtxSynchronize()); // unsure thread +3
    MUST(cuMemcpyDtoHAsync(pair, ADDRESS(device), sizeof *pair, 0));
    MUST(cuStreamSynchronize(0)); // needed pinned +1
    READ(pair);
}

static void *download_and_post(void *unused)
{
    gpu_start();
    MUST(cuMemcpyDtoHAsync(pinned + 1, ADDRESS(device), sizeof *pinned, left));
    sem_post(&ready);
    pause();
    return unused;
}

// The first touch is not of the other thread's download, so only the later sync is sure to cover that.
static void touch_beside_another_threads_download(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, download_and_post, NULL);
    sem_wait(&ready);
    MUST(cuStreamSynchronize(left)); // needed pinned +1
    READ(pinned);
    MUST(cuStreamSynchronize(left)); // needed pinned +1
    READ(pinned + 1);
}

// Named as in PyTorch.
static void CachingHostAllocator_query(CUevent event)
{
    while (cuEventQuery(event) == CUDA_ERROR_NOT_READY)
        continue;
}

static void pytorch_pins_each_batch(void)
{
    CUevent event = gpu_event();
    uint64_t value;
    start_launcher(0);
    for (int i = 0; i < 5; i++) {
        call_library("pin_memory", pinned);
        MUST(cuMemcpyHtoDAsync(ADDRESS(device), pinned, SIZE, 0));
        MUST(cuEventRecord(event, 0));
        launch_there();
        MUST(cuCtxSynchronize()); // removable
        CachingHostAllocator_query(event);
    }
    call_library("pin_memory", pinned);
    MIX(0, pinned);
    MUST(cuEventRecord(event, 0));
    MUST(cuStreamSynchronize(0)); // needed pinned -98
    CachingHostAllocator_query(event);
    call_library("pin_memory", pinned);
    MUST(cuMemcpyDtoH(&value, ADDRESS(device), sizeof value));
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        SCENE(another_thread_reads),
        SCENE(another_thread_launches),
        SCENE(another_thread_shares_the_stream),
        SCENE(scalars_are_read_beside_another_thread),
        SCENE(only_the_latest_sync_is_sure),
        SCENE(sync_after_the_join_stays),
        SCENE(stream_of_a_cuda_library),
        SCENE(library_works_in_its_own_stream),
        SCENE(another_thread_reads_after_any_kernel),
        SCENE(part_of_a_small_buffer_is_read),
        SCENE(touch_beside_another_threads_download),
        SCENE(pytorch_pins_each_batch),
        {0},
    };
    stage_set();
    return stage_play(scenes, argc, argv);
}
