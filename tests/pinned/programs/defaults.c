// Correct programs that a check of pinned memory could easily break.
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "copies.h"

static sem_t released;
static word *flags;

static void await_release(void *unused)
{
    (void)unused;
    while (sem_wait(&released) != 0)
        continue;
}

// The argument says what holds the stream back.
static void hold(void)
{
    flags[0] = 0;
    if (strcmp(program_argument(), "callback") == 0)
        MUST(cuLaunchHostFunc(stream, await_release, NULL));
    else if (strcmp(program_argument(), "value") == 0)
        MUST(cuStreamWaitValue32(stream, (CUdeviceptr)flags, 1, CU_STREAM_WAIT_VALUE_GEQ));
    else
        gpu_await(stream, flags, flags + 1, 60000);
}

static void release(void)
{
    flags[0] = 1;
    sem_post(&released);
}

// The upload is queued before its bytes are ready. The second round's are on an open edge.
static void fills_an_upload_that_it_holds_back(void)
{
    start();
    flags = gpu_pinned(PAGE);
    byte *bytes = gpu_pinned(PAGE);
    for (int round = 0; round < 2; round++) {
        sem_init(&released, 0, 0);
        hold();
        upload(bytes + round, 100);
        bytes[round] = 5 + round;
        release();
        say_uploaded(0);
    }
}

// The hold has been released, so the copy finishes by itself.
static void reads_early_after_a_release(void)
{
    start();
    flags = gpu_pinned(PAGE);
    byte *target = gpu_pinned(100);
    sem_init(&released, 0, 0);
    hold();
    download(target, 100);
    release();
    read_early(target);
}

static void tick(int number)
{
    (void)number;
}

static void linger(void *unused)
{
    (void)unused;
    sleep_ms(200);
}

static void reads_early_under_a_timer(void)
{
    start();
    byte *target = gpu_pinned(100);
    signal(SIGALRM, tick);
    MUST(cuLaunchHostFunc(stream, linger, NULL));
    download(target, 100);
    ualarm(5000, 5000);
    read_early(target);
}

// The kernel that could poll comes after the copy, which is only slow.
static void reads_early_before_a_possible_hold(void)
{
    start();
    byte *target = gpu_pinned(100);
    gpu_add(stream, (word *)sink, 1300000);
    download(target, 100);
    gpu_add(stream, gpu_pinned_word(), 0);
    read_early(target);
}

static void shares_a_semaphore_beside_a_download(void)
{
    size_t size = (size_t)getpagesize();
    byte *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_t *shared = (sem_t *)(page + size) - 1;
    REQUIRE(page != MAP_FAILED && sem_init(shared, 1, 0) == 0);
    if (fork() == 0) {
        alarm(10);
        _exit(sem_wait(shared));
    }
    start();
    MUST(cuMemHostRegister((void *)page, size, 0));
    sleep_ms(50);
    download(page, 100);
    sem_post(shared);
    gpu_sync();
    int status;
    REQUIRE(wait(&status) > 0);
    say("the child's status is %d", status);
}

static byte *protected_page;
static volatile int faults;

static void unprotect(int number)
{
    (void)number;
    faults++;
    mprotect((void *)protected_page, (size_t)getpagesize(), PROT_READ | PROT_WRITE);
}

// As a garbage collector does, to learn of writes.
static void write_protects_registered_memory(void)
{
    start();
    size_t size = (size_t)getpagesize();
    protected_page = page_map(PROT_READ | PROT_WRITE);
    MUST(cuMemHostRegister((void *)protected_page, size, 0));
    signal(SIGSEGV, unprotect);
    REQUIRE(mprotect((void *)protected_page, size, PROT_READ) == 0);
    upload(protected_page, size);
    gpu_sync();
    pid_t child = fork();
    *protected_page = 1;
    if (child == 0)
        _exit(faults);
    int status;
    REQUIRE(wait(&status) == child);
    say("faults %d, and %d in a child", faults, WEXITSTATUS(status));
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(fills_an_upload_that_it_holds_back),
        CASE(reads_early_after_a_release),
        CASE(reads_early_under_a_timer),
        CASE(reads_early_before_a_possible_hold),
        CASE(shares_a_semaphore_beside_a_download),
        CASE(write_protects_registered_memory),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
