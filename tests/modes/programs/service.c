// What a long-running, threaded program meets in sync mode.
#include <errno.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#include <linux/filter.h>
#include <linux/seccomp.h>

#include "tests/support/programs/gpu.h"

static atomic_bool finished;

static void *launch_until_finished(void *counter)
{
    gpu_join();
    CUstream stream = gpu_stream();
    while (!finished && !gpu_with_sync()) {
        gpu_add(stream, counter, 100);
        MUST(cuStreamSynchronize(stream));
        usleep(100);
    }
    return NULL;
}

// Runs `pass`, which moves `size` bytes from one managed buffer to another, while a thread launches.
static void among_launches(size_t size, int rounds, bool (*pass)(char *to, char *from, size_t size))
{
    gpu_start();
    char *from = (char *)gpu_managed(size), *to = (char *)gpu_managed(size), *due = malloc(size);
    pthread_t launcher = thread_start(launch_until_finished, (void *)gpu_managed(16));
    int whole = 0;
    for (int round = 0; round < rounds; round++) {
        for (size_t i = 0; i < size; i += 1000)
            memset(due + i, round + (int)(i / 1000), size - i < 1000 ? size - i : 1000);
        memcpy(from, due, size);
        whole += pass(to, from, size) && memcmp(to, due, size) == 0;
    }
    finished = true;
    thread_join(launcher);
    free(due);
    say("%d of %d whole", whole, rounds);
}

static bool pass_by_stdio(char *to, char *from, size_t size)
{
    FILE *file = fdopen(memfd_create("pass", 0), "w+");
    bool whole = fwrite(from, 8, size / 8, file) == size / 8 && fseek(file, 0, SEEK_SET) == 0 &&
                 fread(to, 8, size, file) == size / 8 && feof(file) && !ferror(file);
    return fclose(file) == 0 && whole;
}

static void stdio(void)
{
    among_launches(1 << 20, 30, pass_by_stdio);
}

// Larger than one stage.
static bool pass_at_an_offset(char *to, char *from, size_t size)
{
    int file = memfd_create("pass", 0);
    bool whole = pwrite(file, from, size, 77) == (ssize_t)size && pread(file, to, size, 77) == (ssize_t)size;
    return close(file) == 0 && whole;
}

static void offsets(void)
{
    among_launches(17 << 20, 2, pass_at_an_offset);
}

static bool pass_by_vectors(char *to, char *from, size_t size)
{
    int file = memfd_create("pass", 0);
    struct iovec out[] = {{from, 1}, {from + 1, 0}, {from + 1, size - 1}}, in[] = {{to, size - 5}, {to + size - 5, 5}};
    bool whole = writev(file, out, 3) == (ssize_t)size && preadv(file, in, 2, 0) == (ssize_t)size;
    return close(file) == 0 && whole;
}

static void vectors(void)
{
    among_launches(1 << 20, 30, pass_by_vectors);
}

// A datagram that cannot be delivered is gone.
static bool pass_by_datagrams(char *to, char *from, size_t size)
{
    int ends[2];
    size_t part = size / 4;
    struct iovec pieces[] = {{to + part, part}, {to + 2 * part, part}, {to + 3 * part, part}};
    struct mmsghdr last[] = {{.msg_hdr = {.msg_iov = &pieces[1], .msg_iovlen = 1}},
                             {.msg_hdr = {.msg_iov = &pieces[2], .msg_iovlen = 1}}};
    REQUIRE(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends) == 0);
    bool whole = true;
    for (size_t i = 0; i < 4; i++)
        whole &= send(ends[0], from + i * part, part, 0) == (ssize_t)part;
    whole &= recv(ends[1], to, size, 0) == (ssize_t)part &&
             recvmsg(ends[1], &(struct msghdr){.msg_iov = pieces, .msg_iovlen = 1}, 0) == (ssize_t)part &&
             recvmmsg(ends[1], last, 2, 0, NULL) == 2 && last[1].msg_len == part;
    return close(ends[0]) == 0 && close(ends[1]) == 0 && whole;
}

static void datagrams(void)
{
    among_launches(1 << 16, 200, pass_by_datagrams);
}

static bool pass_as_text(char *to, char *from, size_t size)
{
    FILE *file = fdopen(memfd_create("pass", 0), "w+");
    memset(to, 'x', size - 1);
    to[size - 1] = '\0';
    bool whole = fputs(to, file) >= 0 && fprintf(file, "%s.", to) == (int)size && ftell(file) == 2 * (long)size - 1;
    memcpy(to, from, size);
    return fclose(file) == 0 && whole;
}

static void texts(void)
{
    among_launches(1 << 18, 100, pass_as_text);
}

// What these calls take from the kernel is gone, even if they then fail to store it.
static bool pass_with_answers(char *to, char *from, size_t size)
{
    struct answers {
        eventfd_t count;
        struct sockaddr_un sender[2];
        socklen_t length;
    } *answers = (void *)to;
    int ends[2], event = eventfd(7, EFD_NONBLOCK);
    REQUIRE(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends) == 0);
    REQUIRE(bind(ends[0], (void *)&(struct sockaddr_un){.sun_family = AF_UNIX}, sizeof(sa_family_t)) == 0);
    REQUIRE(write(ends[0], "a", 1) == 1 && write(ends[0], "b", 1) == 1);
    char letters[2];
    struct msghdr message = {
        &answers->sender[1], sizeof answers->sender[1], &(struct iovec){letters + 1, 1}, 1, NULL, 0, 0};
    answers->length = sizeof answers->sender[0];
    bool whole = eventfd_read(event, &answers->count) == 0 && answers->count == 7 &&
                 recvfrom(ends[1], letters, 1, 0, (void *)answers->sender, &answers->length) == 1 &&
                 recvmsg(ends[1], &message, 0) == 1 && memcmp(letters, "ab", 2) == 0 &&
                 answers->length == message.msg_namelen && answers->length > sizeof(sa_family_t) &&
                 memcmp(&answers->sender[0], &answers->sender[1], answers->length) == 0;
    memcpy(to, from, size);
    return close(ends[0]) == 0 && close(ends[1]) == 0 && close(event) == 0 && whole;
}

static void answers(void)
{
    among_launches(1 << 12, 3000, pass_with_answers);
}

enum { RECORD = 40 << 20 };
static FILE *journal;

static void *append_a_mark_again_and_again(void *by_stdio)
{
    while (!finished) {
        REQUIRE(by_stdio ? fputc('.', journal) == '.' : write(fileno(journal), ".", 1) == 1);
        usleep(100);
    }
    return NULL;
}

// A correct program: nothing comes into the middle of one call's bytes.
static void large_records(void)
{
    gpu_start();
    char *record = memset((void *)gpu_managed(RECORD), 'x', RECORD);
    for (uintptr_t by_stdio = 0; by_stdio < 2; by_stdio++) {
        journal = fdopen(memfd_create("journal", 0), "a+");
        finished = false;
        pthread_t other = thread_start(append_a_mark_again_and_again, (void *)by_stdio);
        REQUIRE(by_stdio ? fwrite(record, RECORD, 1, journal) == 1 : write(fileno(journal), record, RECORD) == RECORD);
        finished = true;
        thread_join(other);
        REQUIRE(fputc('\0', journal) == 0 && fflush(journal) == 0);
        size_t size = (size_t)lseek(fileno(journal), 0, SEEK_END);
        const char *text = mmap(NULL, size, PROT_READ, MAP_SHARED, fileno(journal), 0);
        say("whole %d", strspn(strchr(text, 'x'), "x") == RECORD);
    }
}

static void long_cure(void)
{
    gpu_start();
    word *result = gpu_managed(16);
    *result = 0;
    struct rusage before, after;
    gpu_add(NULL, result, 25 * SLOW_US);
    getrusage(RUSAGE_THREAD, &before);
    unsigned value = *result;
    getrusage(RUSAGE_THREAD, &after);
    say("result %u, sleeps %ld", value, after.ru_nvcsw - before.ru_nvcsw);
}

// The driver's threads start first, and so have the lower priority.
static void real_time_on_one_core(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
    word *result = gpu_start_and_touch();
    pthread_t launcher = thread_start(launch_until_finished, (void *)gpu_managed(16));
    if (pthread_setschedparam(launcher, SCHED_FIFO, &(struct sched_param){1}) == EPERM) {
        say("not permitted");
        _exit(0);
    }
    REQUIRE(pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){2}) == 0);
    for (int i = 0; i < 10; i++) {
        gpu_add(NULL, result, 1000);
        gpu_missing_sync();
        say("result %u", *result);
    }
    finished = true;
    thread_join(launcher);
}

static void print_progress(void *unused)
{
    (void)unused;
    printf("callback\n");
}

static void print_during_callback(void)
{
    gpu_start();
    word *text = gpu_managed(16);
    const char *form = program_argument();
    *text = 'a';
    gpu_add(NULL, text, SLOW_US);
    MUST(cuLaunchHostFunc(NULL, print_progress, NULL));
    gpu_add(NULL, text, 0);
    gpu_missing_sync();
    if (strcmp(form, "printf") == 0)
        printf("%s.\n", (char *)text);
    else if (strcmp(form, "puts") == 0)
        puts((char *)text);
    else if (strcmp(form, "fputs") == 0)
        fputs((char *)text, stdout);
    else
        fwrite((void *)text, 1, 1, stdout);
}

static void *touch_until_cancelled(void *result)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    gpu_join();
    gpu_missing_sync();
    if (strcmp(program_argument(), "write") == 0) {
        REQUIRE(write(ends[1], result, 4) == 4);
    } else {
        if (strcmp(program_argument(), "asynchronous") == 0 && !gpu_with_sync())
            pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL); // NOLINT(cert-pos47-c)
        (void)*(word *)result;
    }
    for (;;)
        pause();
}

static void cancelled_in_a_cure(void)
{
    gpu_start();
    word *result = gpu_managed(16);
    *result = 0;
    gpu_add(NULL, result, 15 * SLOW_US);
    pthread_t toucher = thread_start(touch_until_cancelled, (void *)result);
    sleep_ms(100);
    if (gpu_with_sync())
        gpu_sync();
    pthread_cancel(toucher);
    thread_join(toucher);
    for (int i = 0; i < 3; i++)
        gpu_touch_early(result);
}

static void *launch_and_post(void *semaphore)
{
    sleep_ms(100);
    gpu_join();
    gpu_delay(NULL);
    gpu_missing_sync();
    sem_post(semaphore);
    return NULL;
}

static void semaphore_in_managed_memory(void)
{
    gpu_start();
    sem_t *semaphore = (sem_t *)gpu_managed(sizeof *semaphore);
    sem_init(semaphore, 0, 0);
    pthread_t poster = thread_start(launch_and_post, semaphore);
    say("waited %d", sem_wait(semaphore));
    thread_join(poster);
}

static void mutex_in_managed_memory(void)
{
    gpu_start();
    pthread_mutex_t *lock = (pthread_mutex_t *)gpu_managed(sizeof(pthread_mutex_t));
    pthread_mutex_init(lock, NULL);
    gpu_add(NULL, gpu_pinned_word(), SLOW_US);
    gpu_missing_sync();
    say("locked %d", pthread_mutex_lock(lock));
}

__attribute__((noinline)) static word *make_flag(void)
{
    return gpu_managed(16);
}

__attribute__((noinline)) static word *make_answer(void)
{
    return gpu_managed(16);
}

// Three allocations come from one helper. The kernel that polls is followed by innocent work.
static void polls_the_host(void)
{
    gpu_start();
    word *flag = make_flag(), *answer = make_answer(), *result = gpu_managed(16);
    CUdeviceptr spare = gpu_device(32);
    CUstream stream = gpu_stream();
    *flag = *answer = *result = 0;
    gpu_add(stream, (word *)spare, 0);
    gpu_await(stream, flag, answer, 3000);
    gpu_add(stream, (word *)spare, 0);
    MUST(cuMemcpyAsync(spare, spare + 16, 16, stream));
    *flag = 1;
    gpu_sync();
    say("answer %u", *answer);
    gpu_touch_early(result);
}

// More kinds of work than umguard tells apart lie on both sides of the kernel that polls.
static void polls_the_host_behind_much_work(void)
{
    gpu_start();
    word *flag = make_flag(), *answer = make_answer(), *words = gpu_managed(4096);
    // A kernel's first launch is always told apart.
    *flag = 1;
    gpu_await(NULL, flag, answer, 2000);
    gpu_sync();
    *flag = *answer = 0;
    for (int i = 0; i < 400; i++) {
        gpu_add(NULL, words, i ? 0 : SLOW_US);
        if (i == 300)
            gpu_await(NULL, flag, answer, 2000);
        MUST(cuMemsetD8Async((CUdeviceptr)words, 0, 4, NULL));
    }
    *flag = 1;
    gpu_sync();
}

static void two_mailboxes(void)
{
    gpu_start();
    word *flag = make_flag(), *answer = make_answer(), *result = gpu_managed(16);
    *flag = *answer = *result = 0;
    gpu_await(NULL, flag, answer, 20000);
    *flag = 1;
    while (!*answer)
        sleep_ms(1);
    gpu_sync();
    gpu_touch_early(result);
}

static void never_exits(void)
{
    gpu_start();
    word *result = gpu_managed(16);
    for (volatile int i = 0; i < 3; i++)
        gpu_touch_early(result);
    raise(SIGKILL);
}

// The limit is set once the driver has made its own files.
static void file_size_limit(void)
{
    gpu_start();
    word *result = gpu_managed(16);
    *result = 0;
    struct rlimit limit = {100, RLIM_INFINITY};
    REQUIRE(setrlimit(RLIMIT_FSIZE, &limit) == 0);
    gpu_touch_early(result);
}

#define FORBID(number) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)

// Some of what systemd's @system-service leaves out. As there, the filter is in place before the program starts.
static void system_call_filter(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        FORBID(SYS_pkey_alloc),
        FORBID(SYS_pkey_mprotect),
        FORBID(SYS_pkey_free),
        FORBID(SYS_ptrace),
        FORBID(SYS_perf_event_open),
        // In the guest, the simulated driver calls mincore itself.
        FORBID(getenv("UMGUARD_TEST_GUEST") ? SYS_ptrace : SYS_mincore),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(rules), rules}) == 0);
    program_exec("touches_early");
}

static void touches_early(void)
{
    gpu_start_and_touch();
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(stdio),
        CASE(offsets),
        CASE(vectors),
        CASE(datagrams),
        CASE(texts),
        CASE(answers),
        CASE(large_records),
        CASE(long_cure),
        CASE(real_time_on_one_core),
        CASE(print_during_callback),
        CASE(cancelled_in_a_cure),
        CASE(semaphore_in_managed_memory),
        CASE(mutex_in_managed_memory),
        CASE(polls_the_host),
        CASE(polls_the_host_behind_much_work),
        CASE(two_mailboxes),
        CASE(never_exits),
        CASE(file_size_limit),
        CASE(system_call_filter),
        CASE(touches_early),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
