// Launches whose arguments lie in managed memory while an earlier kernel is active. The driver reads them, so the
// launch is a touch.
#include "tests/support/programs/gpu.h"

// An object that holds its kernel's arguments, laid out as the kernel's parameters are.
static struct job {
    word *counter;
    unsigned long long nanoseconds;
    void *pointers[2];
} * job;

static word *counter;

static void launch_twice(void **arguments, void **extra)
{
    job->counter = counter;
    job->nanoseconds = SLOW_US * 1000ULL;
    *counter = 0;
    for (int i = 0; i < 2; i++) {
        gpu_missing_sync();
        CUDA(cuLaunchKernel(gpu_add_kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, extra));
    }
    gpu_sync();
    say("counter %u", *counter);
}

static void start(void)
{
    gpu_start();
    job = (struct job *)gpu_managed(sizeof *job);
    counter = gpu_managed(sizeof *counter);
}

static void first_value(void)
{
    start();
    launch_twice((void *[]){&job->counter, &(unsigned long long){0}}, NULL);
}

static void last_value(void)
{
    start();
    launch_twice((void *[]){&counter, &job->nanoseconds}, NULL);
}

static void array(void)
{
    start();
    job->pointers[0] = &counter;
    job->pointers[1] = &(unsigned long long){0};
    launch_twice(job->pointers, NULL);
}

static void buffer(void)
{
    start();
    size_t size = offsetof(struct job, pointers);
    launch_twice(
        NULL, (void *[]){CU_LAUNCH_PARAM_BUFFER_POINTER, job, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END});
}

// No work locks memory that is attached to the host.
static void in_memory_for_the_host(void)
{
    gpu_start();
    job = (struct job *)gpu_managed_for_host(sizeof *job);
    counter = gpu_pinned_word();
    gpu_hold(gpu_stream(), NULL);
    *job = (struct job){counter, 0, {&job->counter, &job->nanoseconds}};
    CUDA(cuLaunchKernel(gpu_add_kernel, 1, 1, 1, 1, 1, 1, 0, NULL, job->pointers, NULL));
    gpu_release();
    say("counter %u", *counter);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {CASE(first_value), CASE(last_value), CASE(array), CASE(buffer),
                                                CASE(in_memory_for_the_host)};
    return program_run(cases, COUNT(cases), argc, argv);
}
