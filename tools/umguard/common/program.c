#include "tools/umguard/common/program.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/common/printable.h"

bool program_is_executable(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

char *program_find(const char *name)
{
    if (strchr(name, '/'))
        return command_format("%s", name);
    const char *variable = getenv("PATH");
    char *folders = command_format("%s", variable ? variable : "/bin:/usr/bin");
    char *rest = folders;
    char *found = NULL;
    for (const char *folder; !found && (folder = strsep(&rest, ":"));) {
        char *path = command_format("%s/%s", *folder ? folder : ".", name);
        if (program_is_executable(path))
            found = path;
        else
            free(path);
    }
    free(folders);
    return found;
}

static int explain_exec_failure(const char *name)
{
    int status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    printable_warn("cannot run %s: %s", name, strerror(errno));
    return status;
}

void program_exec(char **argv)
{
    execvp(argv[0], argv);
    _exit(explain_exec_failure(argv[0]));
}

// Returns with every signal blocked, so that none is lost before sigwaitinfo. The child gets what we inherited.
static pid_t start(char **argv, bool *started)
{
    sigset_t all, inherited_mask;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &inherited_mask);
    // With SIGCHLD ignored, the kernel would discard the child's status.
    sighandler_t inherited_action = signal(SIGCHLD, SIG_DFL);

    int failure[2];
    pid_t parent = getpid();
    pid_t child = pipe2(failure, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        err(STATUS_UNGUARDED, "cannot start a process");
    char byte = 0;
    if (child == 0) {
        // SIGKILL cannot be passed on, so the kernel does it.
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent)
            _exit(STATUS_UNGUARDED);
        signal(SIGCHLD, inherited_action);
        sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
        execvp(argv[0], argv);
        int status = explain_exec_failure(argv[0]);
        _exit(write(failure[1], &byte, 1) == 1 ? status : STATUS_UNGUARDED);
    }
    close(failure[1]);
    *started = read(failure[0], &byte, 1) == 0;
    close(failure[0]);
    return child;
}

static bool is_job_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

// A terminal signals the whole process group, and a second Ctrl-C would cut short the program's clean-up.
static bool reached_child(const siginfo_t *info, pid_t child)
{
    int number = info->si_signo;
    if (info->si_code != SI_KERNEL)
        return info->si_pid == child;
    if (getpgid(child) != getpgrp())
        return false;
    // A hang-up goes to the session's leader alone.
    if (number == SIGHUP || number == SIGCONT)
        return getsid(0) != getpid();
    return number == SIGINT || number == SIGQUIT || number == SIGWINCH || is_job_stop(number);
}

static void pass_on(const siginfo_t *info, pid_t child)
{
    if (info->si_code == SI_QUEUE)
        sigqueue(child, info->si_signo, info->si_value);
    else
        kill(child, info->si_signo);
}

static void take_default_action(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

static int wait_for(pid_t child)
{
    sigset_t all;
    sigfillset(&all);
    // We stop only when both hold. The program may refuse to stop, and one who stops it alone will continue it alone.
    int stop_asked = 0;
    bool child_stopped = false;
    for (;;) {
        siginfo_t info;
        int number = sigwaitinfo(&all, &info);
        if (number < 0)
            continue;
        if (number != SIGCHLD && !reached_child(&info, child))
            pass_on(&info, child);
        if (is_job_stop(number))
            stop_asked = number;

        for (int status; waitpid(child, &status, WNOHANG | WUNTRACED | WCONTINUED) == child;) {
            if (WIFEXITED(status) || WIFSIGNALED(status))
                return status;
            child_stopped = WIFSTOPPED(status);
        }
        if (stop_asked && child_stopped) {
            take_default_action(stop_asked);
            stop_asked = 0;
        }
    }
}

// The other end of a pipe must see it close when the program closes it.
static void let_go_of_streams(void)
{
    int nothing = open("/dev/null", O_RDWR);
    if (nothing < 0)
        return;
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    if (nothing > STDERR_FILENO)
        close(nothing);
}

struct ending program_supervise(char **argv)
{
    struct ending ending = {0};
    pid_t child = start(argv, &ending.started);
    let_go_of_streams();
    int status = wait_for(child);
    if (WIFSIGNALED(status))
        ending.signal = WTERMSIG(status);
    else
        ending.status = WEXITSTATUS(status);
    return ending;
}

int program_end_likewise(struct ending ending)
{
    if (!ending.signal)
        return ending.status;
    // Our core would replace the program's.
    prctl(PR_SET_DUMPABLE, 0);
    take_default_action(ending.signal);
    // The first process of a container survives its own signals.
    return 128 + ending.signal;
}
