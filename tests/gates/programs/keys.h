// What keys.c, keyless.c and retags.c share.
#pragma once

#include <semaphore.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/programs/gpu.h"

static word *managed;
static sem_t launched, touched;

static inline void launch_and_sync(CUstream stream)
{
    gpu_add(stream, managed, 0);
    gpu_sync();
}

static inline void start(void)
{
    gpu_start();
    managed = gpu_managed(256);
    *managed = 0;
}

// Hands the managed memory to a system call that no hook sees.
static inline void save(void)
{
    int file = memfd_create("data", 0);
    long written = unhooked_write(file, managed, sizeof *managed);
    close(file);
    say("wrote %ld", written);
}

static inline void save_and_post(void *unused)
{
    (void)unused;
    save();
    sem_post(&touched);
}

static inline void *save_when_cancelled(void *unused)
{
    pthread_cleanup_push(save_and_post, NULL);
    sem_wait(&launched);
    pthread_cleanup_pop(false);
    return unused;
}

static inline void tell_and_join(pthread_t thread)
{
    sem_post(&launched);
    thread_join(thread);
}

static inline int keys_run(const struct program_case *cases, size_t count, int argc, char **argv)
{
    sem_init(&launched, 0, 0);
    sem_init(&touched, 0, 0);
    return program_run(cases, count, argc, argv);
}
