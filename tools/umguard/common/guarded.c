#include "tools/umguard/common/guarded.h"

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "shim/report/witness.h"
#include "tools/umguard/common/command.h"
#include "tools/umguard/common/environment.h"
#include "tools/umguard/common/flags.h"
#include "tools/umguard/common/parts.h"
#include "tools/umguard/common/preloadable.h"

// An empty file, to which each process appends its news.
struct witness {
    char *path;
    char *outer; // that of an `umguard run` around this one, or NULL
    int file;    // negative if there is none
};

static struct witness witness_make(void)
{
    const char *outer = getenv(WITNESS_VARIABLE);
    struct witness witness = {.path = command_format("%s/umguard-witness-XXXXXX", parts_temporary_folder()),
                              .outer = outer ? command_format("%s", outer) : NULL};
    witness.file = mkostemp(witness.path, O_CLOEXEC);
    if (witness.file >= 0)
        environment_set(WITNESS_VARIABLE, witness.path);
    else
        warn("cannot tell whether the program calls CUDA: cannot create a file in %s", parts_temporary_folder());
    return witness;
}

struct evidence {
    bool no_cuda;
    bool errors;
};

static void tell_outer(const char *path, char news)
{
    int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (file < 0)
        return;
    if (write(file, &news, 1) != 1)
        warn("cannot write %s", path);
    close(file);
}

// Also removes the witness.
static struct evidence witness_finish(struct witness *witness)
{
    struct evidence evidence = {.no_cuda = witness->file >= 0};
    if (witness->file >= 0) {
        for (char news = 0; !evidence.errors && read(witness->file, &news, 1) == 1;)
            evidence = (struct evidence){.errors = news == WITNESS_ERROR};
        if (!evidence.no_cuda && witness->outer)
            tell_outer(witness->outer, evidence.errors ? WITNESS_ERROR : WITNESS_CUDA);
        unlink(witness->path);
        close(witness->file);
    }
    free(witness->path);
    free(witness->outer);
    return evidence;
}

struct ending guarded_run(char **argv, bool require_cuda)
{
    char *library = parts_find_library();
    environment_preload(library);
    free(library);

    const char *severity = require_cuda ? "error" : "warning";
    char *obstacle = preloadable_find_obstacle(argv[0]);
    bool preloadable = !obstacle;
    if (obstacle)
        warnx("%s: %s, so the library cannot be preloaded into it", severity, obstacle);
    free(obstacle);
    if (require_cuda && !preloadable)
        exit(STATUS_UNGUARDED);

    struct witness witness = witness_make();
    if (require_cuda && witness.file < 0)
        exit(STATUS_UNGUARDED);
    struct ending ending = program_supervise(argv);
    struct evidence evidence = witness_finish(&witness);
    bool succeeded = !ending.signal && ending.status == 0;
    if (evidence.no_cuda && ending.started && preloadable) {
        warnx("%s: no CUDA call was seen in '%s' or its children, so nothing was checked", severity, argv[0]);
        if (require_cuda && succeeded)
            ending.status = STATUS_UNGUARDED;
    }
    if (evidence.errors && succeeded)
        ending.status = flags_exit_code();
    if (evidence.errors && succeeded && ending.status)
        warnx("'%s' succeeded, but a process under it had errors: exiting with %d", argv[0], ending.status);
    return ending;
}
