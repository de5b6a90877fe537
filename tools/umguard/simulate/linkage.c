#include "tools/umguard/simulate/linkage.h"

#include <err.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/common/environment.h"
#include "tools/umguard/common/printable.h"
#include "tools/umguard/common/program.h"

// A wheel's copy has a name such as libcudart-9335f6a2.so.12.1.105.
static const struct library {
    const char *pattern;
    const char *simulated;
} libraries[] = {
    {"libcuda.so.1", "libcuda.so.1"},           {"libcudart*.so.10.2*", "libcudart.so.10.2"},
    {"libcudart*.so.11*", "libcudart.so.11.0"}, {"libcudart*.so.12*", "libcudart.so.12"},
    {"libcudart*.so.13*", "libcudart.so.13"},
};

static const char *find_simulated(const char *file)
{
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++)
        if (fnmatch(libraries[i].pattern, file, 0) == 0)
            return libraries[i].simulated;
    return NULL;
}

// ldd prints "NAME => PATH (ADDRESS)", "NAME => not found" or "PATH (ADDRESS)".
static void steer_library(char *line, const char *program, const char *folder)
{
    char *needed = line + strspn(line, "\t ");
    char *arrow = strstr(needed, " => ");
    const char *found = arrow ? arrow + strlen(" => ") : needed;
    needed[strcspn(needed, " ")] = '\0';

    const char *file = basename(needed), *simulated = find_simulated(file);
    if (!simulated) {
        if (fnmatch("libcudart*.so.*", file, 0) == 0)
            printable_warn("%s needs %s, and only the runtimes of CUDA 10.2, 11, 12 and 13 are simulated", program,
                           file);
        return;
    }
    char *path = command_format("%s/%s", folder, simulated);
    if (strncmp(found, path, strlen(path)) != 0)
        environment_preload_last(path);
    free(path);
}

// ldd knows all the loader's rules, and runs none of the program's code. It lists nothing for a script.
static FILE *start_ldd(const char *path, pid_t *child)
{
    int ends[2];
    *child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (*child < 0)
        err(STATUS_UNGUARDED, "cannot start ldd");
    if (*child == 0) {
        // ldd is a shell script, which a preloaded umguard would take for one of the program's processes.
        unsetenv("LD_PRELOAD");
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        execlp("ldd", "ldd", "--", path, (char *)NULL);
        _exit(STATUS_NOT_FOUND);
    }
    close(ends[1]);
    return command_need_memory(fdopen(ends[0], "r"));
}

void linkage_steer(const char *name, const char *folder)
{
    char *path = program_find(name);
    if (path && program_is_executable(path)) {
        pid_t child;
        FILE *listing = start_ldd(path, &child);
        char *line = NULL;
        for (size_t room = 0; getline(&line, &room, listing) > 0;)
            steer_library(line, name, folder);
        free(line);
        fclose(listing);
        waitpid(child, NULL, 0);
    }
    free(path);
}
