// I/O on managed buffers. The kernel raises no signal for a closed page: the call fails with EFAULT or comes up short.
// Each form is called by its own name, which these would change.
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "io_forms.h"
#include "tests/support/programs/gpu.h"

#undef fread_unlocked
#undef fwrite_unlocked

// libc declares these for fortified builds only.
ssize_t __read_chk(int, void *, size_t, size_t);
ssize_t __pread_chk(int, void *, size_t, off_t, size_t);
ssize_t __pread64_chk(int, void *, size_t, off64_t, size_t);
ssize_t __recv_chk(int, void *, size_t, size_t, int);
ssize_t __recvfrom_chk(int, void *, size_t, size_t, int, struct sockaddr *, socklen_t *);
size_t __fread_chk(void *, size_t, size_t, size_t, FILE *);
size_t __fread_unlocked_chk(void *, size_t, size_t, size_t, FILE *);

// More than stdio buffers, so that it hands the caller's pages to the kernel; less than a socket holds.
enum { SIZE = 32768, WORDS = SIZE / sizeof(word) };
enum peer { PEER_FILE, PEER_SOCKET };

static unsigned sent[WORDS];

#define DEFINE(name, peer, arguments)                                                                     \
    static long call_##name(int file, FILE *stream, char *buffer, size_t size)                            \
    {                                                                                                     \
        struct iovec vector[2] = {{buffer, size / 2}, {buffer + size / 2, size / 2}};                     \
        struct mmsghdr messages[1] = {{.msg_hdr = {.msg_iov = vector, .msg_iovlen = 2}}};                 \
        (void)file, (void)stream, (void)messages;                                                         \
        volatile long result = (long)name arguments; /* not a tail call, so that the report has a line */ \
        return result;                                                                                    \
    }
IO_INPUTS(DEFINE)
IO_OUTPUTS(DEFINE)

struct form {
    const char *name;
    enum peer peer;
    long (*call)(int file, FILE *stream, char *buffer, size_t size);
};

#define ROW(name, peer, arguments) {#name, PEER_##peer, call_##name},
static const struct form inputs[] = {IO_INPUTS(ROW)};
static const struct form outputs[] = {IO_OUTPUTS(ROW)};

// The program's end and the far end. Each has an offset of its own.
static void connect_ends(enum peer peer, int ends[2])
{
    if (peer == PEER_SOCKET) {
        REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
        return;
    }
    char path[32];
    ends[0] = memfd_create("data", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", ends[0]);
    ends[1] = open(path, O_RDWR);
    REQUIRE(ends[1] >= 0);
}

static word *start(void)
{
    for (unsigned i = 0; i < WORDS; i++)
        sent[i] = 1000 + i;
    gpu_start();
    word *buffer = gpu_managed(SIZE);
    memset((void *)buffer, 0, SIZE);
    return buffer;
}

static void launch_on_last_word(word *buffer)
{
    gpu_add(NULL, &buffer[WORDS - 1], SLOW_US / 4);
    gpu_missing_sync();
}

static void every_input(void)
{
    word *buffer = start();
    for (const struct form *form = inputs; form < inputs + COUNT(inputs); form++) {
        int ends[2];
        connect_ends(form->peer, ends);
        FILE *stream = fdopen(ends[0], "r");
        REQUIRE(write(ends[1], sent, SIZE) == SIZE);
        memset((void *)buffer, 0, SIZE);
        launch_on_last_word(buffer);
        errno = EDOM;
        long result = form->call(ends[0], stream, (char *)buffer, SIZE);
        int error = errno;
        gpu_sync();
        say("%s: %ld, errno %d, intact %d", form->name, result, error, memcmp((void *)buffer, sent, SIZE) == 0);
        fclose(stream);
        close(ends[1]);
    }
}

static void every_output(void)
{
    word *buffer = start();
    for (const struct form *form = outputs; form < outputs + COUNT(outputs); form++) {
        int ends[2];
        connect_ends(form->peer, ends);
        FILE *stream = fdopen(ends[0], "w");
        launch_on_last_word(buffer);
        errno = EDOM;
        long result = form->call(ends[0], stream, (char *)buffer, SIZE);
        int error = errno;
        fclose(stream);
        gpu_sync();
        ssize_t arrived = read(ends[1], sent, SIZE);
        say("%s: %ld, errno %d, arrived %zd, last %u", form->name, result, error, arrived, sent[WORDS - 1]);
        close(ends[1]);
    }
}

// The vector, the header and the ancillary data are the kernel's to read and write too.
static void descriptors_in_managed(void)
{
    word *buffer = start();
    struct iovec *vector = (struct iovec *)gpu_managed(sizeof *vector);
    struct msghdr *header = (struct msghdr *)gpu_managed(sizeof *header);
    struct sockaddr *address = (struct sockaddr *)gpu_managed(sizeof(struct sockaddr_storage));
    socklen_t *length = (socklen_t *)gpu_managed(sizeof *length);
    *vector = (struct iovec){sent, 64};
    *header = (struct msghdr){.msg_iov = vector, .msg_iovlen = 1};
    *length = sizeof(struct sockaddr_storage);
    int ends[2];
    connect_ends(PEER_SOCKET, ends);
    REQUIRE(bind(ends[0], &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)) == 0);
    launch_on_last_word(buffer);
    say("writev %zd", writev(ends[0], vector, 1));
    launch_on_last_word(buffer);
    say("sendmsg %zd", sendmsg(ends[0], header, 0));
    launch_on_last_word(buffer);
    say("recvmsg %zd", recvmsg(ends[1], header, 0));
    launch_on_last_word(buffer);
    say("recvfrom %zd", recvfrom(ends[1], sent, 64, 0, address, length));
}

static void bad_arguments(void)
{
    word *buffer = start();
    gpu_touch_early(buffer);
    void *wild = page_map(PROT_NONE);
    int ends[2];
    connect_ends(PEER_SOCKET, ends);
    REQUIRE(write(ends[1], sent, 64) == 64);
    volatile int negative = -1;
    gpu_add(NULL, buffer, 0);
    gpu_sync();
#define TRY(call) (errno = 0, (void)!(call), say("%s: errno %d", #call, errno))
    TRY(write(ends[0], wild, 64));
    TRY(readv(ends[0], wild, 1));
    TRY(writev(ends[0], (struct iovec[]){{sent, 1}}, negative));
    TRY(sendmsg(ends[0], wild, 0));
    TRY(recvmsg(ends[0], &(struct msghdr){.msg_iov = wild, .msg_iovlen = 1}, 0));
    TRY(recvmmsg(ends[0], wild, 1, 0, NULL));
    TRY(read(-1, (void *)buffer, SIZE));
}

static int pipe_ends[2];

static void *read_pipe(void *buffer)
{
    say("read %zd", read(pipe_ends[0], buffer, SIZE));
    return NULL;
}

static pthread_t start_blocked_reader(word *buffer)
{
    REQUIRE(pipe(pipe_ends) == 0);
    gpu_add(NULL, buffer, 0);
    gpu_sync();
    pthread_t reader = thread_start(read_pipe, (void *)buffer);
    sleep_ms(300);
    return reader;
}

// The launch must neither wait for the read nor close the pages under it; afterwards they are guarded again.
static void launch_during_blocked_read(void)
{
    word *buffer = start();
    pthread_t reader = start_blocked_reader(buffer);
    gpu_add(NULL, gpu_pinned_word(), 0);
    gpu_sync();
    REQUIRE(write(pipe_ends[1], sent, SIZE) == SIZE);
    thread_join(reader);
    say("intact %d", memcmp((void *)buffer, sent, SIZE) == 0);
    gpu_touch_early(buffer);
}

// The data arrives while the GPU is active, and the touch follows with no further launch to close the pages.
static void read_ends_while_active(void)
{
    word *buffer = start();
    pthread_t reader = start_blocked_reader(buffer);
    gpu_add(NULL, &buffer[WORDS - 1], 10 * SLOW_US);
    REQUIRE(write(pipe_ends[1], sent, SIZE / 2) == SIZE / 2);
    thread_join(reader);
    gpu_missing_sync();
    say("first %u, last %u", buffer[0], buffer[WORDS - 1]);
}

static void blocked_read_is_cancelled(void)
{
    word *buffer = start();
    pthread_t reader = start_blocked_reader(buffer);
    REQUIRE(pthread_cancel(reader) == 0);
    thread_join(reader);
    gpu_touch_early(buffer);
}

static atomic_bool stopping;

static void *keep_launching(void *counter)
{
    gpu_join();
    while (!stopping) {
        gpu_add(NULL, counter, 0);
        gpu_sync();
    }
    return NULL;
}

static void calls_race_with_launches(void)
{
    word *buffer = start();
    int ends[2];
    connect_ends(PEER_FILE, ends);
    REQUIRE(write(ends[1], sent, SIZE) == SIZE);
    word *launches = gpu_pinned_word();
    pthread_t launcher = thread_start(keep_launching, (void *)launches);
    unsigned failures = 0;
    for (unsigned i = 0; i < 500 || *launches < 500; i++) {
        failures += pread(ends[0], (void *)buffer, SIZE, 0) != SIZE;
        failures += pwrite(ends[0], (void *)buffer, SIZE, 0) != SIZE;
    }
    stopping = true;
    thread_join(launcher);
    say("failures %u, intact %d", failures, memcmp((void *)buffer, sent, SIZE) == 0);
}

static void raw_write(word *buffer, const char *after)
{
    long result = syscall(SYS_write, memfd_create("data", 0), buffer, SIZE);
    say("after %s: %s", after, result == SIZE ? "written" : strerror(errno));
}

static void raw_system_calls(void)
{
    word *buffer = start();
    CUstream stream = gpu_stream();
    CUevent event = gpu_event();
    gpu_add(stream, buffer, 0);
    gpu_sync();
    raw_write(buffer, "a context sync");
    gpu_add(stream, buffer, 0);
    CUDA(cuStreamSynchronize(stream));
    raw_write(buffer, "a stream sync");
    gpu_add(stream, buffer, 0);
    CUDA(cuEventRecord(event, stream));
    CUDA(cuEventSynchronize(event));
    raw_write(buffer, "an event sync");
    raw_write(gpu_managed(SIZE), "an allocation");
    gpu_touch_early(buffer);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(every_input),
        CASE(every_output),
        CASE(descriptors_in_managed),
        CASE(bad_arguments),
        CASE(launch_during_blocked_read),
        CASE(read_ends_while_active),
        CASE(blocked_read_is_cancelled),
        CASE(calls_race_with_launches),
        CASE(raw_system_calls),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
