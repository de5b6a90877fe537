// System calls that fail with EFAULT on memory that no hook could know of. umguard may wait, and make them again.
#include <errno.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/support/programs/gpu.h"

// As Abseil and LLVM's unwinder ask whether an address can be read.
static void address_probe_while_active(void)
{
    gpu_start();
    word *seen = gpu_managed(sizeof *seen);
    word *flag = gpu_pinned_word();
    gpu_await(NULL, flag, seen, 3000);
    long result = syscall(SYS_rt_sigprocmask, ~0L, page_map(PROT_NONE), NULL, _NSIG / 8, 0L, 0L);
    say("unreadable %d", result == -1 && errno == EFAULT);
    *flag = 1;
    gpu_sync();
    say("seen %u", *seen);
}

// No hook can know that the structure points to managed memory.
static void ioctl_with_inner_pointer(void)
{
    gpu_start();
    word *memory = gpu_managed(4096);
    struct ifconf list = {.ifc_len = 4096, .ifc_buf = (char *)memory};
    int endpoint = socket(AF_UNIX, SOCK_DGRAM, 0);
    gpu_add(NULL, gpu_pinned_word(), SLOW_US);
    gpu_missing_sync();
    say("bad pointer %d", strcmp(program_argument(), "bad") == 0 && ioctl(endpoint, SIOCGIFCONF, NULL) == -1);
    say("listed %d", ioctl(endpoint, SIOCGIFCONF, &list));
}

// The number has no row in umguard's table.
static void unlisted_system_call(void)
{
    gpu_start();
    word *memory = gpu_managed(256);
    gpu_add(NULL, memory, SLOW_US);
    gpu_missing_sync();
    say("filled %ld", syscall(SYS_sysinfo, memory));
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(address_probe_while_active),
        CASE(ioctl_with_inner_pointer),
        CASE(unlisted_system_call),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
