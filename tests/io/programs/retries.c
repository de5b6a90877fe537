// System calls that fail with EFAULT. If that is for memory that no hook could know of, umguard may wait, and make them
// again. If the memory is gone, they must fail as they do without umguard.
#include <errno.h>
#include <net/if.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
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

static int ends[2];
static _Atomic long reader;

static void *read_into(void *memory)
{
    struct iovec *piece = (struct iovec *)memory + 1;
    struct msghdr *message = (struct msghdr *)(piece + 1);
    *piece = (struct iovec){memory, 1};
    *message = (struct msghdr){.msg_iov = piece, .msg_iovlen = 1};
    reader = syscall(SYS_gettid);
    ssize_t got = strcmp(program_argument(), "vector") == 0    ? readv(ends[0], piece, 1)
                  : strcmp(program_argument(), "message") == 0 ? recvmsg(ends[0], message, 0)
                                                               : read(ends[0], memory, 1);
    say("got %zd, bad address %d", got, errno == EFAULT);
    return NULL;
}

static bool sleeps(long thread)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/self/task/%ld/stat", thread);
    FILE *file = fopen(path, "r");
    REQUIRE(file && fscanf(file, "%*d (%*[^)]) %c", &state) == 1);
    fclose(file);
    return state == 'S';
}

// As when one thread exits while another waits for input.
static void context_ends_during_a_read(void)
{
    gpu_start();
    REQUIRE(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    pthread_t thread = thread_start(read_into, (void *)gpu_managed(256));
    while (!reader || !sleeps(reader))
        sleep_ms(1);
    CUDA(cuDevicePrimaryCtxReset(0));
    REQUIRE(write(ends[1], "x", 1) == 1);
    thread_join(thread);
}

// The first piece is managed memory, and the second is no memory at all.
static void write_from_a_bad_piece(void)
{
    gpu_start();
    REQUIRE(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    struct iovec pieces[] = {{(void *)gpu_managed(256), 1}, {page_map(PROT_NONE), 1}};
    ssize_t sent = writev(ends[1], pieces, COUNT(pieces));
    say("sent %zd, bad address %d", sent, errno == EFAULT);
    say("arrived %zd", recv(ends[0], (char[2]){0}, 2, MSG_DONTWAIT));
    pieces[0] = (struct iovec){(void *)gpu_managed(1 << 16), 1 << 16};
    say("saved %zd", writev(memfd_create("part", 0), pieces, COUNT(pieces)));
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(address_probe_while_active), CASE(ioctl_with_inner_pointer), CASE(unlisted_system_call),
        CASE(context_ends_during_a_read), CASE(write_from_a_bad_piece),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
