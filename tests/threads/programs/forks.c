// Forks while another thread is inside a hook, and what the child may do then.
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stages.h"

static atomic_bool finished;

static void fork_and_wait(void (*in_child)(void))
{
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        if (in_child)
            in_child();
        _exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void wait_for_launch(void)
{
    stage = 1;
    await_stage(2);
}

static void *launch_when_asked(void *unused)
{
    gpu_join();
    await_stage(1);
    gpu_add(NULL, managed, 0);
    gpu_sync();
    stage = 2;
    return unused;
}

// As a library's handler does when it takes a lock that is held around a launch. Those registered first run last.
static void fork_handler_waits_for_launcher(void)
{
    pthread_atfork(wait_for_launch, NULL, NULL);
    start();
    pthread_t launcher = thread_start(launch_when_asked, NULL);
    fork_and_wait(NULL);
    thread_join(launcher);
    say("counter %u", *managed);
}

static void reset_action(void)
{
    REQUIRE(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = SIG_DFL}, NULL) == 0);
}

static void *keep_resetting_action(void *unused)
{
    while (!finished)
        reset_action();
    return unused;
}

// In a program that has not called CUDA.
static void fork_during_sigaction(void)
{
    pthread_t other = thread_start(keep_resetting_action, NULL);
    for (double end = seconds_now() + TRYING_SECONDS; seconds_now() < end;)
        fork_and_wait(reset_action);
    finished = true;
    thread_join(other);
    say("every child ended");
}

// umguard.h announces itself like this when a library is loaded. umguard would find the function's name in the
// program's constants and start early, so it comes as the argument.
static void child_announces_itself(void)
{
    gpu_start();
    gpu_managed(256);
    size_t (*describe)(const void *, void *, size_t) = (__typeof__(describe))dlsym(RTLD_DEFAULT, program_argument());
    pid_t child = fork();
    if (child == 0) {
        alarm(10);
        _exit(describe && describe(NULL, NULL, 0));
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    say("status %d", status);
}

static int status_of_child(void (*run)(void))
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        run();
        _exit(0);
    }
    REQUIRE(waitpid(child, &status, 0) == child);
    return status;
}

// The call fails, and that is enough for umguard to take note.
static void set_up_async_io(void)
{
    syscall(SYS_io_setup, 0, NULL);
}

static void *keep_setting_up(void *stop)
{
    while (!*(volatile bool *)stop)
        set_up_async_io();
    return NULL;
}

// CUDA never starts.
static void fork_during_async_io(void)
{
    static bool stop;
    int statuses = 0;
    pthread_t other = thread_start(keep_setting_up, &stop);
    for (int i = 0; i < 200; i++)
        statuses |= status_of_child(set_up_async_io);
    *(volatile bool *)&stop = true;
    thread_join(other);
    say("statuses %x", statuses);
}

static word *once_managed;

static void write_once_managed(void)
{
    say("wrote %ld", unhooked_write(memfd_create("data", 0), once_managed, 1));
}

static void map_closed_page_and_fork(void)
{
    void *page = (void *)((uintptr_t)once_managed & -(uintptr_t)getpagesize());
    REQUIRE(mmap(page, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page);
    status_of_child(write_once_managed);
}

static void grandchild_keeps_its_parents_rights(void)
{
    gpu_start();
    once_managed = gpu_managed(256);
    status_of_child(map_closed_page_and_fork);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(fork_handler_waits_for_launcher),
        CASE(fork_during_sigaction),
        CASE(child_announces_itself),
        CASE(fork_during_async_io),
        CASE(grandchild_keeps_its_parents_rights),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
