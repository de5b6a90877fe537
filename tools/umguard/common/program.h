// Starts the user's program, and stands in for it: whoever started the command should not notice a process between.
#pragma once

#include <stdbool.h>

struct ending {
    bool started; // if not, the reason has been printed
    int status;   // the exit status, unless there is a signal
    int signal;
};

bool program_is_executable(const char *path);

// The path that execvp would try for `name`, or NULL if PATH has no such program. The caller frees it.
char *program_find(const char *name);

// Replaces this process, searching PATH. Ends with the shell's statuses if that fails.
_Noreturn void program_exec(char **argv);

// Runs the program as a child, passing on the signals that this process is sent. They stay blocked afterwards.
struct ending program_supervise(char **argv);

// Returns the exit status. If a signal ended the program, this process dies of it instead.
int program_end_likewise(struct ending ending);
