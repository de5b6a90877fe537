// Programs that leave umguard short of something: keys, mappings, memory, a place to write, or a lock.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/programs/gpu.h"

enum { BUFFERS = 64 };

static word *managed;

static void no_keys(void)
{
    while (pkey_alloc(0, PKEY_DISABLE_ACCESS) >= 0)
        continue;
    gpu_start_and_touch();
}

// Gives every other page of a reservation another protection, until the kernel refuses to split it further.
static void use_up_mappings(char *reservation, size_t pages)
{
    size_t page = (size_t)getpagesize();
    size_t i = 1;
    while (mprotect(reservation + i * page, page, PROT_READ) == 0) {
        i += 2;
        REQUIRE(i < pages);
    }
}

// Buffers that are attached to a stream close apart from their neighbours, which splits a mapping.
static void no_mappings(void)
{
    word *counter = gpu_start_and_touch();
    word *buffers[BUFFERS];
    for (int i = 0; i < BUFFERS; i++) {
        buffers[i] = gpu_managed(64);
        *buffers[i] = 0;
    }
    gpu_touch_early(counter);

    CUstream stream = gpu_stream();
    gpu_attach(gpu_managed(64), stream);
    size_t pages = (size_t)1 << 21;
    size_t size = pages * (size_t)getpagesize();
    char *reservation = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(reservation != MAP_FAILED);
    use_up_mappings(reservation, pages);
    unsigned sum = 0;
    for (int round = 0; round < 3; round++) {
        for (int i = round; i < BUFFERS; i += 3) {
            sum += ++*buffers[i];
            gpu_attach(buffers[i], stream);
        }
        gpu_sync();
        gpu_add(NULL, counter, 0);
        gpu_sync();
    }
    munmap(reservation, size);
    say("sum %u", sum);
    gpu_touch_early(counter);
}

static void *do_nothing(void *unused)
{
    return unused;
}

// libc keeps a reserve of heap and thread stacks, on which the program and the driver live. Whatever umguard asks of
// the kernel fails.
static void use_up_address_space(void)
{
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = thread_start(do_nothing, NULL);
    for (size_t i = 0; i < COUNT(threads); i++)
        thread_join(threads[i]);
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
    void *volatile reserve = malloc(64 << 20);
    free(reserve);
    struct rlimit limit = {(rlim_t)status_number("VmSize:") * 1024, RLIM_INFINITY};
    REQUIRE(setrlimit(RLIMIT_AS, &limit) == 0);
}

static void no_memory_at_first_touch(void)
{
    gpu_start();
    word *counter = gpu_managed(sizeof *counter);
    *counter = 0;
    gpu_add(NULL, counter, 0);
    gpu_sync();
    use_up_address_space();
    gpu_add(NULL, counter, SLOW_US);
    gpu_missing_sync();
    say("counter %u", *counter > 0);
    gpu_sync();
    say("counter %u", *counter);
}

static void no_memory_for_records(void)
{
    word *counter = gpu_start_and_touch();
    use_up_address_space();
    for (int i = 0; i < 50000; i++) {
        gpu_add(NULL, counter, 0);
        CUDA(cuEventRecord(gpu_event(), NULL));
        if (i % 256 == 0)
            gpu_sync();
    }
    gpu_sync();
    say("counter %u", *counter);
}

static void two_sites(void)
{
    word *counter = gpu_start_and_touch();
    gpu_add(NULL, counter, SLOW_US);
    gpu_missing_sync();
    say("counter %u", ++*counter);
}

static void no_files(void)
{
    gpu_start();
    word *counter = gpu_managed(sizeof *counter);
    *counter = 0;
    struct rlimit limit = {64, 64};
    REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    while (dup(STDIN_FILENO) >= 0)
        continue;
    gpu_touch_early(counter);
}

static void closed_stderr(void)
{
    close(STDERR_FILENO);
    two_sites();
}

static void stderr_number_reused(void)
{
    close(STDERR_FILENO);
    REQUIRE(memfd_create("data", MFD_CLOEXEC) == STDERR_FILENO);
    two_sites();
    say("the program's file holds %td bytes", lseek(STDERR_FILENO, 0, SEEK_END));
}

static void stderr_without_reader(void)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0 && close(ends[0]) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
    two_sites();
}

static void stderr_is_full_pipe(void)
{
    int ends[2];
    REQUIRE(pipe2(ends, O_NONBLOCK) == 0);
    while (write(ends[1], ends, sizeof ends) > 0)
        continue;
    REQUIRE(fcntl(ends[1], F_SETFL, 0) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
    two_sites();
}

// As a daemon does, after umguard has opened its log: the numbers now name a file of the program's.
static void descriptors_reused(void)
{
    word *counter = gpu_start_and_touch();
    int data = memfd_create("data", 0);
    for (int file = STDERR_FILENO + 1; file < 1024; file++) {
        struct stat found;
        if (file != data && fstat(file, &found) == 0 && S_ISREG(found.st_mode) && found.st_nlink > 0)
            REQUIRE(dup2(data, file) == file);
    }
    gpu_add(NULL, counter, SLOW_US);
    gpu_missing_sync();
    ++*counter;
    say("the program's file holds %td bytes", lseek(data, 0, SEEK_END));
}

static int touch_in_loader(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)object, (void)size, (void)unused;
    say("counter %u", *managed);
    return 1;
}

static void launch_on_new_counter(void)
{
    gpu_start();
    managed = gpu_managed(sizeof *managed);
    *managed = 0;
    gpu_add(NULL, managed, SLOW_US);
    gpu_missing_sync();
}

static void toucher_holds_locks(void)
{
    launch_on_new_counter();
    flockfile(stdout);
    flockfile(stderr);
    dl_iterate_phdr(touch_in_loader, NULL);
    funlockfile(stderr);
    funlockfile(stdout);
}

static sem_t locked;
static sem_t touched;

static void await_touch(int number)
{
    (void)number;
    sem_post(&locked);
    sem_wait(&touched);
}

static void *hold_locks(void *unused)
{
    flockfile(stderr);
    signal(SIGUSR1, await_touch);
    REQUIRE(dlopen(program_argument(), RTLD_NOW));
    funlockfile(stderr);
    return unused;
}

// The argument is the library made from slow_constructor.c.
static void another_thread_holds_locks(void)
{
    sem_init(&locked, 0, 0);
    sem_init(&touched, 0, 0);
    launch_on_new_counter();
    pthread_t holder = thread_start(hold_locks, NULL);
    sem_wait(&locked);
    say("counter %u", *managed);
    sem_post(&touched);
    thread_join(holder);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(no_keys),
        CASE(no_mappings),
        CASE(no_memory_at_first_touch),
        CASE(no_memory_for_records),
        CASE(two_sites),
        CASE(no_files),
        CASE(closed_stderr),
        CASE(stderr_number_reused),
        CASE(stderr_without_reader),
        CASE(stderr_is_full_pipe),
        CASE(descriptors_reused),
        CASE(toucher_holds_locks),
        CASE(another_thread_holds_locks),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
