// Steps that queue a callback, with a read or write to make inside it; and a lock that callbacks share with the host.
//
// Where an `await` follows, the callback stands still until then. So it makes its touch after the steps between have
// been submitted, and while the main thread logs nothing.
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "kernels.h"

// The second is less than wait_limit, so that a deadlock is not mistaken for a slow run.
enum { PATIENCE_SECONDS = 30, LOCK_PATIENCE_SECONDS = 8 };

static sem_t go, done;
static pthread_mutex_t shared_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool contended;
static umguard_sim_stand_aside_fn *_Atomic stand_aside;

__attribute__((constructor)) static void make_semaphores(void)
{
    sem_init(&go, 0, 0);
    sem_init(&done, 0, 0);
}

static void wait_for(sem_t *semaphore)
{
    struct timespec deadline = {.tv_sec = time(NULL) + PATIENCE_SECONDS};
    while (sem_timedwait(semaphore, &deadline) != 0)
        if (errno != EINTR)
            player_fail("a callback and its `await` did not meet");
}

static void lock_in_callback(void)
{
    if (pthread_mutex_trylock(&shared_lock) == 0)
        return;
    contended = true;
    if (stand_aside)
        stand_aside();
    if (pthread_mutex_timedlock(&shared_lock, &(struct timespec){.tv_sec = time(NULL) + LOCK_PATIENCE_SECONDS}) != 0)
        player_fail("a touch keeps a callback from its lock");
}

// A callback that takes the lock logs nothing until it has it.
static void run_host_function(void *argument)
{
    const struct step *step = argument;
    bool locks = step->word[2] && strcmp(step->word[2], "locked") == 0;
    if (step->awaited)
        wait_for(&go);
    if (locks)
        lock_in_callback();
    player_log(step, "inside ", step->verdict);
    player_run_rest(step, locks ? 3 : 2);
    dprintf(STDERR_FILENO, "> %d returns\n", step->number);
    if (locks)
        pthread_mutex_unlock(&shared_lock);
    if (step->awaited)
        sem_post(&done);
}

static void run_stream_callback(CUstream stream, CUresult status, void *argument)
{
    (void)stream;
    MUST(status);
    run_host_function(argument);
}

// hostfn STREAM [locked] [TOUCH]
static CUresult host_function(const struct step *step)
{
    return cuLaunchHostFunc(objects_stream(step->word[1]), run_host_function, (void *)step);
}

// callback STREAM [locked] [TOUCH]
static CUresult stream_callback(const struct step *step)
{
    return cuStreamAddCallback(objects_stream(step->word[1]), run_stream_callback, (void *)step, 0);
}

// await: lets one callback go on, and waits for its signal with no CUDA call.
static CUresult await(const struct step *step)
{
    (void)step;
    sem_post(&go);
    wait_for(&done);
    return CUDA_SUCCESS;
}

// locked TOUCH: holds the lock around the touch. On the simulated driver, the callbacks that were kept waiting for the
// lock have ended before the next step. If there were any, it logs "# lock contended".
static CUresult touch_under_lock(const struct step *step)
{
    umguard_sim_rejoin_fn *rejoin = kernels_find_control("umguard_sim_rejoin");
    stand_aside = kernels_find_control("umguard_sim_stand_aside");
    pthread_mutex_lock(&shared_lock);
    contended = false;
    player_run_rest(step, 1);
    if (contended)
        dprintf(STDERR_FILENO, "# lock contended\n");
    pthread_mutex_unlock(&shared_lock);
    if (rejoin)
        rejoin();
    return CUDA_SUCCESS;
}

const struct verb callback_verbs[] = {
    {"hostfn", 1, host_function},
    {"callback", 1, stream_callback},
    {"await", 0, await},
    {"locked", 1, touch_under_lock},
    {0},
};
