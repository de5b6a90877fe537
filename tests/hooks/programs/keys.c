// Who holds the key of managed memory: every thread while it is free, and none of those that are checked while it is
// locked. The cases run under the other gates too.
#include <aio.h>
#include <fcntl.h>
#include <mqueue.h>
#include <netdb.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "tests/production/programs/gpu.h"

// NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): the handlers run only where the case raises their signal

static word *managed;
static sem_t launched, touched;

static void launch_and_sync(CUstream stream)
{
    gpu_add(stream, managed, 0);
    gpu_sync();
}

static void start(void)
{
    gpu_start();
    managed = gpu_managed(256);
    *managed = 0;
}

static void touch_when_launched(union sigval unused)
{
    (void)unused;
    sem_wait(&launched);
    say("counter %u", *managed);
    sem_post(&touched);
}

static void launch_for_other_thread(void)
{
    gpu_add(NULL, managed, 5 * SLOW_US);
    gpu_missing_sync();
    sem_post(&launched);
    sem_wait(&touched);
}

static struct sigevent on_new_thread = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = touch_when_launched};

static void timer_thread(void)
{
    start();
    launch_and_sync(NULL);
    timer_t timer;
    REQUIRE(timer_create(CLOCK_MONOTONIC, &on_new_thread, &timer) == 0);
    REQUIRE(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL) == 0);
    launch_for_other_thread();
}

static void queue_thread(void)
{
    start();
    launch_and_sync(NULL);
    char name[32];
    snprintf(name, sizeof name, "/umguard-%d", getpid());
    mqd_t queue = mq_open(name, O_CREAT | O_RDWR, 0600, &(struct mq_attr){.mq_maxmsg = 1, .mq_msgsize = 1});
    REQUIRE(mq_unlink(name) == 0 && mq_notify(queue, &on_new_thread) == 0 && mq_send(queue, "", 1, 0) == 0);
    launch_for_other_thread();
}

static void *touch_in_thread(void *unused)
{
    touch_when_launched((union sigval){0});
    return unused;
}

// As a std::thread that is a member of a managed object: pthread_create faults before it makes the thread.
static void handle_in_managed_memory(void)
{
    start();
    pthread_t *handle = (pthread_t *)gpu_managed(sizeof *handle);
    launch_and_sync(NULL);
    REQUIRE(pthread_create(handle, NULL, touch_in_thread, NULL) == 0);
    launch_for_other_thread();
}

static void *use_own_stream(void *unused)
{
    gpu_join();
    launch_and_sync(CU_STREAM_PER_THREAD);
    return unused;
}

// ---- Free memory goes to a system call that no hook sees. ----

static void save(void)
{
    int file = memfd_create("data", 0);
    long written = unhooked_write(file, managed, sizeof *managed);
    close(file);
    say("wrote %ld", written);
}

static void launcher_ends(void)
{
    start();
    thread_join(thread_start(use_own_stream, NULL));
    launch_and_sync(NULL);
    save();
}

static void *save_when_told(void *unused)
{
    sem_wait(&launched);
    save();
    return unused;
}

static void tell_and_join(pthread_t thread)
{
    sem_post(&launched);
    thread_join(thread);
}

static void thread_is_older_than_cuda(void)
{
    pthread_t thread = thread_start(save_when_told, NULL);
    start();
    launch_and_sync(NULL);
    tell_and_join(thread);
}

static void thread_starts_during_a_kernel(void)
{
    start();
    gpu_add(NULL, managed, SLOW_US);
    pthread_t thread = thread_start(save_when_told, NULL);
    gpu_sync();
    tell_and_join(thread);
}

static void *sync_each_launch(void *rounds)
{
    gpu_join();
    for (intptr_t round = 0; round < (intptr_t)rounds; round++) {
        sem_wait(&launched);
        gpu_sync();
        sem_post(&touched);
    }
    return NULL;
}

// Often enough that the launcher stops denying itself the key.
static void another_thread_syncs(void)
{
    enum { ROUNDS = 40 };
    start();
    pthread_t thread = thread_start(sync_each_launch, (void *)ROUNDS);
    for (int round = 0; round < ROUNDS; round++) {
        gpu_add(NULL, managed, 0);
        sem_post(&launched);
        sem_wait(&touched);
        save();
    }
    thread_join(thread);
}

static void save_and_post(void *unused)
{
    (void)unused;
    save();
    sem_post(&touched);
}

static void callback_is_the_sync(void)
{
    start();
    for (int round = 0; round < 40; round++) {
        gpu_add(NULL, managed, 0);
        CUDA(cuLaunchHostFunc(NULL, save_and_post, NULL));
        sem_wait(&touched);
        save();
    }
    gpu_sync();
}

static sigjmp_buf out_of_handler;

static void save_in_handler(int signal)
{
    save();
    if (signal == SIGUSR2)
        siglongjmp(out_of_handler, 1);
}

static void handlers_save(void)
{
    REQUIRE(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = save_in_handler}, NULL) == 0);
    start();
    signal(SIGUSR2, save_in_handler);
    signal(SIGSEGV, save_in_handler);
    launch_and_sync(NULL);
    raise(SIGUSR1);
    raise(SIGSEGV);
    if (!sigsetjmp(out_of_handler, true))
        raise(SIGUSR2);
    save();
    struct sigaction action;
    REQUIRE(sigaction(SIGUSR1, NULL, &action) == 0 && action.sa_handler == save_in_handler);
    REQUIRE(signal(SIGUSR2, SIG_DFL) == save_in_handler);
}

static void *save_when_cancelled(void *unused)
{
    pthread_cleanup_push(save_and_post, NULL);
    sem_wait(&launched);
    pthread_cleanup_pop(false);
    return unused;
}

static void cancelled_thread_saves(void)
{
    start();
    pthread_t thread = thread_start(save_when_cancelled, NULL);
    launch_and_sync(NULL);
    sleep_ms(100);
    REQUIRE(pthread_cancel(thread) == 0);
    thread_join(thread);
}

static void save_on_notice(union sigval unused)
{
    (void)unused;
    sem_wait(&launched);
    save_and_post(NULL);
}

// With no name to look up, the notice comes at once.
static void notified_threads_save(void)
{
    start();
    struct aiocb request = {.aio_fildes = memfd_create("data", 0),
                            .aio_sigevent = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = save_on_notice}};
    for (int round = 0; round < 2; round++) {
        gpu_add(NULL, managed, 0);
        REQUIRE((round ? aio_fsync(O_SYNC, &request)
                       : getaddrinfo_a(GAI_NOWAIT, (struct gaicb *[]){NULL}, 1, &request.aio_sigevent)) == 0);
        gpu_sync();
        sem_post(&launched);
        sem_wait(&touched);
    }
}

static void libc_thread_saves(void)
{
    start();
    struct aiocb request = {.aio_fildes = memfd_create("data", 0), .aio_buf = &request, .aio_nbytes = 4};
    for (int round = 0; round < 2; round++) {
        gpu_add(NULL, managed, SLOW_US);
        if (round) {
            gpu_sync();
            request.aio_buf = managed;
        }
        REQUIRE(aio_write(&request) == 0 && aio_suspend((const struct aiocb *[]){&request}, 1, NULL) == 0);
        say("wrote %zd", aio_return(&request));
    }
}

// ---- Missing syncs. ----

static void thread_starts_and_touches(void)
{
    start();
    launch_and_sync(NULL);
    gpu_add(NULL, managed, 5 * SLOW_US);
    gpu_missing_sync();
    tell_and_join(thread_start(touch_in_thread, NULL));
}

static void touch_in_handler(int signal)
{
    (void)signal;
    say("counter %u", *managed);
}

// The cure in the first handler frees the memory, and the return from it must not bring the denial back.
static void handler_touches(void)
{
    start();
    signal(SIGUSR1, touch_in_handler);
    for (int round = 0; round < 2; round++) {
        gpu_add(NULL, managed, SLOW_US);
        gpu_missing_sync();
        raise(SIGUSR1);
        save();
    }
}

static void *sleep_on(void *semaphore)
{
    sem_wait(semaphore);
    return NULL;
}

// The key on the buffer's first page, as the kernel has it. umguard shuts pages with a key from 1 to 10.
static bool is_shut(const word *buffer)
{
    FILE *list = fopen("/proc/self/smaps", "r");
    char line[512];
    uintptr_t start = 0, end = 0, next_start, next_end;
    int key = 0;
    while (fgets(line, sizeof line, list)) {
        // NOLINTBEGIN(cert-err34-c)
        if (sscanf(line, "%lx-%lx ", &next_start, &next_end) == 2)
            start = next_start, end = next_end;
        else if (start <= (uintptr_t)buffer && (uintptr_t)buffer < end && sscanf(line, "ProtectionKey: %d", &key) == 1)
            break;
        // NOLINTEND(cert-err34-c)
    }
    fclose(list);
    return key >= 1 && key <= 10;
}

static bool launch_shuts(const word *buffer)
{
    gpu_add(NULL, managed, 0);
    bool shut = is_shut(buffer);
    gpu_sync();
    return shut;
}

static void retags_need_another_thread(void)
{
    start();
    say("alone %d", launch_shuts(managed));
    pthread_t thread = thread_start(sleep_on, &launched);
    say("with a thread %d", launch_shuts(managed));
    tell_and_join(thread);
    say("alone again %d", launch_shuts(managed));
}

// For budget=0. False if the retags go on all the same, for longer than the free time can last.
static bool spend_budget(void)
{
    enum { BALLAST = 32 << 20 };
    memset((void *)gpu_managed(BALLAST), 1, BALLAST);
    thread_start(sleep_on, &touched);
    for (double end = seconds_now() + 4 * limit_factor(); seconds_now() < end;) {
        for (int round = 0; round < 50; round++)
            launch_and_sync(NULL);
        if (!launch_shuts(managed))
            return true;
    }
    return false;
}

static void budget_runs_out(void)
{
    start();
    say("rationed %d", spend_budget());
}

static void expect_cure(CUstream stream, word *counter)
{
    unsigned before = *counter;
    gpu_add(stream, counter, SLOW_US);
    say("added %u", *counter - before);
    gpu_sync();
}

// More streams with memory of their own are active than there are keys.
static void launcher_is_never_rationed(void)
{
    start();
    REQUIRE(spend_budget());
    expect_cure(NULL, managed);
    CUstream streams[7];
    word *own[COUNT(streams)];
    for (size_t i = 0; i < COUNT(streams); i++) {
        gpu_attach(own[i] = gpu_managed(256), streams[i] = gpu_stream());
        *own[i] = 0;
    }
    for (size_t i = 0; i < COUNT(streams); i++)
        gpu_add(streams[i], own[i], 5 * SLOW_US);
    for (size_t i = COUNT(streams); i-- > 0;)
        say("added %u", *own[i]);
}

static void *launch_and_idle(void *unused)
{
    gpu_join();
    gpu_add(NULL, managed, 0);
    sem_post(&launched);
    sleep_on(&touched);
    return unused;
}

// Each of these threads is left denying itself a key, until none is left.
static void idle_threads_keep_the_keys(void)
{
    start();
    REQUIRE(spend_budget());
    for (int i = 0; i < 6; i++) {
        thread_start(launch_and_idle, NULL);
        sem_wait(&launched);
        gpu_sync();
    }
    expect_cure(NULL, managed);
}

static void post(void *semaphore)
{
    sem_post(semaphore);
}

static void kernel_behind_a_callback(void)
{
    start();
    REQUIRE(spend_budget());
    unsigned before = *managed;
    gpu_delay(NULL);
    CUDA(cuLaunchHostFunc(NULL, post, &launched));
    gpu_add(NULL, managed, 25 * SLOW_US);
    sem_wait(&launched);
    sleep_ms(200);
    say("added %u", *managed - before);
}

static void idle_streams_give_up_their_keys(void)
{
    start();
    bool shut = false;
    for (int i = 0; i < 7; i++) {
        CUstream stream = gpu_stream();
        word *own = gpu_managed(256);
        gpu_attach(own, stream);
        gpu_add(stream, own, 0);
        shut |= is_shut(own) || is_shut(managed);
        gpu_sync();
    }
    say("shut %d", shut);
}

static void *read_counter(void *counter)
{
    say("counter %u", *(word *)counter);
    return NULL;
}

// Each frame has a buffer of its own, which is allocated at the same place.
static void caught_thread_is_never_rationed(void)
{
    start();
    for (int frame = 0; frame < 3; frame++) {
        word *counter = gpu_managed(256);
        *counter = 0;
        gpu_add(NULL, counter, 5 * SLOW_US);
        thread_join(thread_start(read_counter, (void *)counter));
        gpu_sync();
        REQUIRE(spend_budget());
        gpu_free(counter);
    }
}

// The sleeper must be able to use its page, and the thread that launches must not.
static void lock_shares_a_page(void)
{
    start();
    sem_t *semaphore = (sem_t *)(managed + 16);
    sem_init(semaphore, 0, 0);
    pthread_t thread = thread_start(sleep_on, semaphore);
    sleep_ms(100);
    expect_cure(NULL, managed);
    sem_post(semaphore);
    thread_join(thread);
}

// NOLINTEND(bugprone-signal-handler,cert-sig30-c)

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(timer_thread),
        CASE(queue_thread),
        CASE(handle_in_managed_memory),
        CASE(launcher_ends),
        CASE(thread_is_older_than_cuda),
        CASE(thread_starts_during_a_kernel),
        CASE(another_thread_syncs),
        CASE(callback_is_the_sync),
        CASE(handlers_save),
        CASE(cancelled_thread_saves),
        CASE(notified_threads_save),
        CASE(libc_thread_saves),
        CASE(thread_starts_and_touches),
        CASE(handler_touches),
        CASE(retags_need_another_thread),
        CASE(budget_runs_out),
        CASE(launcher_is_never_rationed),
        CASE(caught_thread_is_never_rationed),
        CASE(idle_threads_keep_the_keys),
        CASE(kernel_behind_a_callback),
        CASE(idle_streams_give_up_their_keys),
        CASE(lock_shares_a_page),
    };
    sem_init(&launched, 0, 0);
    sem_init(&touched, 0, 0);
    return program_run(cases, COUNT(cases), argc, argv);
}
