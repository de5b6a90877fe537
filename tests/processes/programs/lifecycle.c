// Processes that fork, exec, exit in disorder, or lose their GPU.
#include <dirent.h>
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/programs/gpu.h"

static word *managed;
static atomic_bool stopping;

static int await_child(pid_t child)
{
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    return status;
}

// The parent's errors are not the child's.
static void fork_and_exit(void)
{
    word *counter = gpu_start_and_touch();
    pid_t child = fork();
    if (child == 0)
        exit(0);
    say("child %#x", await_child(child));
    gpu_touch_early(counter);
}

static void *keep_launching(void *unused)
{
    gpu_join();
    CUstream stream = gpu_stream();
    word *launches = gpu_pinned_word();
    while (!stopping) {
        gpu_add(stream, launches, 0);
        if (!gpu_with_sync())
            managed[1]++;
        CUDA(cuStreamSynchronize(stream));
        signal(SIGUSR1, SIG_IGN);
    }
    return unused;
}

// Uses each family of hooks, any of which would hang on a lock that another thread held at the fork.
static void live_as_child(void)
{
    alarm(10);
    char text[4];
    int ends[2];
    REQUIRE(pipe(ends) == 0 && write(ends[1], "text", 4) == 4 && read(ends[0], text, 4) == 4);
    signal(SIGUSR1, SIG_DFL);
    signal(SIGSEGV, SIG_DFL);
    *(word *)page_map(PROT_NONE) = 1;
}

static void fork_among_threads(void)
{
    managed = gpu_start_and_touch();
    pthread_t threads[] = {thread_start(keep_launching, NULL), thread_start(keep_launching, NULL)};
    int failures = 0;
    for (int i = 0; i < 200 && !failures; i++) {
        pid_t child = fork();
        if (child == 0)
            live_as_child();
        failures += WTERMSIG(await_child(child)) != SIGSEGV;
    }
    stopping = true;
    thread_join(threads[0]);
    thread_join(threads[1]);
    say("failures %d", failures);
}

// Each number takes another way through the recursion, so umguard has to unwind every launch.
// NOLINTNEXTLINE(misc-no-recursion)
__attribute__((noinline)) static int launch_by_way(unsigned way, int depth)
{
    if (depth)
        return way & 1 ? launch_by_way(way / 2, depth - 1) + 1 : launch_by_way(way / 2, depth - 1) * 3;
    gpu_add(0, managed, 0);
    gpu_sync();
    return 1;
}

static void *launch_from_new_stacks(void *unused)
{
    gpu_join();
    for (unsigned way = 0; !stopping; way++)
        launch_by_way(way, 16);
    return unused;
}

static void children_load_libraries(void)
{
    gpu_start();
    managed = gpu_managed(sizeof *managed);
    pthread_t thread = thread_start(launch_from_new_stacks, NULL);
    int failures = 0;
    for (int i = 0; i < 300 && !failures; i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(20);
            _exit(!dlopen("libresolv.so.2", RTLD_NOW));
        }
        failures += await_child(child) != 0;
    }
    stopping = true;
    thread_join(thread);
    say("failures %d", failures);
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void start_a_worker(void)
{
    alarm(10);
    thread_join(thread_start(do_nothing, NULL));
}

// Both kinds of child call a hook before any fork handler of umguard's would have run, had it come with CUDA.
static void children_call_hooks_at_once(void)
{
    REQUIRE(pthread_atfork(NULL, NULL, start_a_worker) == 0);
    managed = gpu_start_and_touch();
    pthread_t thread = thread_start(keep_launching, NULL);
    int statuses = 0;
    for (int i = 0; i < 200 && !statuses; i++) {
        pid_t child = i % 2 ? fork() : (pid_t)syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L);
        if (child == 0) {
            alarm(10);
            syscall(SYS_io_setup, 0L, 0L);
            _exit(0);
        }
        statuses |= await_child(child);
    }
    stopping = true;
    thread_join(thread);
    say("statuses %#x", statuses);
}

// The status would be lost if the call were only made again after it had failed.
static void child_reaped_by_number(void)
{
    word *status = gpu_start_and_touch();
    pid_t child = fork();
    if (child == 0)
        _exit(7);
    gpu_delay(NULL);
    gpu_missing_sync();
    REQUIRE(syscall(SYS_wait4, child, status, 0L, NULL) == child);
    say("child %#x", *status);
}

// The child shares the parent's memory, umguard's records of handlers and masks included, but not its real handlers.
static void vfork_resets_signals(void)
{
    signal(SIGSEGV, _exit);
    word *counter = gpu_start_and_touch();
    sigset_t mask;
    sigfillset(&mask);
    struct sigaction action = {.sa_handler = _exit, .sa_mask = mask};
    REQUIRE(sigaction(SIGUSR1, &action, NULL) == 0);
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork): as Python's subprocess does
    pid_t child = vfork();
    if (child == 0) {
        signal(SIGSEGV, SIG_DFL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        sigprocmask(SIG_SETMASK, &mask, NULL);
        execl("/bin/true", "true", NULL);
        _exit(1);
    }
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork)
    say("child %#x", await_child(child));
    gpu_touch_early(counter);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    say("blocked %d, own handler %d", sigismember(&mask, SIGSEGV), signal(SIGSEGV, SIG_DFL) == _exit);
    REQUIRE(sigaction(SIGUSR1, NULL, &action) == 0 && sigismember(&action.sa_mask, SIGSEGV));
}

static void run_commands(void)
{
    word *counter = gpu_start_and_touch();
    gpu_add(NULL, counter, SLOW_US);
    say("system %#x", system("echo from a shell; exit 5")); // NOLINT(cert-env33-c): the call under test
    FILE *output = popen("echo from a pipe", "r");          // NOLINT(cert-env33-c)
    char line[32];
    REQUIRE(output && fgets(line, sizeof line, output));
    say("%s%#x", line, pclose(output));
    pid_t child;
    REQUIRE(posix_spawnp(&child, "true", NULL, NULL, (char *[]){"true", NULL}, environ) == 0);
    say("spawned %#x", await_child(child));
    gpu_missing_sync();
    say("counter %u", *counter);
}

static void after_exec(void)
{
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    say("blocked %d, default %d", sigismember(&mask, SIGSEGV), signal(SIGBUS, SIG_DFL) == SIG_DFL);
    gpu_start_and_touch();
}

static void exec_while_active(void)
{
    gpu_add(NULL, gpu_start_and_touch(), SLOW_US);
    program_exec("after_exec");
}

static void exec_keeps_the_mask(void)
{
    gpu_start_and_touch();
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGSEGV);
    sigprocmask(SIG_BLOCK, &mask, NULL);
    signal(SIGBUS, _exit);
    program_exec("after_exec");
}

// Ignores errors, since the driver shuts down under it.
static void *launch_for_ever(void *launches)
{
    gpu_join();
    CUstream stream = gpu_stream();
    void *arguments[] = {&launches, &(unsigned long long){100000}};
    while (driver.cuLaunchKernel(gpu_add_kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL) == CUDA_SUCCESS) {
        if (!gpu_with_sync())
            managed[1]++;
        driver.cuStreamSynchronize(stream);
    }
    return NULL;
}

static void exit_among_threads(void)
{
    managed = gpu_start_and_touch();
    for (int i = 0; i < 4; i++)
        thread_start(launch_for_ever, (void *)gpu_pinned_word());
    sleep_ms(100);
}

static void *touch_once(void *unused)
{
    double start = seconds_now();
    managed[1]++;
    // A driver that shuts down may end the wait early.
    if (seconds_now() - start > 6)
        say("the exit waited for the kernel");
    return unused;
}

static void exit_during_long_wait(void)
{
    managed = gpu_start_and_touch();
    gpu_await(NULL, gpu_pinned_word(), managed, 8000);
    if (!gpu_with_sync())
        thread_start(touch_once, NULL);
    sleep_ms(200);
}

static void say_counter(void)
{
    printf("at exit %u\n", *managed);
}

// The output stays in stdio's buffer until after umguard has set the exit status.
static void touch_in_exit_handler(void)
{
    gpu_start();
    managed = gpu_managed(sizeof *managed);
    *managed = 0;
    atexit(say_counter);
    gpu_add(NULL, managed, SLOW_US);
    gpu_missing_sync();
}

static void own_exit_status(void)
{
    gpu_start_and_touch();
    exit(3);
}

static void gpu_error_during_wait(void)
{
    word *counter = gpu_start_and_touch();
    gpu_fail(NULL);
    if (gpu_with_sync())
        driver.cuCtxSynchronize();
    say("counter %u", *counter);
    say("sync gives %d", driver.cuCtxSynchronize());
}

static void reset_and_reuse(void)
{
    for (int round = 0; round < 4; round++) {
        word *counter = gpu_start_and_touch();
        gpu_add(round % 2 ? gpu_stream() : NULL, counter, SLOW_US);
        CUDA(cuDevicePrimaryCtxReset(0));
    }
}

static void reset_after_gpu_error(void)
{
    gpu_error_during_wait();
    CUDA(cuDevicePrimaryCtxReset(0));
    gpu_start_and_touch();
}

static int say_library(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (!strstr(object->dlpi_name, "libumguard"))
        say("library %s", object->dlpi_name);
    return 0;
}

static void never_calls_cuda(void)
{
    signal(SIGUSR1, _exit);
    say("threads %ld, caught %ld", status_number("Threads:"), status_number("SigCgt:"));
    dl_iterate_phdr(say_library, NULL);
    DIR *files = opendir("/proc/self/fd");
    REQUIRE(files);
    for (struct dirent *file; (file = readdir(files));)
        say("file %s", file->d_name);
    closedir(files);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(fork_and_exit),          CASE(fork_among_threads),    CASE(children_call_hooks_at_once),
        CASE(child_reaped_by_number), CASE(vfork_resets_signals),  CASE(run_commands),
        CASE(exec_while_active),      CASE(exec_keeps_the_mask),   CASE(after_exec),
        CASE(exit_among_threads),     CASE(exit_during_long_wait), CASE(touch_in_exit_handler),
        CASE(own_exit_status),        CASE(gpu_error_during_wait), CASE(reset_and_reuse),
        CASE(reset_after_gpu_error),  CASE(never_calls_cuda),      CASE(children_load_libraries),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
