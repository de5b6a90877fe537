// Work on each kind of memory that umguard closes with mprotect, for a GPU that may obey the CPU's page tables.
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/programs/gpu.h"

enum { SIZE = 1 << 20 };

// Through a system call, which is checked with no gate too.
static void send_word(word *counter)
{
    int ends[2];
    unsigned sent = 0;
    REQUIRE(pipe(ends) == 0);
    gpu_missing_sync();
    REQUIRE(write(ends[1], (void *)counter, sizeof sent) == sizeof sent && read(ends[0], &sent, sizeof sent) > 0);
    say("sent %u", sent);
    gpu_sync();
}

static void managed(void)
{
    gpu_start();
    // The second allocation may reuse the pages of the first.
    for (int round = 0; round < 2; round++) {
        word *counter = gpu_managed(SIZE);
        *counter = 0;
        gpu_add(NULL, counter, SLOW_US);
        send_word(counter);
        gpu_free(counter);
    }
}

static void download_into(void *target)
{
    CUdeviceptr source;
    REQUIRE(!cuMemAlloc(&source, SIZE) && !cuMemsetD32(source, 1, SIZE / sizeof(word)));
    gpu_add(NULL, (word *)source, SLOW_US);
    REQUIRE(!cuMemcpyDtoHAsync(target, source, SIZE, NULL));
    send_word(target);
}

static void pinned(void)
{
    gpu_start();
    void *target;
    CUDA(cuMemHostAlloc(&target, SIZE, 0));
    download_into(target);
}

static void registered(void)
{
    gpu_start();
    void *target = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(!cuMemHostRegister(target, SIZE, 0));
    download_into(target);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {CASE(managed), CASE(pinned), CASE(registered)};
    return program_run(cases, COUNT(cases), argc, argv);
}
