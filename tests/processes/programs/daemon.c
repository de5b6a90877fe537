// Programs that put the file which the argument names on descriptor 2, and then lack a sync.
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/programs/gpu.h"

static int open_file(void)
{
    int file = open(program_argument(), O_WRONLY | O_CREAT | O_APPEND, 0600);
    REQUIRE(file >= 0);
    return file;
}

// The file is the program's data.

static void opened(void)
{
    gpu_start();
    REQUIRE(close(STDERR_FILENO) == 0 && open_file() == STDERR_FILENO);
    gpu_start_and_touch();
}

static void opened_after_a_redirection(void)
{
    REQUIRE(dup2(STDOUT_FILENO, STDERR_FILENO) == STDERR_FILENO);
    opened();
}

// ext4 gives the data file the inode of the log.
static void opened_after_a_deleted_log(void)
{
    int log = open_file();
    REQUIRE(dup2(log, STDERR_FILENO) == STDERR_FILENO && close(log) == 0 && unlink(program_argument()) == 0);
    opened();
}

static void reopened_as_a_stream_of_its_own(void)
{
    REQUIRE(close(STDERR_FILENO) == 0);
    FILE *data = fopen("/dev/null", "w");
    REQUIRE(data && freopen(program_argument(), "w", data) && fileno(data) == STDERR_FILENO);
    gpu_start_and_touch();
}

// The file is its log.

static void by_dup2(void)
{
    REQUIRE(dup2(open_file(), STDERR_FILENO) == STDERR_FILENO);
    gpu_start_and_touch();
}

static void by_dup3(void)
{
    REQUIRE(dup3(open_file(), STDERR_FILENO, O_CLOEXEC) == STDERR_FILENO);
    gpu_start_and_touch();
}

static void by_freopen(void)
{
    REQUIRE(freopen(program_argument(), "w", stderr));
    gpu_start_and_touch();
}

static void await(pid_t child)
{
    REQUIRE(child > 0 && waitpid(child, NULL, 0) == child);
}

static void in_a_forked_child(void)
{
    pid_t child = fork();
    if (child == 0)
        by_dup2();
    else
        await(child);
}

// As Python starts a subprocess. The child shares its parent's memory, but not its descriptors.
static void before_a_vfork_child_redirects(void)
{
    REQUIRE(dup2(open_file(), STDERR_FILENO) == STDERR_FILENO);
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    pid_t child = vfork();
    if (child == 0)
        _exit(dup2(STDIN_FILENO, STDERR_FILENO) < 0);
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    await(child);
    gpu_start_and_touch();
}

// The file is its log for a while.
static void put_back_by_dup(void)
{
    int saved = dup(STDERR_FILENO);
    REQUIRE(dup2(open_file(), STDERR_FILENO) == STDERR_FILENO);
    REQUIRE(close(STDERR_FILENO) == 0 && dup(saved) == STDERR_FILENO);
    gpu_start_and_touch();
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(opened),
        CASE(opened_after_a_deleted_log),
        CASE(opened_after_a_redirection),
        CASE(reopened_as_a_stream_of_its_own),
        CASE(by_dup2),
        CASE(by_dup3),
        CASE(by_freopen),
        CASE(in_a_forked_child),
        CASE(before_a_vfork_child_redirects),
        CASE(put_back_by_dup),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
