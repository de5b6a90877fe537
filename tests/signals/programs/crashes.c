// Programs with a crash of their own, which must stay that crash.
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/programs/gpu.h"

// Large enough that a real driver gives the pages back to the system when it is freed.
enum { LARGE = 32 << 20 };

static void wild_write(void)
{
    gpu_start_and_touch();
    *(word *)page_map(PROT_READ) = 1;
}

static void past_end_of_file(void)
{
    gpu_start_and_touch();
    word *beyond = mmap(NULL, sizeof(word), PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    REQUIRE(beyond != MAP_FAILED);
    say("%u", *beyond);
}

// A sent signal, unlike a fault, does not come again when the handler returns.
static void sent_segv(void)
{
    gpu_start_and_touch();
    raise(SIGSEGV);
}

static void sent_while_ignored(void)
{
    signal(SIGSEGV, SIG_IGN);
    word *counter = gpu_start_and_touch();
    raise(SIGSEGV);
    gpu_touch_early(counter);
}

static void fault_while_ignored(void)
{
    signal(SIGSEGV, SIG_IGN);
    wild_write();
}

static void fault_while_blocked(void)
{
    signal(SIGSEGV, _exit);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    wild_write();
}

static void fault_again(int number)
{
    static volatile sig_atomic_t entered;
    say("signal %d", number);
    REQUIRE(!entered++);
    *(word *)page_map(PROT_NONE) = 1;
}

static void fault_in_handler(void)
{
    signal(SIGSEGV, fault_again);
    wild_write();
}

// Opening the page does not help, and must not be tried for ever.
static void jump_into_managed(void)
{
    void (*data)(void) = (void (*)(void))gpu_start_and_touch();
    data();
}

static void own_protection_key(void)
{
    gpu_start_and_touch();
    word *page = page_map(PROT_READ | PROT_WRITE);
    int key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
    REQUIRE(key > 0 && pkey_mprotect((void *)page, sizeof *page, PROT_READ | PROT_WRITE, key) == 0);
    *page = 1;
}

// The argument is the folder for the core.
static void dump_core(void)
{
    REQUIRE(chdir(program_argument()) == 0);
    struct rlimit limit;
    REQUIRE(getrlimit(RLIMIT_CORE, &limit) == 0);
    limit.rlim_cur = limit.rlim_max;
    REQUIRE(setrlimit(RLIMIT_CORE, &limit) == 0);
    FILE *filter = fopen("/proc/self/coredump_filter", "w");
    REQUIRE(filter && fputs("0", filter) >= 0 && fclose(filter) == 0);
    gpu_start_and_touch();
    word *page = page_map(PROT_NONE);
    say("%p", (void *)page);
    *page = 1;
}

static __attribute__((noinline)) word *make_buffer(void)
{
    word *buffer = gpu_managed(LARGE);
    *buffer = 1;
    return buffer;
}

static __attribute__((noinline)) void release_buffer(word *buffer)
{
    gpu_free(buffer);
    say("freed");
}

static void touch_freed(void)
{
    gpu_start();
    word *buffer = make_buffer();
    gpu_add(NULL, buffer, 0);
    gpu_sync();
    release_buffer(buffer);
    say("%u", buffer[LARGE / 2 / sizeof(word)]);
}

static void touch_freed_with_handler(void)
{
    signal(SIGSEGV, _exit);
    touch_freed();
}

static __attribute__((noinline)) void reset_device(void)
{
    CUDA(cuDevicePrimaryCtxReset(0));
    say("reset");
}

static void touch_after_reset(void)
{
    gpu_start();
    word *buffer = make_buffer();
    reset_device();
    say("%u", buffer[LARGE / 2 / sizeof(word)]);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(wild_write),          CASE(past_end_of_file),    CASE(sent_segv),        CASE(sent_while_ignored),
        CASE(fault_while_ignored), CASE(fault_while_blocked), CASE(fault_in_handler), CASE(jump_into_managed),
        CASE(own_protection_key),  CASE(dump_core),           CASE(touch_freed),      CASE(touch_freed_with_handler),
        CASE(touch_after_reset),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
