// Programs that call CUDA on stacks of their own making.
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/support/programs/gpu.h"

enum { STACK_SIZE = 1 << 18 };

// Jumps to `entry` as if it had been called from `return_address`.
void enter_stack(void (*entry)(void), void *top, uintptr_t return_address);
#ifdef __x86_64__
__asm__(".text\nenter_stack: mov %rsi, %rsp\npush %rdx\njmp *%rdi");
#else
__asm__(".text\nenter_stack: mov sp, x1\nmov x30, x2\nbr x0");
#endif

static void touch_and_exit(void)
{
    gpu_start_and_touch();
    exit(0);
}

// Closed pages lie on both sides of the stack.
static void run_by_hand(void (*entry)(void), uintptr_t return_address)
{
    char *stack =
        (char *)mmap(NULL, 3 * (size_t)STACK_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + STACK_SIZE;
    REQUIRE(mprotect(stack, STACK_SIZE, PROT_READ | PROT_WRITE) == 0);
    enter_stack(entry, stack + STACK_SIZE, return_address);
}

static void stack_ends_in_a_wild_address(void)
{
    run_by_hand(touch_and_exit, 0xdeadbeefdeadbeef);
}

// An unwinder takes this for a frame of the caller, and looks for its caller beyond the stack.
__attribute__((noinline)) static uintptr_t own_return_address(void)
{
    return (uintptr_t)__builtin_return_address(0);
}

static void stack_ends_in_a_function(void)
{
    volatile char frame[512] = {0};
    run_by_hand(touch_and_exit, own_return_address() + frame[0]);
    frame[1] = 1;
}

static word *counter;

static void end(int signal)
{
    (void)signal;
    _exit(0);
}

// The argument is how much of the stack is left for the launch.
static void launch_near_the_end(void)
{
    volatile char *used = alloca(STACK_SIZE - strtoul(program_argument(), NULL, 10));
    *used = 0;
    gpu_add(NULL, counter, 0);
    end(*used);
}

static void stack_overflows_in_a_launch(void)
{
    static char alternate[STACK_SIZE];
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL) == 0);
    REQUIRE(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = end, .sa_flags = SA_ONSTACK}, NULL) == 0);
    gpu_start();
    counter = gpu_managed(sizeof *counter);
    run_by_hand(launch_near_the_end, 0);
}

static void download_to_a_local(void)
{
    unsigned local = 0;
    CUdeviceptr source = gpu_device(sizeof local);
    CUDA(cuMemsetD8(source, 1, sizeof local));
    CUDA(cuMemcpyDtoHAsync(&local, source, sizeof local, NULL));
    gpu_sync();
    say("local %#x", local);
}

static void run_in_context(void *stack)
{
    ucontext_t outer, inner;
    REQUIRE(getcontext(&inner) == 0);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    inner.uc_link = &outer;
    makecontext(&inner, download_to_a_local, 0);
    REQUIRE(swapcontext(&outer, &inner) == 0);
}

static void stack_in_pinned_memory(void)
{
    gpu_start();
    run_in_context(gpu_pinned(STACK_SIZE));
}

static void stack_in_host_attached_memory(void)
{
    gpu_start();
    run_in_context((void *)gpu_managed_for_host(STACK_SIZE));
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(stack_ends_in_a_wild_address), CASE(stack_ends_in_a_function),      CASE(stack_overflows_in_a_launch),
        CASE(stack_in_pinned_memory),       CASE(stack_in_host_attached_memory),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
