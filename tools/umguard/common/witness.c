#include "tools/umguard/common/witness.h"

#include <err.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <unistd.h>

#include "shim/base/system.h"
#include "tools/umguard/common/command.h"
#include "tools/umguard/common/environment.h"

const struct witness *witness_make(void)
{
    int id = shmget(IPC_PRIVATE, sizeof(struct witness), 0600);
    struct witness *witness = id < 0 ? (void *)-1 : shmat(id, NULL, 0);
    if (witness == (void *)-1)
        warn("cannot tell what is checked in the program: cannot make System V shared memory");
    // Linux lets others attach it until its last user has gone. So nothing is left behind, even after SIGKILL.
    if (id >= 0)
        shmctl(id, IPC_RMID, NULL);
    if (witness == (void *)-1)
        return NULL;

    witness->token = system_now() ^ (uint64_t)getpid() << 40;
    const char *outer = getenv(WITNESS_VARIABLE);
    char *name = command_format("%x.%lx%s%s", (unsigned)id, witness->token, outer ? ":" : "", outer ? outer : "");
    environment_set(WITNESS_VARIABLE, name);
    free(name);
    return witness;
}

unsigned long witness_total(const struct witness *witness, enum counter counter)
{
    unsigned long total = 0;
    for (size_t row = 0; witness && row < WITNESS_ROWS; row++)
        total += witness->rows[row].counts[counter];
    return total;
}
