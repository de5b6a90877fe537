// Programs that are written for a desktop GPU, for mode=share. Those that hold a stream show that no touch has waited.
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <net/if.h>

#include "tests/support/programs/gpu.h"

static word *zeroed(size_t size)
{
    return memset((void *)gpu_managed(size), 0, size);
}

// ---- What a touch does not wait for ----

static void work_on_another_allocation(void)
{
    gpu_start();
    word *before = zeroed(16), *busy = zeroed(16), *after = zeroed(16);
    gpu_hold(NULL, busy);
    *before = 1;
    *after = 2;
    say("sum %u", *before + *after + *zeroed(1 << 20));
    gpu_release();
}

static void later_work_in_the_stream(void)
{
    gpu_start();
    word *result = zeroed(16);
    CUstream stream = gpu_stream();
    gpu_add(stream, result, SLOW_US);
    gpu_hold(stream, zeroed(16));
    say("result %u", *result);
    gpu_release();
}

static void system_calls_on_another_allocation(void)
{
    gpu_start();
    word *message = zeroed(64);
    gpu_hold(NULL, zeroed(16));
    int *ends = (int *)message + 8;
    message[0] = 5;
    REQUIRE(pipe(ends) == 0 && write(ends[1], (void *)message, 4) == 4 && read(ends[0], (void *)(message + 1), 4) == 4);
    say("passed %u", message[1]);
    gpu_release();
}

static void read_of_a_copys_source(void)
{
    gpu_start();
    word *source = zeroed(16);
    CUstream stream = gpu_stream();
    CUdeviceptr sink = gpu_device(16);
    gpu_hold(stream, NULL);
    MUST(cuMemcpyAsync(sink, (CUdeviceptr)source, 16, stream));
    say("source %u", *source);
    gpu_release();
}

static sem_t called_back;

static void use_result(void *result)
{
    int ends[2];
    unsigned copy = 0;
    *(word *)result += 10;
    REQUIRE(pipe(ends) == 0 && write(ends[1], result, 4) == 4 && read(ends[0], &copy, 4) == 4);
    say("callback %u", copy);
    sem_post(&called_back);
}

static void callback_while_another_stream_works(void)
{
    gpu_start();
    word *result = zeroed(16);
    CUstream stream = gpu_stream();
    sem_init(&called_back, 0, 0);
    gpu_hold(gpu_stream(), zeroed(16));
    for (int i = 0; i < 2; i++) {
        gpu_add(stream, result, SLOW_US);
        MUST(cuLaunchHostFunc(stream, use_result, (void *)result));
    }
    for (int i = 0; i < 2; i++)
        while (sem_wait(&called_back) != 0)
            continue;
    gpu_release();
}

static CUgraphExec end_capture(CUstream stream)
{
    CUgraph graph;
    CUgraphExec executable;
    MUST(cuStreamEndCapture(stream, &graph));
    MUST(cuGraphInstantiate(&executable, graph, 0));
    return executable;
}

static void host_node_between_kernels(void)
{
    gpu_start();
    word *result = zeroed(16);
    CUstream stream = gpu_stream();
    sem_init(&called_back, 0, 0);
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    gpu_add(stream, result, 0);
    MUST(cuLaunchHostFunc(stream, use_result, (void *)result));
    gpu_add(stream, result, 0);
    MUST(cuGraphLaunch(end_capture(stream), stream));
    gpu_sync();
    say("result %u", *result);
}

struct queue {
    pthread_mutex_t lock;
    pthread_cond_t filled;
    int length;
};

static void *produce(void *argument)
{
    struct queue *queue = argument;
    sleep_ms(50);
    pthread_mutex_lock(&queue->lock);
    queue->length++;
    pthread_cond_signal(&queue->filled);
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

static void condition_in_managed_memory(void)
{
    gpu_start();
    struct queue *queue = (struct queue *)zeroed(sizeof *queue);
    gpu_hold(NULL, zeroed(16));
    pthread_t producer = thread_start(produce, queue);
    pthread_mutex_lock(&queue->lock);
    while (!queue->length)
        pthread_cond_wait(&queue->filled, &queue->lock);
    pthread_mutex_unlock(&queue->lock);
    thread_join(producer);
    gpu_release();
}

// ---- What it waits for ----

static void argument_inside_an_allocation(void)
{
    gpu_start();
    word *buffer = zeroed(3 << 20);
    gpu_add(gpu_stream(), buffer + (1 << 19), SLOW_US);
    say("result %u", buffer[1 << 19]);
}

static int fill_last(const struct umguard_sim_launch *launch)
{
    usleep(SLOW_US);
    (*(word **)launch->arguments[0])[-1] = 1;
    return 0;
}

// Each has a neighbour that would begin where it ends.
static void argument_at_an_allocations_end(void)
{
    static const size_t sizes[] = {100, 4096, 64 << 20};
    gpu_start();
    unsigned result = 1;
    for (size_t i = 0; i < COUNT(sizes); i++) {
        word *end = gpu_managed(sizes[i]) + sizes[i] / sizeof *end;
        gpu_managed(sizes[i]);
        end[-1] = 0;
        gpu_run(NULL, "fill_last", fill_last, 1, (size_t[]){sizeof end}, (void *[]){&end});
        result &= end[-1];
    }
    say("result %u", result);
}

struct view {
    int length;
    word *data;
};

static int fill_view(const struct umguard_sim_launch *launch)
{
    usleep(SLOW_US);
    *((struct view *)launch->arguments[1])->data = 1;
    return 0;
}

static void argument_inside_a_structure(void)
{
    gpu_start();
    struct view view = {1, zeroed(16)};
    gpu_run(NULL, "fill_view", fill_view, 2, (size_t[]){1, sizeof view}, (void *[]){&(char){0}, &view});
    say("result %u", *view.data);
}

static void kernels_in_two_streams(void)
{
    gpu_start();
    word *results = zeroed(16);
    gpu_add(gpu_stream(), results, 5 * SLOW_US);
    gpu_add(gpu_stream(), results + 1, 0);
    say("result %u", results[0] * results[1]);
}

static void operands_of_copies_and_fills(void)
{
    gpu_start();
    word *source = zeroed(16), *target = zeroed(16), *filled = zeroed(16);
    CUstream stream = gpu_stream();
    *source = 1;
    gpu_delay(stream);
    MUST(cuMemcpyAsync((CUdeviceptr)target, (CUdeviceptr)source, 4, stream));
    *source = 2;
    gpu_delay(stream);
    MUST(cuMemsetD32Async((CUdeviceptr)filled, 1, 1, stream));
    say("result %u", *filled * *target);
}

static void node_of_a_graph(void)
{
    gpu_start();
    word *result = zeroed(16);
    CUstream stream = gpu_stream();
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    gpu_add(stream, result, SLOW_US);
    MUST(cuGraphLaunch(end_capture(stream), stream));
    say("result %u", *result);
}

static void dawdle(void *unused)
{
    (void)unused;
    sleep_ms(100);
}

static void kernel_behind_a_callback(void)
{
    gpu_start();
    word *result = zeroed(16);
    MUST(cuLaunchHostFunc(NULL, dawdle, NULL));
    gpu_add(NULL, result, 0);
    say("result %u", *result);
}

static void system_call_on_a_result(void)
{
    gpu_start();
    word *result = zeroed(16);
    int ends[2];
    unsigned copy = 0;
    gpu_add(NULL, result, SLOW_US);
    REQUIRE(pipe(ends) == 0 && write(ends[1], (void *)result, 4) == 4 && read(ends[0], &copy, 4) == 4);
    say("result %u", copy);
}

// The filter drops every datagram until the kernel has made its one number 1: the length to keep.
// Linux writes the name of the first network interface, over what the GPU has written.
static void system_call_follows_a_pointer(void)
{
    gpu_start();
    word *other = zeroed(16);
    struct ifreq *interfaces = (struct ifreq *)zeroed(sizeof *interfaces);
    gpu_add(gpu_stream(), other, SLOW_US);
    gpu_add(gpu_stream(), (word *)interfaces, 10 * SLOW_US);
    struct ifconf list = {sizeof *interfaces, .ifc_req = interfaces};
    REQUIRE(ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCGIFCONF, &list) == 0);
    gpu_sync();
    say("first %s", interfaces->ifr_name);
}

// ---- The rest of the mode ----

// The last kernel is given the flag's own allocation, which must be guarded again by then.
static void kernel_waits_for_the_host(void)
{
    gpu_start();
    word *flag = zeroed(16), *result = flag + 2;
    for (unsigned round = 1; round <= 3; round++) {
        gpu_await(NULL, flag, flag + 1, 20000);
        *flag = round;
        gpu_sync();
        say("seen %u", flag[1]);
        *flag = 0;
    }
    gpu_add(NULL, result, SLOW_US);
    say("result %u", *result);
}

static int follow_pointer(const struct umguard_sim_launch *launch)
{
    word *flag = launch->reach(**(void ***)launch->arguments[0]);
    for (double end = seconds_now() + 20; !flag[0] && seconds_now() < end;)
        sleep_ms(1);
    flag[1] = flag[0];
    return 0;
}

static void pointer_hidden_in_memory(void)
{
    gpu_start();
    word *flag = zeroed(16), **table = (word **)zeroed(16);
    *table = flag;
    gpu_run(NULL, "follow_pointer", follow_pointer, 1, (size_t[]){sizeof table}, (void *[]){&table});
    flag[0] = 1;
    gpu_sync();
    say("released %u", flag[1]);
}

// These three are for a driver that hides a kernel's arguments, so that only an attachment can spare a touch its wait.
static void attached_to_the_host(void)
{
    gpu_start();
    word *born_so = gpu_managed_for_host(16), *attached = zeroed(16);
    MUST(cuStreamAttachMemAsync(NULL, (CUdeviceptr)attached, 0, CU_MEM_ATTACH_HOST));
    gpu_sync();
    gpu_hold(NULL, zeroed(16));
    *born_so = *attached = 1;
    gpu_release();
}

static void attached_to_a_stream(void)
{
    gpu_start();
    word *result = zeroed(16);
    CUstream stream = gpu_stream();
    gpu_attach(result, stream);
    gpu_hold(gpu_stream(), zeroed(16));
    gpu_add(stream, result, SLOW_US);
    say("result %u", *result);
    gpu_release();
}

// The attach itself is still in the queue when the kernel is launched.
static void attached_globally_again(void)
{
    gpu_start();
    word *result = gpu_managed_for_host(16);
    CUstream stream = gpu_stream();
    *result = 0;
    gpu_delay(stream);
    MUST(cuStreamAttachMemAsync(stream, (CUdeviceptr)result, 0, CU_MEM_ATTACH_GLOBAL));
    gpu_add(stream, result, SLOW_US);
    say("result %u", *result);
}

static void variable(void)
{
    gpu_start();
    ((umguard_sim_register_variable_fn *)gpu_control("umguard_sim_register_variable"))("total", 4, NULL, true);
    CUmodule module;
    CUdeviceptr total;
    MUST(cuModuleLoadData(&module, "variables"));
    MUST(cuModuleGetGlobal(&total, NULL, module, "total"));
    gpu_add(NULL, (word *)total, SLOW_US);
    say("result %u", *(word *)total);
}

static void hints_and_attachments(void)
{
    gpu_start();
    CUstream stream = gpu_stream();
    word *result = gpu_managed_for_host(16);
    CUdeviceptr address = (CUdeviceptr)result;
    CUmemLocation device = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    MUST(cuMemAdvise(address, 16, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, device));
    MUST(cuMemAdvise(address, 16, CU_MEM_ADVISE_SET_ACCESSED_BY, device));
    MUST(cuMemPrefetchAsync(address, 16, device, 0, stream));
    MUST(cuMemsetD32Async(address, 0, 4, stream));
    gpu_attach(result, gpu_stream());
    gpu_add(stream, result, SLOW_US);
    bool managed[4] = {false};
    MUST(cuPointerGetAttribute(managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address));
    say("result %u", *result * *managed);
}

static void asks_for_concurrent_access(void)
{
    gpu_start();
    int concurrent;
    MUST(cuDeviceGetAttribute(&concurrent, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 0));
    say("concurrent %d", concurrent);
}

static void large_allocations(void)
{
    gpu_start();
    word *small = zeroed(16), *large[3];
    for (size_t i = 0; i < COUNT(large); i++)
        large[i] = gpu_managed(16 << 20);
    for (size_t i = 0; i < COUNT(large); i++) {
        *large[i] = 0;
        gpu_add(NULL, large[i], SLOW_US);
        say("result %u", *large[i]);
    }
    gpu_hold(NULL, NULL);
    *small = 1;
    gpu_release();
    gpu_free(large[0]);
}

static void *run_pipeline(void *frames)
{
    gpu_join();
    CUstream stream = gpu_stream();
    word *frame = gpu_managed(1 << 16);
    for (unsigned i = 0; i < *(unsigned *)frames; i++) {
        *frame = i;
        gpu_add(stream, frame, 0);
        REQUIRE(*frame == i + 1);
    }
    gpu_free(frame);
    MUST(cuStreamDestroy(stream));
    return NULL;
}

static void run_pipelines(unsigned frames)
{
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = thread_start(run_pipeline, &frames);
    for (size_t i = 0; i < COUNT(threads); i++)
        thread_join(threads[i]);
}

static void pipelines(void)
{
    gpu_start();
    run_pipelines(300);
    long memory = status_number("RssAnon:"), mappings = (long)mapping_count(), descriptor = dup(0);
    run_pipelines(3000);
    say("memory %ld mappings %ld descriptors %ld", status_number("RssAnon:") - memory, (long)mapping_count() - mappings,
        dup(0) - descriptor - 1);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(work_on_another_allocation),
        CASE(later_work_in_the_stream),
        CASE(system_calls_on_another_allocation),
        CASE(read_of_a_copys_source),
        CASE(callback_while_another_stream_works),
        CASE(host_node_between_kernels),
        CASE(condition_in_managed_memory),
        CASE(argument_inside_an_allocation),
        CASE(argument_at_an_allocations_end),
        CASE(argument_inside_a_structure),
        CASE(kernels_in_two_streams),
        CASE(operands_of_copies_and_fills),
        CASE(node_of_a_graph),
        CASE(kernel_behind_a_callback),
        CASE(system_call_on_a_result),
        CASE(system_call_follows_a_pointer),
        CASE(kernel_waits_for_the_host),
        CASE(pointer_hidden_in_memory),
        CASE(attached_to_the_host),
        CASE(attached_to_a_stream),
        CASE(attached_globally_again),
        CASE(variable),
        CASE(hints_and_attachments),
        CASE(asks_for_concurrent_access),
        CASE(large_allocations),
        CASE(pipelines),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
