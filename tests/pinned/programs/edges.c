// Correct programs that use the free bytes of a page which a copy is using, and a few that race there too. Those that
// hold the stream show that no touch waits for good.
#include <aio.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <net/if.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "copies.h"

static void download_beside(char *page)
{
    MUST(cuMemcpyDtoHAsync(page + 2048, source, 100, stream));
    MUST(cuMemcpyDtoHAsync(page + PAGE - 8, source, 8, stream));
}

// A page whose bytes from 2048 to 2148, and whose last 8, downloads are still to write.
static char *page_with_download(void)
{
    start();
    char *page = gpu_pinned(2 * PAGE);
    page += -(uintptr_t)page % PAGE;
    gpu_hold(stream, NULL);
    download_beside(page);
    return page;
}

// Strings of many lengths end just before the download, and others start just after it.
// NOLINTBEGIN(clang-analyzer-security.insecureAPI.strcpy): it is what is tested
static void strings_beside(void)
{
    char *page = page_with_download(), *end = page + 2047, *after = page + 2148, copy[1024];
    size_t sum = 0;
    memset(page, 'x', 2047);
    memset(after, 'x', 700);
    // A copy that is made again earns new steps.
#define ADD(value) (download_beside(page), sum += (size_t)(value))
    for (size_t length = 0; length < 700; length += 1 + length) {
        const char *text = end - length;
        ADD(strlen(text) + strnlen(text, 900));
        ADD(!strchr(text, 'y') + !strrchr(text, 'y'));
        ADD(!memchr(text, 'y', length) + !strstr(text, "xy"));
        ADD(strspn(text, "x"));
        ADD(strlen(strcpy(copy, text)) + !strcmp(copy, text));
        ADD(!memcmp(text, copy, length) + !strncmp(text, after, length));
        ADD(snprintf(copy, sizeof copy, "%s", text));
        ADD(strlen(after + 700 - length) + !memrchr(after, 'y', length));
        ADD(!strstr(after, "y"));
        ADD(!strcpy(end - length, copy));
    }
    ADD(strtol(strcpy(page + PAGE - 12, "123"), NULL, 10));
    say("sum %zu", sum);
    gpu_release();
}

// NOLINTEND(clang-analyzer-security.insecureAPI.strcpy)

static void *count_up(void *counter)
{
    for (int i = 0; i < 20; i++)
        __atomic_fetch_add((unsigned *)counter, 1, __ATOMIC_RELAXED);
    return NULL;
}

static void threads_beside(void)
{
    unsigned *counter = (unsigned *)(page_with_download() + 2044);
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = thread_start(count_up, counter);
    for (size_t i = 0; i < COUNT(threads); i++)
        thread_join(threads[i]);
    say("counter %u", *counter);
    gpu_release();
}

static void *post_later(void *semaphore)
{
    sleep_ms(50);
    sem_post(semaphore);
    return NULL;
}

static void semaphore_beside(void)
{
    sem_t *semaphore = (sem_t *)page_with_download();
    sem_init(semaphore, 0, 0);
    pthread_t poster = thread_start(post_later, semaphore);
    say("waited %d", sem_wait(semaphore));
    thread_join(poster);
    gpu_release();
}

static void system_calls_beside(void)
{
    char *page = page_with_download();
    int ends[2], *waiting = (int *)(page + 2044);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    say("wrote %zd", write(ends[0], page + 2148, 10));
    say("ioctl %d", ioctl(ends[1], FIONREAD, waiting));
    say("read %zd", read(ends[1], page + 2038, (size_t)*waiting));
    gpu_release();
}

// Each begins on a page that is open, and ends on the download's.
static void arguments_run_into_the_page(void)
{
    enum { LENGTH = 3 * PAGE };
    start();
    char *page = gpu_pinned(6 * PAGE);
    page += 4 * PAGE + -(uintptr_t)page % PAGE;
    char *text = memset(page + 10 - LENGTH, '/', LENGTH);
    gpu_hold(stream, NULL);
    download((byte *)page + 2048, 100);
    FILE *file = tmpfile();
    int ends[2];
    REQUIRE(file && setvbuf(file, NULL, _IONBF, 0) == 0 && pipe(ends) == 0);
    say("put %d, printed %d", fputs(text, file) >= 0, fprintf(file, "%s.", text));
    say("written %ld", ftell(file));
    say("spliced %zd", vmsplice(ends[1], &(struct iovec){text, LENGTH}, 1, 0));
    say("random %ld", syscall(SYS_getrandom, page - 100, 200, 0));
    gpu_release();
}

// The kernel follows a pointer that umguard knows nothing of.
static void hidden_pointer_beside(void)
{
    start();
    byte *bytes = gpu_pinned(256), *other = gpu_pinned(2 * PAGE);
    struct ifconf list = {sizeof(struct ifreq), .ifc_buf = (char *)bytes + 128};
    download(other + PAGE, 100);
    stream = gpu_stream();
    gpu_delay(stream);
    download(bytes, 100);
    say("listed %d", ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCGIFCONF, &list));
    gpu_sync();
}

static byte *handler_target;

static void count_signal(int signal)
{
    (void)signal;
    ++*handler_target;
}

static void signals_beside(void)
{
    handler_target = (byte *)page_with_download();
    sigset_t all, before;
    sigfillset(&all);
    REQUIRE(sigaction(SIGTRAP, &(struct sigaction){.sa_handler = count_signal, .sa_mask = all}, NULL) == 0);
    raise(SIGTRAP);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    ++*handler_target;
    say("blocked %d", *handler_target);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    say("let in %d", *handler_target);
    gpu_release();
}

static void trap_kept_for_later(void)
{
    handler_target = (byte *)page_with_download();
    sigset_t trap, before;
    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    REQUIRE(sigaction(SIGTRAP, &(struct sigaction){.sa_handler = count_signal}, NULL) == 0);
    pthread_sigmask(SIG_BLOCK, &trap, &before);
    raise(SIGTRAP);
    say("blocked %d", ++*handler_target);
    gpu_release();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    say("let in %d", *handler_target);
}

static void driver_reads_beside(void)
{
    char *page = page_with_download();
    CUstream other = gpu_stream();
    MUST(cuEventCreate((CUevent *)page, 0));
    MUST(cuEventRecord(*(CUevent *)page, other));
    page[2148] = 4;
    MUST(cuMemcpyHtoDAsync(sink, page + 2148, 1, other));
    MUST(cuStreamSynchronize(other));
    MUST(cuMemcpyDtoH(page + 2047, sink, 1));
    say("round trip %d", page[2047]);
    gpu_release();
}

static void neighbour_is_freed(void)
{
    start();
    void *before = gpu_pinned(64);
    byte *target = gpu_pinned(64);
    download(target, 64);
    MUST(cuMemFreeHost(before));
    *(byte *)gpu_pinned(64) = 1;
    gpu_sync();
    say("read %d", *target);
}

static void many_touches_beside(void)
{
    start();
    byte *bytes = gpu_pinned(256);
    upload(bytes, 100);
    for (unsigned i = 0; i < 1000000; i++)
        bytes[200] = (unsigned char)i;
    overwrite_early(bytes, 0);
}

// As a data loader's worker, which is forked while copies are under way.
static void child_uses_registered_memory(void)
{
    start();
    byte *page = page_map(PROT_READ | PROT_WRITE);
    MUST(cuMemHostRegister((void *)page, (size_t)getpagesize(), 0));
    gpu_hold(stream, NULL);
    upload(page, 100);
    pid_t child = fork();
    if (child == 0) {
        page[200] = 3;
        _exit(page[200]);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    say("child %x", status);
    gpu_release();
}

static volatile bool stopping;

static void *keep_umguard_busy(void *unused)
{
    gpu_join();
    for (CUstream own = gpu_stream(); !stopping;)
        MUST(cuStreamQuery(own));
    return unused;
}

// Many of these forks come while the other thread holds umguard's lock.
static void children_of_a_busy_parent(void)
{
    start();
    byte *page = page_map(PROT_READ | PROT_WRITE);
    MUST(cuMemHostRegister((void *)page, (size_t)getpagesize(), 0));
    download(page, 100);
    int file = memfd_create("data", 0), failures = 0, status;
    pthread_t other = thread_start(keep_umguard_busy, NULL);
    for (int i = 0; i < 200; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(unhooked_write(file, page + 200, 8) != 8);
        failures += waitpid(child, &status, 0) != child || status != 0;
    }
    stopping = true;
    thread_join(other);
    say("%d children failed", failures);
    gpu_sync();
}

// The driver would put all three in one page.
static void small_allocations_are_apart(void)
{
    start();
    byte *before = gpu_pinned(64), *target = gpu_pinned(64), *after = gpu_pinned(64);
    download(target, 64);
    int file = memfd_create("data", 0);
    say("wrote %ld and %ld", unhooked_write(file, before, 64), unhooked_write(file, after, 64));
    size_t size = 0, range = 0;
    MUST(cuMemGetAddressRange(NULL, &size, (CUdeviceptr)target));
    MUST(cuPointerGetAttribute(&range, CU_POINTER_ATTRIBUTE_RANGE_SIZE, (CUdeviceptr)target));
    say("sizes %zu and %zu", size, range);
    gpu_sync();
}

static void stdio_buffer_beside(void)
{
    char *page = page_with_download();
    FILE *file = tmpfile();
    REQUIRE(setvbuf(file, page, _IOFBF, 1024) == 0);
    download((byte *)page + 1024, 100);
    fputs("a line\n", file);
    say("flushed %d", fflush(file));
    fclose(file);
    gpu_release();
}

static void posix_aio_beside(void)
{
    struct aiocb request = {.aio_fildes = memfd_create("data", 0), .aio_buf = page_with_download(), .aio_nbytes = 2048};
    REQUIRE(aio_read(&request) == 0 && aio_suspend((const struct aiocb *[]){&request}, 1, NULL) == 0);
    REQUIRE(aio_write(&request) == 0 && aio_suspend((const struct aiocb *[]){&request}, 1, NULL) == 0);
    say("wrote %zd", aio_return(&request));
    gpu_release();
}

// Whether or not this kernel allows a ring, a write that no hook sees stands for the ring's.
static void ring_beside(void)
{
    char *page = page_with_download();
    syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    say("wrote %ld", unhooked_write(memfd_create("data", 0), page, 2048));
    gpu_release();
}

// Edges are open after that. A page that the copy covers is none, and nor is one whose rest is padding.
static void race_after_a_ring(size_t allocated, size_t offset, size_t size, size_t read)
{
    start();
    syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    byte *target = gpu_pinned(allocated);
    download(target + offset, size);
    read_early(target + read);
}

static void whole_page_after_a_ring(void)
{
    size_t page = (size_t)getpagesize();
    race_after_a_ring(4 * page, 100, 2 * page, page);
}

static void whole_allocation_after_a_ring(void)
{
    race_after_a_ring(100, 0, 100, 99);
}

static void open_edge_is_overwritten(void)
{
    start();
    syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    byte *bytes = gpu_pinned(256);
    upload(bytes, 100);
    bytes[100] = 1;
    gpu_missing_sync();
    bytes[50] = 9;
    gpu_sync();
    say("done");
}

static _Atomic unsigned stale_reads;

static void *download_and_read(void *slot)
{
    gpu_join();
    CUstream own = gpu_stream();
    word *counter = (word *)gpu_device(sizeof *counter);
    MUST(cuMemsetD8Async((CUdeviceptr)counter, 0, sizeof *counter, own));
    for (unsigned round = 1; round <= 300; round++) {
        gpu_add(own, counter, 300);
        MUST(cuMemcpyDtoHAsync(slot, (CUdeviceptr)counter, sizeof *counter, own));
        stale_reads += *(word *)slot != round;
    }
    MUST(cuStreamSynchronize(own));
    return NULL;
}

// Each lacks its sync, and each one's read is beside the others' downloads.
static void threads_race_in_one_page(void)
{
    start();
    char *pool = gpu_pinned(PAGE);
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = thread_start(download_and_read, pool + 512 * i);
    for (size_t i = 0; i < COUNT(threads); i++)
        thread_join(threads[i]);
    say("%u stale reads", stale_reads);
}

// The first record is still guarded, with all the others in flight behind it.
static void pool_with_many_uploads(void)
{
    enum { RECORDS = 100000, SIZE = 8 };
    start();
    byte *pool = gpu_pinned(RECORDS * SIZE);
    for (size_t i = 0; i < RECORDS; i++)
        MUST(cuMemcpyHtoDAsync(sink + i * SIZE, (void *)(pool + i * SIZE), SIZE, stream));
    overwrite_early(pool, 0);
}

static void slow_copy_after_a_touch_beside(void)
{
    start();
    byte *target = gpu_pinned(256);
    gpu_add(stream, (word *)sink, 20 * SLOW_US);
    download(target, 100);
    target[200] = 1;
    read_early(target);
}

// Uploads every other page, which takes more cuts than a process has mappings. Then it races.
static void upload_scattered_rows(bool pieces_rejoin)
{
    enum { ROWS = 35000 };
    start();
    size_t page = (size_t)getpagesize();
    byte *table;
    MUST(cuMemHostAlloc((void **)&table, 2 * page * ROWS, 0));
    // System V memory is like a Jetson's pinned memory in this.
    if (!pieces_rejoin) {
        int segment = shmget(IPC_PRIVATE, 2 * page * ROWS, 0600 | SHM_NORESERVE);
        REQUIRE(shmat(segment, (void *)table, SHM_REMAP) == table && shmctl(segment, IPC_RMID, NULL) == 0);
    }
    for (size_t row = 0; row < ROWS; row++) {
        MUST(cuMemcpyHtoDAsync(sink, (void *)(table + 2 * page * row), 1, stream));
        gpu_sync();
    }
    say("mappings are left: %d", mapping_count() < 40000);
    if (pieces_rejoin) {
        upload(table + page * (2 * ROWS - 1), 1);
        overwrite_early(table + page * (2 * ROWS - 1), 0);
    }
}

static void pieces_rejoin(void)
{
    upload_scattered_rows(true);
}

static void pieces_never_rejoin(void)
{
    upload_scattered_rows(false);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(strings_beside),
        CASE(threads_beside),
        CASE(semaphore_beside),
        CASE(system_calls_beside),
        CASE(arguments_run_into_the_page),
        CASE(hidden_pointer_beside),
        CASE(signals_beside),
        CASE(trap_kept_for_later),
        CASE(driver_reads_beside),
        CASE(neighbour_is_freed),
        CASE(many_touches_beside),
        CASE(child_uses_registered_memory),
        CASE(children_of_a_busy_parent),
        CASE(small_allocations_are_apart),
        CASE(stdio_buffer_beside),
        CASE(posix_aio_beside),
        CASE(ring_beside),
        CASE(whole_page_after_a_ring),
        CASE(whole_allocation_after_a_ring),
        CASE(open_edge_is_overwritten),
        CASE(threads_race_in_one_page),
        CASE(pool_with_many_uploads),
        CASE(slow_copy_after_a_touch_beside),
        CASE(pieces_rejoin),
        CASE(pieces_never_rejoin),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
