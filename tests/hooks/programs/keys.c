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
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "keys.h"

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
    };
    return keys_run(cases, COUNT(cases), argc, argv);
}
