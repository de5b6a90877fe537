// Faults whose handler starts late, as on a busy machine, and touches of pages that a download has closed.
#include <net/if.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/programs/gpu.h"

static struct sigaction installed;
static void (*volatile meanwhile)(void);

static void handle_late(int number, siginfo_t *info, void *context)
{
    void (*act)(void) = meanwhile;
    meanwhile = NULL;
    if (act)
        act();
    installed.sa_sigaction(number, info, context);
}

// `act` stands for what other threads do between the next fault and umguard's handler.
static void delay_next_fault(void (*act)(void))
{
    REQUIRE(unhooked_sigaction(SIGSEGV, NULL, &installed) == 0);
    struct sigaction late = installed;
    late.sa_sigaction = handle_late;
    meanwhile = act;
    REQUIRE(unhooked_sigaction(SIGSEGV, &late, NULL) == 0);
}

static word *flag;

static void finish_kernel(void)
{
    *flag = 1;
    gpu_sync();
}

static void ignore(int number)
{
    (void)number;
}

static void interrupt_wait(void)
{
    raise(SIGUSR1);
    meanwhile = finish_kernel;
}

// The instruction faults again after the signal, and by then its page is open.
static void sync_after_interrupted_wait(void)
{
    gpu_start();
    signal(SIGUSR1, ignore);
    word *seen = gpu_managed(256);
    *seen = 0;
    flag = gpu_pinned_word();
    gpu_await(NULL, flag, seen, 20000);
    if (gpu_with_sync())
        finish_kernel();
    else
        delay_next_fault(interrupt_wait);
    say("seen %u", *seen);
}

static char *registered;

static void register_memory(char *start, size_t size)
{
    registered = start;
    CUDA(cuMemHostRegister(start, size, 0));
}

static void download(char *target, size_t size)
{
    CUdeviceptr source;
    CUDA(cuMemAlloc(&source, size));
    CUDA(cuMemcpyDtoHAsync(target, source, size, gpu_stream()));
}

static void unregister(void)
{
    gpu_sync();
    CUDA(cuMemHostUnregister(registered));
}

static void unregistered_after_fault(void)
{
    gpu_start();
    register_memory(page_map(PROT_READ | PROT_WRITE), (size_t)getpagesize());
    download(registered, 64);
    delay_next_fault(unregister);
    say("beside %u", *(word *)(void *)(registered + 128));
}

// glibc puts two words before a block that has a mapping of its own, and reads them for malloc_usable_size.
static void header_where_managed_memory_was(void)
{
    enum { SIZE = 32 << 20 };
    gpu_start();
    word *freed = gpu_managed(SIZE);
    gpu_free(freed);
    volatile size_t *header = mmap((void *)freed, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(header != MAP_FAILED);
    header[1] = SIZE + 2;
    register_memory((char *)(header + 2), SIZE - 2 * sizeof *header);
    download(registered, 64);
    say("size %zu", header[1]);
    unregister();
}

// libc's string functions read whole vectors, which reach past a string's end and, near a page's end, before its start.
static void strings_between_downloads(void)
{
    enum { GAP = 256, STEP = 24 };
    gpu_start();
    size_t size = (size_t)getpagesize();
    register_memory(page_map(PROT_READ | PROT_WRITE), size);
    size_t total = 0;
    for (size_t end = size - 2 * GAP; end < size; end += STEP) {
        for (size_t length = 8; length < 2 * GAP; length *= 3) {
            char *string = memset(registered + end - length, 'a', length);
            string[length - 1] = 0;
            download(string - GAP, GAP);
            download(registered + end, size - end);
            __asm__ volatile("" : "+r"(string) : : "memory");
            total += strlen(string) + (size_t)(strchr(string, 'b') != NULL);
            gpu_sync();
        }
    }
    say("total %zu", total);
}

static void string_in_download(void)
{
    gpu_start();
    register_memory(page_map(PROT_READ | PROT_WRITE), (size_t)getpagesize());
    char *string = memset(registered + 64, 'a', 100);
    CUdeviceptr zeros;
    CUDA(cuMemAlloc(&zeros, 100));
    CUDA(cuMemsetD8(zeros, 0, 100));
    gpu_sync();
    gpu_add(NULL, gpu_pinned_word(), SLOW_US);
    CUDA(cuMemcpyDtoHAsync(string, zeros, 100, NULL));
    gpu_missing_sync();
    say("length %zu", strlen(string));
}

// No fault shows these touches: the kernel makes them, for libc or through a pointer in a structure.
static void calls_beside_download(void)
{
    gpu_start();
    register_memory(page_map(PROT_READ | PROT_WRITE), (size_t)getpagesize());
    const char *text = memcpy(registered + 256, "text\n", sizeof "text\n");
    REQUIRE(setvbuf(stdout, NULL, _IONBF, 0) == 0);
    download(registered, 64);
    say("written %d", fputs(text, stdout) >= 0 && puts(text) >= 0);
    struct ifconf list = {.ifc_len = 2048, .ifc_buf = registered + 1024};
    say("listed %d", ioctl(socket(AF_UNIX, SOCK_DGRAM, 0), SIOCGIFCONF, &list));
    unregister();
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(sync_after_interrupted_wait), CASE(unregistered_after_fault), CASE(header_where_managed_memory_was),
        CASE(strings_between_downloads),   CASE(string_in_download),       CASE(calls_beside_download),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
