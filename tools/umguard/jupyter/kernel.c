// `umguard kernel OPTIONS PYTHON ARGUMENT...` is what the kernelspec runs. Unlike `umguard run`, it does not stay as
// the parent. Jupyter interrupts the whole process group, so a signal that we passed on would arrive twice, and
// ipykernel watches its parent to learn that Jupyter has gone.
//
// The library's log is a pipe, from which python/umguard_jupyter.py copies it into the cells.
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/common/environment.h"
#include "tools/umguard/common/flags.h"
#include "tools/umguard/common/parts.h"
#include "tools/umguard/common/program.h"

enum { PIPE_BYTES = 1 << 20 };

static void set_and_free(const char *name, char *value)
{
    environment_set(name, value);
    free(value);
}

// The report of a crash, and the list at exit, are still in the pipe when the kernel ends. A helper waits for that,
// and copies them to Jupyter's own log. It is neither the kernel's child nor in its group, since those get killed.
static void start_last_reader(const int log[2])
{
    pid_t child = fork();
    if (child < 0)
        err(STATUS_UNGUARDED, "cannot start a process");
    if (child > 0) {
        waitpid(child, NULL, 0);
        return;
    }
    if (setsid() < 0 || fork() != 0)
        _exit(0);
    close(log[1]);
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    // With no events asked for, this returns when the last writer has gone.
    poll(&(struct pollfd){.fd = log[0]}, 1, -1);
    char block[4096];
    for (ssize_t size; (size = read(log[0], block, sizeof block)) > 0;)
        if (write(STDERR_FILENO, block, (size_t)size) != size)
            break;
    _exit(0);
}

int kernel_main(int argc, char **argv)
{
    if (argc < 3)
        command_misused("jupyter", "'umguard kernel' is for Jupyter to run");
    int log[2];
    if (pipe(log) != 0)
        err(STATUS_UNGUARDED, "cannot make a pipe for the reports");
    // The reader needs the GIL, which a native call can hold through many reports. A refusal leaves the usual size.
    fcntl(log[0], F_SETPIPE_SZ, PIPE_BYTES);
    start_last_reader(log);
    set_and_free("UMGUARD_KERNEL_PIPE", command_format("%d %d", log[0], log[1]));

    const char *inherited = getenv("UMGUARD_OPTIONS");
    set_and_free("UMGUARD_OPTIONS", command_format("%s %s", inherited ? inherited : "", argv[1]));
    // Programs that a cell starts get these back, and so report on their own stderr.
    environment_set("UMGUARD_KERNEL_OPTIONS", getenv("UMGUARD_OPTIONS"));
    char *path = command_format("/proc/%d/fd/%d", getpid(), log[1]);
    flags_add_option("jupyter", "log_path", path);
    free(path);
    // With an exitcode of 0, umguard_next_report would keep errors to itself.
    flags_add_option("jupyter", "exitcode", "66");

    environment_preload(parts_find_library());
    environment_import_last(parts_need_python_archive());
    program_exec(argv + 2);
}
